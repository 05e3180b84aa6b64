"""Port scans and host sweeps, gathered by source."""

from cloudidsd.decode.packets import TCP, UDP
from cloudidsd.detect import wording
from cloudidsd.detect.case import Account, Case
from cloudidsd.detect.clue import Clue
from cloudidsd.detect.floors.packets import FLOOD_SIZE
from cloudidsd.detect.floors.scans import SCAN_MISSES, least_misses
from cloudidsd.detect.kinds import protocol_name

_MEASURES = {name: f"source_{name}" for name in ("misses", "connections", "packets", "hosts", "ports")}
_PORTS_PER_HOST_OF_A_SCAN = 5
_MOST_ANSWERED_PORTS = 256
_DOUBTS_IN_A_ROW, _YOUTH = 4, 15  # in snapshots, of which there are ten a second


def _floor(clue: Clue) -> int:
    return int(least_misses(clue.row))


class Scan(Case):
    def restart(self) -> None:
        super().restart()
        self._answered: set[int] = set()
        self._most_hosts = self._doubts = 0

    @property
    def strength(self) -> int:
        return self.tally.counts["misses"]

    @property
    def is_ripe(self) -> bool:
        return self.strength >= _floor(self.latest)

    @property
    def is_young(self) -> bool:
        return self.clues <= _YOUTH

    def doubt(self) -> bool:
        """Note that the bundle now takes this traffic for a flood. Returns whether it has insisted."""
        self._doubts += 1
        return self._doubts >= _DOUBTS_IN_A_ROW

    def _weigh(self, clue: Clue) -> int:
        self._doubts = 0
        return self._count(clue)

    def _count(self, clue: Clue) -> int:
        self._note_answers(clue)
        self._most_hosts = max(self._most_hosts, int(clue["source_hosts_4h"]))
        began = self.tally.add(clue, (clue["protocol_type"], clue["fragments"]), _MEASURES, _floor(clue))
        if self.tally.is_return:
            # Trying the same ports again adds nothing to the distinct counts of the last hours.
            for name, feature in _MEASURES.items():
                self.tally.counts[name] = max(self.tally.counts[name], int(clue[f"{feature}_2m"]))
        return began

    def follow_up(self, clue: Clue) -> None:
        # More of the same belongs to the scan, even if it would not have opened one.
        is_alike = clue.dst in self.targets.weights or (clue.protocol, clue.port) in self.services.weights
        if is_alike and clue["fresh_miss"] and clue["target_packets_2s"] < FLOOD_SIZE:
            self._count(clue)
            self.touch(clue)
        if clue.dst in self.targets.weights or not clue["src_bytes"]:
            self._note_answers(clue)

    def _note_answers(self, clue: Clue) -> None:
        if (count := clue.about("answers")) and len(self._answered) < _MOST_ANSWERED_PORTS:
            known = len(self._answered)
            self._answered.update(clue.about("answered_ports")[:count].tolist())
            self.has_grown |= len(self._answered) > known

    def account(self) -> Account:
        counts, latest = self.tally.counts, self.latest
        # A host that is tried over two protocols is still one host.
        hosts, ports = max(min(counts["hosts"], self._most_hosts), 1), max(counts["ports"], 1)
        is_port_scan = (
            min(ports, counts["misses"] / hosts) >= _PORTS_PER_HOST_OF_A_SCAN or hosts < SCAN_MISSES / 2
        )
        protocol, port = self.service
        if protocol not in (TCP, UDP):
            tried = wording.counted(ports, "IP protocol") if is_port_scan else protocol_name(protocol)
        elif ports == 1:
            tried = f"{protocol_name(protocol)} port {port}"
        else:
            tried = wording.counted(ports, f"{protocol_name(protocol)} port")
        where = self.target if hosts == 1 else wording.counted(hosts, "host")
        window = "2m" if latest["source_misses_2m"] >= counts["misses"] else "4h"
        failed, refused = (latest[f"source_{name}_share_{window}"] for name in ("failed", "refused"))
        explanation = (
            f"{self.attacker} tried {tried} on {where} in {wording.span(self.duration)}; "
            f"{wording.share(refused)} of its tries were refused, "
            f"and {wording.share(failed - refused)} went unanswered or unfinished."
        )
        answered = tuple(sorted(self._answered))
        if answered:
            explanation += f" Ports that answered: {wording.listed(answered)}."
        return Account(
            kind="port_scan" if is_port_scan else "host_sweep",
            explanation=explanation,
            connections=counts["connections"],
            packets=counts["packets"],
            targets=hosts,
            ports=ports,
            answered_ports=answered,
        )
