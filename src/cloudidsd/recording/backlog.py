"""Updates that wait in memory, within bounds."""

import itertools
from collections.abc import Iterable

import msgspec

from cloudidsd.incidents.incident import Change, Priority, State, Update

MAX_UPDATES = 20_000
MAX_EVIDENCE_BYTES = 16 << 20
# The share of the room that each priority may fill, so that a storm of low ones cannot shut out a high one.
_ROOM = {Priority.LOW: 0.5, Priority.MEDIUM: 0.75, Priority.HIGH: 1.0}
_ROOM_FOR_GROWTH = 0.25


class Backlog:
    """In order of arrival. An update replaces a waiting one of the same incident and change."""

    def __init__(self, capacity: int = MAX_UPDATES, *, sees_every_update: bool = True) -> None:
        """One that sees only some updates may never see an incident close, so it must not wait for that."""
        self._sees_every_update = sees_every_update
        self.dropped = 0
        self._capacity = capacity
        self._updates: dict[tuple[str, Change], Update] = {}
        self._evidence_bytes = 0
        self._unclosed: set[str] = set()

    def __len__(self) -> int:
        return len(self._updates)

    def has_room_for(self, update: Update) -> bool:
        """Whether `add` would keep all of it."""
        return self._fits(update) and self._evidence_fits(update)

    def add(self, update: Update) -> None:
        incident, key = update.incident, (update.incident.id, update.change)
        # An incident that was let in is always let out, or the log would show it as open for ever.
        ends_known = update.change is Change.CLOSED and incident.id in self._unclosed
        if not (self._fits(update) or ends_known or key in self._updates):
            self.dropped += update.change is not Change.GREW
            return
        earlier = self._pop(key)
        if not self._evidence_fits(update) or not update.evidence:
            update = msgspec.structs.replace(update, evidence=earlier.evidence if earlier else b"")
        self._updates[key] = update
        self._evidence_bytes += len(update.evidence)
        if incident.state is State.CLOSED:
            self._unclosed.discard(incident.id)
        else:
            self._unclosed.add(incident.id)

    def peek(self, count: int) -> list[Update]:
        return list(itertools.islice(self._updates.values(), count))

    def remove(self, updates: Iterable[Update]) -> None:
        for update in updates:
            self._pop((update.incident.id, update.change))
            if not self._sees_every_update:
                self._unclosed.discard(update.incident.id)

    def _pop(self, key: tuple[str, Change]) -> Update | None:
        if update := self._updates.pop(key, None):
            self._evidence_bytes -= len(update.evidence)
        return update

    def _fits(self, update: Update) -> bool:
        share = _ROOM_FOR_GROWTH if update.change is Change.GREW else _ROOM[update.incident.priority]
        return len(self._updates) < share * self._capacity

    def _evidence_fits(self, update: Update) -> bool:
        room = _ROOM[update.incident.priority] * MAX_EVIDENCE_BYTES
        return not update.evidence or self._evidence_bytes < room
