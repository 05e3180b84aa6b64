"""The attacks on us of the last week, by source, in case that source turns up in a sign."""

from collections import OrderedDict

import msgspec

from cloudidsd.incidents.incident import Incident, State
from cloudidsd.units import DAY

REMEMBERED = 7 * DAY
MAX_HOSTILE, MAX_UNPROVEN = 8192, 2048
"""Sources. Forged ones push out only each other."""

_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Incident).decode


def is_hostile(attack: Incident) -> bool:
    """An address that only forgeable packets name has not attacked us."""
    return attack.proven or attack.got_in


class Attackers:
    """Keeps each source's latest attack of each kind. A closed one is packed, to a third of its size."""

    def __init__(self) -> None:
        self._by_hostility = tuple(OrderedDict[str, dict[str, Incident | bytes]]() for _ in range(2))

    def note(self, attack: Incident, before: Incident | None) -> None:
        """`before` is its earlier state, which may have had another source, kind or proof."""
        if before:
            self.forget(before)
        sources = self._by_hostility[is_hostile(attack)]
        attacks = sources[attack.attacker] = sources.pop(attack.attacker, {})
        attacks[attack.kind] = _encode(attack) if attack.state is State.CLOSED else attack
        if len(sources) > (MAX_HOSTILE if is_hostile(attack) else MAX_UNPROVEN):
            sources.popitem(last=False)

    def forget(self, attack: Incident) -> None:
        sources = self._by_hostility[is_hostile(attack)]
        attacks = sources.get(attack.attacker, {})
        if attack.kind in attacks and _unpacked(attacks[attack.kind]).id == attack.id:
            del attacks[attack.kind]
            if not attacks:
                del sources[attack.attacker]

    def attacks_by(self, source: str, now: int) -> list[Incident]:
        known = (
            _unpacked(each) for sources in self._by_hostility for each in sources.get(source, {}).values()
        )
        return [attack for attack in known if now - attack.last_seen <= REMEMBERED]


def _unpacked(attack: Incident | bytes) -> Incident:
    return _decode(attack) if isinstance(attack, bytes) else attack
