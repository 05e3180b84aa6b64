"""A flood, which is made of one or more vectors."""

from collections.abc import Callable
from typing import ClassVar

from msgspec.structs import replace

from cloudidsd.connections.reports import IDLE_TIME
from cloudidsd.detect.flood import FLOOD_FAILURES
from cloudidsd.detect.flood.thresholds import could_be_flood
from cloudidsd.detect.flood.vectors import Malformed, Packets, Sessions, Vector, kind_of
from cloudidsd.incidents.activity import Activity, Claim, Summary
from cloudidsd.incidents.detector import SnapshotDetector
from cloudidsd.incidents.incident import ExampleConnection
from cloudidsd.incidents.minimum import NONE_RAISED, Raised
from cloudidsd.incidents.observation import Observation
from cloudidsd.incidents.party import NETWORK, Party, network_of
from cloudidsd.incidents.rows import CARPET_SIZE, FEW, FLOOD_SIZE, SPREAD, is_carpet
from cloudidsd.jit import Array
from cloudidsd.units import MINUTE

# Which vector names the flood. Reflected datagrams come in fragments, some of which collide, so those say
# less. A server that is exhausted leaves SYNs unanswered, so sessions say more.
_WEIGHTS = {"fragments": 0.1, "malformed": 0.01, "sessions": 20}
_CLEAR = 0.95
_STANDS_APART, _LUCK = 4, 60  # by chance, some forged addresses come up far more often than the rest


class FloodDetector(SnapshotDetector):
    label, main_kind, size_feature = "dos", "ip_flood", "target_packets_2m"
    groups_by_target = True
    facts = ("land", "wrong_fragment")
    least_counts: ClassVar = {
        "target_packets_2s": FLOOD_SIZE, "failure_connections_2m": FLOOD_FAILURES.default,
        "network_packets_2s": CARPET_SIZE, "turned_away": 1, "held_silent": 1, "held_waiting": 1,
        "held_stalling": 1, "empty": 1, "abandoned": 1,
    }  # fmt: skip

    def new_activity(self) -> "Flood":
        return Flood()

    def has_enough_evidence(self, features: Array, raised: Raised = NONE_RAISED) -> Array:
        return could_be_flood(features, raised)

    def prevails(self, features: Array, own: Array, best: Array) -> Array:
        """Each source of a flood over a network looks like a sweep."""
        carpet: Array = (own > 0) & is_carpet(features)
        return carpet

    def party_of(self, seen: Observation, has_incident: Callable[[Party], bool]) -> Party:
        network = Party(network_of(seen.dst), False, NETWORK)
        goes_on = seen["network_spread_2s"] >= SPREAD and has_incident(network)
        is_spread = (goes_on or is_carpet(seen.row)) and kind_of(seen) != "malformed"
        return network if is_spread else Party(seen.dst, is_source=False)

    def defers(self, seen: Observation, is_open: bool) -> bool:
        return not is_open and kind_of(seen) != "malformed"


def _vector_of(seen: Observation) -> tuple[str, type[Vector]]:
    if kind_of(seen) == "malformed":
        return "malformed", Malformed
    if seen.is_session:
        return "sessions", Sessions
    return "fragments" if seen["fragments"] else f"protocol class {seen['protocol_type']}", Packets


def _weight_in_a_run(seen: Observation) -> int:
    if seen.confidence >= _CLEAR:
        return FEW
    return FEW // 2 if seen.is_session else 1  # sessions give fewer snapshots


class Flood(Activity):
    """Its parties and its kind are those of its main vector."""

    least_timeout = 2 * MINUTE

    def __init__(self) -> None:
        self._vectors: dict[str, Vector] = {}
        super().__init__()

    def restart(self) -> None:
        super().restart()
        self._run = 0
        for vector in self._vectors.values():
            vector.restart()

    def add(self, seen: Observation) -> None:
        # A flood is flagged tick after tick. Hours of harmless traffic are flagged now and then, barely.
        is_run = seen.clock - self.active_at <= IDLE_TIME
        self._run = (self._run if is_run else 0) + _weight_in_a_run(seen)
        super().add(seen)
        self._main = self._ranked()[0]

    @property
    def attacker(self) -> str:
        return self._main.attacker

    @property
    def service(self) -> tuple[int, int]:
        return self._main.service

    @property
    def strength(self) -> int:
        return sum(vector.strength for vector in self._vectors.values())

    @property
    def is_enough(self) -> bool:
        return self._run >= FEW and any(vector.is_enough for vector in self._ranked())

    def _count(self, seen: Observation) -> int:
        name, new_vector = _vector_of(seen)
        if name not in self._vectors:
            self._vectors[name] = new_vector()
            self._vectors[name].party = self.party
        self._vectors[name].add(seen)
        return self._vectors[name].began

    def _ranked(self) -> list[Vector]:
        weights = {
            vector: vector.observations * _WEIGHTS.get(name, 1) for name, vector in self._vectors.items()
        }
        return sorted(
            (vector for vector in weights if vector.observations), key=lambda vector: -weights[vector]
        )

    def _active_vector(self, seen: Observation) -> Vector | None:
        vector = self._vectors.get(_vector_of(seen)[0])
        return vector if vector and vector.observations else None

    def follow_up(self, seen: Observation) -> None:
        """More of the same is counted, even if it would not have opened a flood. It keeps none open."""
        if self.is_active(seen.clock) and (vector := self._active_vector(seen)) and vector.goes_on_in(seen):
            vector.count_more(seen)
            self.extend_to(seen)

    def is_ended_by(self, seen: Observation) -> bool:
        """After a pause, only another wave of the same attack belongs to it."""
        if self.is_active(seen.clock):
            return False
        vector = self._active_vector(seen)
        return not vector or (vector.has_one_source and seen.src != vector.attackers.winner())

    def claim(self, seen: Observation) -> Claim:
        is_ours = self.is_party(seen.dst) and self.is_active(seen.clock) and self._accounts_for(seen)
        return Claim.OWN if is_ours else Claim.NONE

    def examples(self) -> list[ExampleConnection]:
        return self._main.examples()

    def _accounts_for(self, seen: Observation) -> bool:
        """Whether what looks like a scan or a guess is just a part of this flood."""
        if not (vector := self._active_vector(seen)):
            return False
        if seen.is_session:
            return bool(seen["turned_away"]) and (seen.protocol, seen.port) in vector.services.weights
        if self.network:
            return bool(is_carpet(seen.row))
        usual = seen["target_failed_2m"] / max(seen["target_sources_2m"], 1)
        is_usual = usual / _STANDS_APART < seen["source_connections_2m"] < usual * _STANDS_APART + _LUCK
        return is_usual and not vector.is_aimed

    def summary(self) -> Summary:
        main, *others = self._ranked()
        summary, rest = main.summary(), [vector.summary() for vector in others if vector.is_enough]
        return replace(
            summary,
            priority=summary.priority if all(each.priority for each in rest) else None,
            explanation=" Also, ".join(each.explanation for each in (summary, *rest)),
            connections=sum(each.connections for each in (summary, *rest)),
            packets=sum(each.packets for each in (summary, *rest)),
            attackers=max(each.attackers for each in (summary, *rest)),
        )
