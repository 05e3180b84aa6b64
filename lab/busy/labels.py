"""What is true of an attack."""

from dataclasses import dataclass
from pathlib import Path

from cloudidsd.decode.addresses import Network
from cloudidsd.detect.registry import KINDS
from cloudidsd.training.manifest import Attack, LabelledCapture
from cloudidsd.units import SECOND
from lab.busy.packets import EPOCH

_COUNTED_IN_PACKETS = (
    "syn_flood", "ack_flood", "udp_flood", "icmp_flood", "ip_flood", "fragment_flood", "amplification",
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Label:
    kind: str
    attacker: Network
    victim: Network
    protocol: str
    port: int | None
    """None if there are many."""
    start: float
    """With `end`: the attacker's first and last packet, in seconds since the clip's start."""
    end: float
    connections: int | None
    packets: int | None
    """Those that the attacker sent. The counts are None where they are not known."""
    expect: str
    """A priority; `escalate` for a guesser who gets in; `twin` where headers cannot show the attack."""
    is_noise: bool = False
    """It stands for the Internet's many small attackers, each of whom may be reported as low."""

    @property
    def unit(self) -> str:
        """The count that says how large such an attack is."""
        return "packets" if self.kind in _COUNTED_IN_PACKETS else "connections"

    def attack(self) -> Attack:
        cells = {"start": str(EPOCH / SECOND + self.start), "expect": self.expect}
        parties = (self.attacker,), (self.victim,)
        protocol = None if self.protocol == "any" else self.protocol
        return Attack(KINDS[self.kind].category, self.kind, *parties, protocol, self.expect == "twin", cells)


def labelled(
    name: str, group: str, seed: int, home: tuple[Network, ...], labels: list[Label]
) -> LabelledCapture:
    cells = {"file": name, "home": ",".join(map(str, home)), "scenario": group, "seed": str(seed)}
    return LabelledCapture(Path(name), group, True, cells, [label.attack() for label in labels])
