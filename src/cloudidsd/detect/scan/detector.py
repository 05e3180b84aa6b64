"""What one source has tried in vain."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import ClassVar

import msgspec

from cloudidsd.connections.reports import TICK_LENGTH
from cloudidsd.decode.packets import TCP, UDP
from cloudidsd.detect.scan import SCAN_MISSES, kind_of_scan
from cloudidsd.detect.scan.thresholds import could_be_scan, explores, is_no_spray, least_misses
from cloudidsd.features.windows import MINUTES
from cloudidsd.incidents import wording
from cloudidsd.incidents.activity import Activity, Claim, Summary
from cloudidsd.incidents.counts import Measures, WindowCounts, onset_of_source
from cloudidsd.incidents.detector import SnapshotDetector
from cloudidsd.incidents.minimum import NONE_RAISED, Raised
from cloudidsd.incidents.observation import Observation
from cloudidsd.incidents.rows import FLOOD_SIZE, dominates_target, is_carpet
from cloudidsd.incidents.wording import protocol_name
from cloudidsd.jit import Array

_MEASURES = Measures(
    "source",
    onset_of_source,
    **{name: name for name in ("misses", "connections", "packets", "hosts", "ports")},
)
_AXIS_MEASURES = {
    axis: Measures(axis, onset_of_source, misses="misses", connections="tries", packets="packets")
    for axis in ("vertical", "horizontal")
}
_SEVERAL, _CLEAR_MAJORITY = 3, 0.75
_MOST_ANSWERED_PORTS, _FIRST_HIGH_PORT = 256, 1024
_DOUBTS_IN_A_ROW, _YOUTH = 4, 15  # in snapshots, of which there are ten a second


class ScanDetector(SnapshotDetector):
    label, main_kind, size_feature = "probe", "port_scan", "source_misses_4h"
    least_counts: ClassVar = {"source_misses_4h": SCAN_MISSES.default // 2}

    def new_activity(self) -> "Scan":
        return Scan()

    def has_enough_evidence(self, features: Array, raised: Raised = NONE_RAISED) -> Array:
        return could_be_scan(features, raised)

    def prevails(self, features: Array, own: Array, best: Array) -> Array:
        """A scanner is a scanner, even if it is as fast as a flood, or others flood its target."""
        scanning: Array = is_no_spray(features) | (own > 0) & ((own >= best) | ~dominates_target(features))
        return scanning & ~is_carpet(features)


class ScanDetails(msgspec.Struct):
    misses: int
    refused_share: float


def _axis_of(seen: Observation) -> str | None:
    """Vertical at many ports of one host, horizontal at one port of many hosts, and else None."""
    at_host, at_port = seen["vertical_misses_4h"], seen["horizontal_misses_4h"]
    if min(at_host, at_port) >= _SEVERAL or at_host == at_port:
        return None
    return "vertical" if at_host > at_port else "horizontal"


def _add(counts: WindowCounts, seen: Observation, track: Hashable, measures: Measures, least: int) -> int:
    began = counts.add(seen, track, measures, least)
    if counts.is_return:
        # Trying the same ports again adds nothing to the distinct counts of the last hours.
        for name, lately in zip(measures.names, measures.of(seen, MINUTES), strict=True):
            counts.totals[name] = max(counts.totals[name], lately)
    return began


class Scan(Activity):
    """One that keeps to an axis is counted there, apart from all else that its source does."""

    def __init__(self) -> None:
        self._along = {axis: WindowCounts() for axis in _AXIS_MEASURES}
        super().__init__()

    def restart(self) -> None:
        super().restart()
        for counts in self._along.values():
            counts.restart()
        self._axes: defaultdict[str | None, int] = defaultdict(int)
        self._axis: str | None = None
        self._latest_answers: object = None
        self._answered: set[int] = set()
        self._most_hosts = self._doubts = 0
        self._was_excused = False

    @property
    def strength(self) -> int:
        return self._totals["misses"]

    @property
    def _totals(self) -> Mapping[str, int]:
        return (self._along[axis] if (axis := self._axis) else self.counts).totals

    @property
    def is_enough(self) -> bool:
        return self.strength >= int(least_misses(self.latest.row))

    def claim(self, seen: Observation) -> Claim:
        is_active = self.is_active(seen.clock)
        if seen["stray"]:  # late answers to the scanner
            is_ours = self.is_party(seen.dst) and (is_active or seen.src in self.targets.weights)
            return Claim.OWN if is_ours else Claim.NONE
        # A scan may cut its probes into fragments.
        is_probe = not seen["failed"] if seen["fragments"] else seen["failed"] and explores(seen.row)
        if not (self.is_party(seen.src) and is_active and is_probe and seen.dominates_target):
            return Claim.NONE
        self._doubts += not seen["fragments"]
        if seen["fragments"] or self._doubts < _DOUBTS_IN_A_ROW:
            return Claim.OWN
        # The bundle insists on a flood, and one on many ports begins just as a scan does.
        return Claim.HAND_OVER if self.observations <= _YOUTH else Claim.NONE

    def _count(self, seen: Observation) -> int:
        self._doubts = 0
        self._axes[axis := _axis_of(seen)] += 1
        majority = _CLEAR_MAJORITY * self.observations
        if self._axes[axis] >= majority:
            self._axis = axis
        elif self._axes[self._axis] < majority:
            self._axis = None
        return self._add_counts(seen, axis)

    def _add_counts(self, seen: Observation, axis: str | None) -> int:
        self._note_answers(seen)
        self._most_hosts = max(self._most_hosts, int(seen["source_hosts_4h"]))
        sort, least = (seen["protocol_type"], seen["fragments"]), int(least_misses(seen.row))
        began = _add(self.counts, seen, sort, _MEASURES, least)
        if axis:
            place = seen.dst if axis == "vertical" else seen.port * (seen.protocol in (TCP, UDP))
            along = _add(self._along[axis], seen, (sort, place), _AXIS_MEASURES[axis], least)
            # An axis knows its first try only to the tick.
            began = began if 0 <= along - began <= TICK_LENGTH else along
        return began

    def follow_up(self, seen: Observation) -> None:
        # More of the same belongs to the scan, even if it would not have opened one.
        at_host, axis = seen.dst in self.targets.weights, self._axis
        at_port = (seen.protocol, seen.port) in self.services.weights
        is_alike = at_host if axis == "vertical" else at_port if axis else at_host or at_port
        if is_alike and seen["fresh_miss"] and seen["target_packets_2s"] < FLOOD_SIZE:
            self._add_counts(seen, _axis_of(seen))
            self.touch(seen)
        elif is_alike:
            self._note_answers(seen)

    def _note_answers(self, seen: Observation) -> None:
        ports = seen.about("answered_ports")
        if ports != self._latest_answers and len(self._answered) < _MOST_ANSWERED_PORTS:
            known, self._latest_answers = len(self._answered), ports
            self._answered.update(filter(None, ports))
            self.has_grown |= len(self._answered) > known

    @property
    def _may_be_negotiated(self) -> bool:
        """FTP, RPC and media agree on a new high port for each transfer, and a firewall may stop them all."""
        latest = self.latest
        is_a_program = (
            not (latest["bare"] or latest["odd_flags"]) and latest["vertical_misses_2s"] < FLOOD_SIZE
        )
        are_high = all(port >= _FIRST_HIGH_PORT for _, port in self.services.weights)
        return self._axis == "vertical" and is_a_program and are_high

    @property
    def is_urgent(self) -> bool:
        return self._was_excused and not self._may_be_negotiated

    def summary(self) -> Summary:
        self._was_excused = self._may_be_negotiated
        counts, latest, in_all = self._totals, self.latest, self.counts.totals
        # A host that is tried over two protocols is still one host.
        hosts, ports = min(in_all["hosts"], self._most_hosts), in_all["ports"]
        if self._axis == "vertical":
            hosts, ports = len(self.targets), min(ports, counts["connections"])
        elif self._axis == "horizontal":
            hosts, ports = min(hosts, counts["connections"]), len(self.services)
        hosts, ports = max(hosts, 1), max(ports, 1)
        kind = kind_of_scan(counts["misses"], hosts, ports)
        protocol, port = self.service
        if protocol not in (TCP, UDP):
            tried = wording.counted(ports, "IP protocol") if kind == "port_scan" else protocol_name(protocol)
        elif ports == 1:
            tried = f"{protocol_name(protocol)} port {port}"
        else:
            tried = wording.counted(ports, f"{protocol_name(protocol)} port")
        where = self.target if hosts == 1 else wording.counted(hosts, "host")
        window = "2m" if latest["source_misses_2m"] >= counts["misses"] else "4h"
        failed, refused = (latest[f"source_{name}_share_{window}"] for name in ("failed", "refused"))
        if self._axis:  # the source's own shares take in its other work
            own = 1 - latest[f"{self._axis}_answer_share_{window}"]
            failed, refused = (own, refused * own / failed) if own > failed > 0 else (failed, refused)
        explanation = (
            f"{self.attacker} tried {tried} on {where} in {wording.span(self.duration)}; "
            f"{wording.share(refused)} of its tries were refused, "
            f"and {wording.share(failed - refused)} went unanswered or unfinished."
        )
        answered = tuple(sorted(self._answered))
        if answered:
            explanation += f" Ports that answered: {wording.listed(answered)}."
        return Summary(
            kind=kind,
            explanation=explanation,
            connections=counts["connections"],
            packets=counts["packets"],
            targets=hosts,
            ports=ports,
            answered_ports=answered,
            may_be_a_mishap=self._was_excused,
            details=ScanDetails(counts["misses"], round(refused, 2)),
        )
