"""What a scenario claims to have done, and the check of that claim against the recording."""

from dataclasses import dataclass

from lab import pcap
from lab.derive import Packets, within
from lab.network import LabError

PROTOCOLS = {"tcp": (pcap.TCP,), "udp": (pcap.UDP,), "icmp": (pcap.ICMP, pcap.ICMPV6), "any": range(256)}
OPENING = 0.5
DNS = 53


@dataclass(frozen=True)
class Attack:
    kind: str
    attacker: str
    victim: str
    protocol: str
    port: int | None = None
    expect: str = "alert"
    tool: str = "lab"
    # The least that the recording must show from attacker to victim:
    packets: int = 1
    flows: int = 1
    rate: float = 0
    """Packets in the busiest second."""

    def confirm(self, recording: Packets) -> tuple[float, int]:
        """Returns the time of the attack's first packet and its pace: its tries a second, during the first
        half second. Raises if the recording does not bear the attack out.
        """
        from_attacker, to_victim = within(self.attacker), within(self.victim)
        times, flows = [], {}
        for time, _, frame in recording:
            ip = pcap.header(frame)
            if not (ip and from_attacker(ip.source) and to_victim(ip.target)):
                continue
            if ip.protocol in PROTOCOLS[self.protocol] and (
                not self.port or ip.target_port in (self.port, 0)
            ):
                times.append(time)
                flows.setdefault(ip, time)
        if len(times) < self.packets or len(flows) < self.flows:
            raise LabError(f"only {len(times)} packets in {len(flows)} flows of {self}")
        span = int(self.rate)
        if span and not any(late - early <= 1 for early, late in zip(times, times[span:], strict=False)):
            raise LabError(f"too slow for {self}")
        tries = flows.values() if self.flows > 1 else times
        return times[0], round(sum(time < times[0] + OPENING for time in tries) / OPENING)

    def expectation(self, recording: Packets) -> str:
        """DNS queries look like a DNS server's, in a recording that has nothing from the victim."""
        if (self.protocol, self.port, self.kind) != ("udp", DNS, "udp_flood"):
            return self.expect
        from_victim = within(self.victim)
        is_heard = any((ip := pcap.header(packet.frame)) and from_victim(ip.source) for packet in recording)
        return self.expect if is_heard else "twin"
