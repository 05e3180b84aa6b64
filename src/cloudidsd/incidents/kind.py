"""What a detection declares about each kind of attack that it can name."""

from dataclasses import KW_ONLY, dataclass
from enum import IntEnum
from functools import partial

from cloudidsd.incidents.incident import Priority


class Stage(IntEnum):
    """How far an intrusion has come. A story pages again when it reaches a later stage."""

    ENTRY = 1
    CONTROL = 2
    HARM = 3


@dataclass(frozen=True, slots=True)
class Kind:
    title: str
    technique: str
    """Its MITRE ATT&CK id, if it has one."""
    signature_id: int
    _: KW_ONLY
    category: str
    classification: str = "Potentially Bad Traffic"
    """Suricata's name for its class, which dashboards and parsers know."""
    trust_cost: float = 0.1
    """The share of its trust that a source loses with such an incident."""
    priority: Priority = Priority.MEDIUM
    """A low one rises with how close to home the attacker is."""
    outbound_priority: Priority | None = None
    is_forgeable: bool = False
    """It needs no answer, so its source addresses are often forged or are other victims'."""
    taints_target: bool = False
    """Nothing that reaches the target meanwhile may be learned as normal."""
    zeek_logs: tuple[str, ...] = ()
    """Those from any of which it can be found. If none is named, it needs packets."""
    stage: Stage = Stage.CONTROL
    """This and the next three are for a compromise."""
    host_is_target: bool = False
    low_is_noise: bool = False
    """At low priority it is no sign, and so stays out of stories."""
    is_relayed: bool = False
    """The target only passes it on, and the real peer is the detail `domain`."""


COMPROMISE = "compromise"
compromise_kind = partial(
    Kind, category=COMPROMISE, classification="A Network Trojan was detected", trust_cost=0
)
"""A sign that one of our own hosts works for somebody else. Its priority does not depend on its direction."""
