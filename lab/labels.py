"""What a scenario claims to have done, and the check of that claim against the recording."""

from dataclasses import dataclass

from lab import pcap
from lab.derive import Packets, within
from lab.network import LabError

PROTOCOLS = {"tcp": (pcap.TCP,), "udp": (pcap.UDP,), "icmp": (pcap.ICMP, pcap.ICMPV6), "any": range(256)}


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

    def confirm(self, recording: Packets) -> float:
        """Returns the time of the attack's first packet, or raises if the recording does not bear it out."""
        from_attacker, to_victim = within(self.attacker), within(self.victim)
        times, flows = [], set()
        for time, _, frame in recording:
            ip = pcap.header(frame)
            if not (ip and from_attacker(ip.source) and to_victim(ip.target)):
                continue
            if ip.protocol in PROTOCOLS[self.protocol] and (
                not self.port or ip.target_port in (self.port, 0)
            ):
                times.append(time)
                flows.add(ip)
        if len(times) < self.packets or len(flows) < self.flows:
            raise LabError(f"only {len(times)} packets in {len(flows)} flows of {self}")
        span = int(self.rate)
        if span and not any(late - early <= 1 for early, late in zip(times, times[span:], strict=False)):
            raise LabError(f"too slow for {self}")
        return times[0]
