"""Gives connection records the names that dns.log, ssl.log and http.log have for their servers."""

import numpy as np

from cloudidsd.arrays import viewed
from cloudidsd.connections.records import RECORD
from cloudidsd.jit import Array, checked_kernel
from cloudidsd.protocols import names, text
from cloudidsd.protocols.dialogues import ROW, with_plain_text
from cloudidsd.protocols.exchanges import LOOKUP
from cloudidsd.tables import ABSENT, Cache, claim, find, mix, new_cache, new_seed
from cloudidsd.units import HOUR
from cloudidsd.zeek.rows import CLAIM

MAX_CLAIMS = 65_536
_PLAIN_RECORD = with_plain_text(RECORD)


class Namer:
    def __init__(self) -> None:
        self._seed, self._names = new_seed(), names.new_names()
        self._cache, self._claims = new_cache(MAX_CLAIMS), np.zeros(MAX_CLAIMS, with_plain_text(CLAIM))

    def note(self, claims: Array, now: int) -> None:
        _note(viewed(claims, self._claims.dtype), self._cache, self._claims, self._seed, now)

    def name(self, records: Array, exchanges: Array) -> None:
        """Both are in order of time."""
        ended, heard = viewed(records, _PLAIN_RECORD), viewed(exchanges, ROW)
        _name(ended, heard, self._names, self._cache, self._claims, self._seed)


@checked_kernel
def _note(fresh: Array, cache: Cache, claims: Array, seed: int, now: int) -> None:
    for number in range(len(fresh)):
        said = fresh[number]
        if said.id and said.name[0]:
            slot, _ = claim(cache, mix(seed, said.id, 0), now, HOUR)
            claims[slot] = said


@checked_kernel
def _name(
    records: Array, exchanges: Array, known: names.Names, cache: Cache, claims: Array, seed: int
) -> None:
    heard = 0
    for number in range(len(records) + 1):
        while heard < len(exchanges) and (
            number == len(records) or exchanges[heard].time <= records[number].time
        ):
            if exchanges[heard].kind == LOOKUP:
                names.remember(known, seed, exchanges[heard])
            heard += 1
        if number == len(records):
            return
        record = records[number]
        slot = names.slot_of(known, seed, record)
        if slot != ABSENT:
            names.give(known, slot, record)
        slot = find(cache.lookup, cache.keys, mix(seed, record.id, 0))
        if slot != ABSENT:
            names.settle(known, seed, record, record, claims[slot].name[:])
            text.copy(claims[slot].alpn[:], 0, text.length(claims[slot].alpn[:]), record.alpn[:])
