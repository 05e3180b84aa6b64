"""Attacks on a target's capacity, gathered by target."""

import dataclasses

from cloudidsd.detect.case import Account, Case
from cloudidsd.detect.clue import Clue
from cloudidsd.detect.floors.packets import FLOOD_SIZE
from cloudidsd.detect.vectors import Malformed, Packets, Sessions, Vector, kind_of
from cloudidsd.units import MINUTE

# Which vector names the flood. Reflected datagrams come in fragments, some of which collide, so those say
# less. A server that is exhausted leaves SYNs unanswered, so sessions say more.
_WEIGHTS = {"fragments": 0.1, "malformed": 0.01, "sessions": 20}
_STANDS_APART, _LUCK = 4, 60  # by chance, some forged addresses come up far more often than the rest


def _vector_of(clue: Clue) -> tuple[str, type[Vector]]:
    if kind_of(clue) == "malformed":
        return "malformed", Malformed
    if clue.is_session:
        return "sessions", Sessions
    return "fragments" if clue["fragments"] else f"protocol class {clue['protocol_type']}", Packets


class Flood(Case):
    """Its parties and its kind are those of its main vector."""

    least_patience = 2 * MINUTE

    def __init__(self) -> None:
        self._vectors: dict[str, Vector] = {}
        super().__init__()

    def restart(self) -> None:
        super().restart()
        for vector in self._vectors.values():
            vector.restart()

    def add(self, clue: Clue) -> None:
        super().add(clue)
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
    def is_ripe(self) -> bool:
        return any(vector.is_ripe for vector in self._ranked())

    @property
    def is_urgent(self) -> bool:
        """An early warning has become a flood."""
        told = self.incident
        return bool(told and told.kind == "syn_flood" and told.packets < FLOOD_SIZE <= self._main.strength)

    def _weigh(self, clue: Clue) -> int:
        name, new_vector = _vector_of(clue)
        if name not in self._vectors:
            self._vectors[name] = new_vector()
        self._vectors[name].add(clue)
        return self._vectors[name].began

    def _ranked(self) -> list[Vector]:
        weights = {vector: vector.clues * _WEIGHTS.get(name, 1) for name, vector in self._vectors.items()}
        return sorted((vector for vector in weights if vector.clues), key=lambda vector: -weights[vector])

    def _active_vector(self, clue: Clue) -> Vector | None:
        vector = self._vectors.get(_vector_of(clue)[0])
        return vector if vector and vector.clues else None

    def is_resumed_by(self, clue: Clue) -> bool:
        """After a pause: whether this is another pulse of the same attack."""
        if not (vector := self._active_vector(clue)):
            return False
        return not vector.has_one_source or clue.src == vector.attackers.winner()

    def accounts_for(self, clue: Clue) -> bool:
        """Whether what looks like a scan or a guess is just a part of this flood."""
        if not (vector := self._active_vector(clue)):
            return False
        if clue.is_session:
            return bool(clue["turned_away"]) and (clue.protocol, clue.port) in vector.services.weights
        usual = clue["target_failed_2m"] / max(clue["target_sources_2m"], 1)
        is_usual = usual / _STANDS_APART < clue["source_connections_2m"] < usual * _STANDS_APART + _LUCK
        return is_usual and not vector.is_aimed

    def account(self) -> Account:
        main, *others = self._ranked()
        account, rest = main.account(), [vector.account() for vector in others if vector.is_ripe]
        return dataclasses.replace(
            account,
            explanation=" Also, ".join(each.explanation for each in (account, *rest)),
            connections=sum(each.connections for each in (account, *rest)),
            packets=sum(each.packets for each in (account, *rest)),
            is_slight=all(each.is_slight for each in (account, *rest)),
            attackers=max(each.attackers for each in (account, *rest)),
        )
