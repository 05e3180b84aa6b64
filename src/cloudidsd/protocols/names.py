"""The names that hosts looked up, by the addresses that they were given."""

from typing import NamedTuple

import numpy as np

from cloudidsd.decode.ip import is_ipv4
from cloudidsd.jit import Array, Record, checked_helper, checked_routine
from cloudidsd.protocols import text
from cloudidsd.tables import ABSENT, Cache, claim, expect, find, mix, new_cache
from cloudidsd.units import HOUR

MAX_ADDRESSES = 8192
_ALIASES = 4
_ENTRY = np.dtype([("aliases", "i4", (_ALIASES,)), ("name", "u1", (127,))], align=True)


class Names(NamedTuple):
    cache: Cache
    entries: Array


def new_names() -> Names:
    return Names(new_cache(MAX_ADDRESSES), np.zeros(MAX_ADDRESSES, _ENTRY))


@checked_helper
def _key(seed: int, host_high: int, host_low: int, high: int, low: int) -> int:
    return mix(mix(seed, host_high, host_low), high, low)


@checked_helper
def _alias(seed: int, name: Array) -> int:
    return text.digest(seed, name, 0, text.length(name)) & 0x7FFFFFFF


@checked_helper
def copy_end(name: Array, field: Array) -> None:
    size = text.length(name)
    text.copy(name, max(size - len(field), 0), size, field)


@checked_routine
def remember(names: Names, seed: int, lookup: Record) -> None:
    alias = _alias(seed, lookup.name[:])
    for answer in range(lookup.address_count):
        high, low = lookup.addresses[answer, 0], lookup.addresses[answer, 1]
        # A host may ask over one version of IP and connect over the other, from an address unknown to us.
        is_alike = is_ipv4(high, low) == is_ipv4(lookup.src_high, lookup.src_low)
        key = _key(seed, lookup.src_high if is_alike else 0, lookup.src_low if is_alike else 0, high, low)
        slot, is_new = claim(names.cache, key, lookup.clock, HOUR)
        entry = names.entries[slot]
        if is_new or entry.aliases[0] != alias:
            for place in range(_ALIASES - 1, 0, -1):
                entry.aliases[place] = 0 if is_new else entry.aliases[place - 1]
            entry.aliases[0] = alias
            copy_end(lookup.name[:], entry.name[:])


@checked_helper
def slot_of(names: Names, seed: int, ends: Record) -> int:
    """What `src` was last told of `dst`, or ABSENT."""
    cache = names.cache
    if not cache.cursor[0].used:
        return ABSENT
    slot = find(
        cache.lookup, cache.keys, _key(seed, ends.src_high, ends.src_low, ends.dst_high, ends.dst_low)
    )
    if slot == ABSENT:
        slot = find(cache.lookup, cache.keys, _key(seed, 0, 0, ends.dst_high, ends.dst_low))
    return slot


@checked_helper
def expect_ends(names: Names, seed: int, ends: Record) -> None:
    """Look ahead to `slot_of`."""
    if names.cache.cursor[0].used:
        expect(names.cache.lookup, _key(seed, ends.src_high, ends.src_low, ends.dst_high, ends.dst_low))


@checked_routine
def give(names: Names, slot: int, named: Record) -> None:
    """Name a dialogue or a record."""
    named.was_looked_up = True
    copy_end(names.entries[slot].name[:], named.name[:])


@checked_routine
def settle(names: Names, seed: int, dialogue: Record, ends: Record, claimed: Array) -> None:
    """The client's word counts if it looked nothing up, or if it picks one of the address's several names."""
    slot, is_alias = slot_of(names, seed, ends), False
    if slot != ABSENT:
        alias = _alias(seed, claimed)
        for place in range(_ALIASES):
            is_alias |= names.entries[slot].aliases[place] == alias
    if is_alias or not dialogue.was_looked_up:
        dialogue.was_looked_up = is_alias
        copy_end(claimed, dialogue.name[:])
