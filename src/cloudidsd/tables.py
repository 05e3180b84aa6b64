"""Fixed-size hash tables for kernels.

A key is known by its 64-bit fingerprint under a secret seed, so that traffic cannot be made to collide.
The index only finds slots. Which slot a key gets, and which is evicted, follows from the order of events
alone, so no result depends on the seed.

The tables are larger than the processor's caches, and waiting for memory costs more than all other work. So
kernels look ahead, in two rounds over the next keys: `expect` each, then `prefetch` each one's `likely_slot`.
Neither changes any result.
"""

import secrets
import sys
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from cloudidsd.jit import Array, helper
from cloudidsd.units import FOREVER, MINUTE, NEVER

ABSENT = -1
_LOW_HALF = 0xFFFFFFFF
_SPREAD = 0x2545F4914F6CDD1D
_EVICTION_CANDIDATES = 16
_CACHE_LINE, _WORD = 64, 8
_SMALL = 1 << 16
_IN_USE = MINUTE  # to forget a key that has been idle for longer is housekeeping, not overload

_unsigned: Any = np.uint64
_KEY = np.dtype([("fingerprint", "i8"), ("keep_until", "i8"), ("used_at", "i8")])
_CURSOR = np.dtype([("hand", "i8"), ("used", "i8"), ("evicted", "i8")])


def new_seed() -> int:
    return secrets.randbits(63)


def new_index(capacity: int) -> Array:
    """Each entry is a fingerprint's upper half beside 1 + its slot. At least half of them stay 0."""
    # The emptier it is, the more often the first entry settles a search. A small index can afford that.
    spread = 4 if capacity <= _SMALL else 2
    return np.zeros(spread << (capacity - 1).bit_length(), np.int64)


@extending.intrinsic  # type: ignore[untyped-decorator]
def _folded_product(typing_context: Any, left: Any, right: Any) -> Any:
    """The two halves of a 128-bit product, xored."""

    def generate(context: Any, builder: Any, signature: Any, factors: Any) -> Any:
        wide, word = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(factor, wide) for factor in factors))
        return builder.xor(builder.trunc(product, word), builder.trunc(builder.lshr(product, wide(64)), word))

    return types.int64(types.int64, types.int64), generate


def _prefetcher(most_bytes: int) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word, option, pointer, array = ir.IntType(64), ir.IntType(32), cgutils.voidptr_t, signature.args[0]
        hint = builder.module.declare_intrinsic(
            "llvm.prefetch", [pointer], ir.FunctionType(ir.VoidType(), [pointer, option, option, option])
        )
        for_reading, into_all_levels, as_data = option(0), option(3), option(1)
        size = context.get_abi_sizeof(context.get_data_type(array.dtype))
        data = context.make_array(array)(context, builder, arguments[0]).data
        item = cgutils.pointer_add(builder, data, builder.mul(arguments[1], word(size)), pointer)
        wanted = min(size, most_bytes)
        for offset in sorted({*range(0, wanted, _CACHE_LINE), (wanted - 1) * (wanted > _WORD)}):
            builder.call(hint, [builder.gep(item, [word(offset)]), for_reading, into_all_levels, as_data])
        return context.get_dummy_value()

    return extending.intrinsic(lambda _, array, position: (types.void(array, types.int64), generate))


_prefetch, _prefetch_start = _prefetcher(sys.maxsize), _prefetcher(_CACHE_LINE)


@helper
def prefetch(array: Array, position: int) -> None:
    """Ask for an item to be brought into the processor's cache. Any position is safe."""
    _prefetch(array, position)


@helper
def prefetch_start(array: Array, position: int) -> None:
    """The same for its first 64 bytes."""
    _prefetch_start(array, position)


@helper
def prefetch_bytes(data: Array, at: int, end: int) -> None:
    for position in range(at & -_CACHE_LINE, end, _CACHE_LINE):
        _prefetch(data, position)


@helper
def mix(seed: int, first: int, second: int) -> int:
    """A fingerprint of two words. For a longer key, pass the result as the next seed."""
    product: int = _folded_product(first ^ seed, second ^ (seed * _SPREAD))
    mixed: int = _folded_product(product ^ seed, _SPREAD)
    return mixed


@helper
def _home(index: Array, entry: int) -> Any:
    """Positions are unsigned, since a test for negative ones would lengthen each step of a search."""
    return _unsigned(entry >> 32) & _unsigned(len(index) - 1)


@helper
def _after(index: Array, position: Any) -> Any:
    return (position + _unsigned(1)) & _unsigned(len(index) - 1)


@helper
def find(index: Array, keys: Array, fingerprint: int) -> int:
    """The slot of `keys` that has this fingerprint, or ABSENT."""
    position = _home(index, fingerprint)
    while index[position]:
        slot: int = (index[position] & _LOW_HALF) - 1
        if index[position] >> 32 == fingerprint >> 32 and keys[_unsigned(slot)].fingerprint == fingerprint:
            return slot
        position = _after(index, position)
    return ABSENT


@helper
def expect(index: Array, fingerprint: int) -> None:
    """This key is about to be found, inserted or removed."""
    prefetch(index, _home(index, fingerprint))


@helper
def likely_slot(index: Array, fingerprint: int) -> int:
    """What `find` will nearly always say, from the index alone."""
    position = _home(index, fingerprint)
    while index[position] and index[position] >> 32 != fingerprint >> 32:
        position = _after(index, position)
    slot: int = (index[position] & _LOW_HALF) - 1
    return slot


@helper
def insert(index: Array, fingerprint: int, slot: int) -> None:
    position = _home(index, fingerprint)
    while index[position]:
        position = _after(index, position)
    index[position] = (fingerprint & ~_LOW_HALF) | (slot + 1)


@helper
def remove(index: Array, fingerprint: int, slot: int) -> None:
    """Take out an entry that is present, and close the gap so that no tombstones build up."""
    mask, gap = _unsigned(len(index) - 1), _home(index, fingerprint)
    while index[gap] & _LOW_HALF != slot + 1:
        gap = _after(index, gap)
    position = _after(index, gap)
    while index[position]:
        if (position - _home(index, index[position])) & mask >= (position - gap) & mask:
            index[gap] = index[position]
            gap = position
        position = _after(index, position)
    index[gap] = 0


class Cache(NamedTuple):
    """Gives out the slots of an array that its owner keeps, and takes them back when it is full."""

    lookup: Array
    keys: Array
    cursor: Array

    def share_used(self) -> float:
        return float(self.cursor[0]["used"] / len(self.keys))

    def evicted(self) -> int:
        """How many keys were pushed out while in use."""
        return int(self.cursor[0]["evicted"])


def new_cache(capacity: int) -> Cache:
    return Cache(new_index(capacity), np.zeros(capacity, _KEY), np.zeros(1, _CURSOR))


@helper
def fetch(cache: Cache, rows: Array, fingerprint: int) -> int:
    """The second round of looking ahead, for a cache and its owner's array. Returns the likely slot."""
    slot = likely_slot(cache.lookup, fingerprint)
    if slot != ABSENT:
        prefetch(cache.keys, slot)
        prefetch(rows, slot)
    return slot


@helper
def send_for(cache: Cache, rows: Array, fingerprint: int, is_second_round: bool) -> int:
    """Either round. The first returns ABSENT."""
    if is_second_round:
        return fetch(cache, rows, fingerprint)
    expect(cache.lookup, fingerprint)
    return ABSENT


@helper
def fetch_vacancy(cache: Cache, rows: Array, now: int) -> None:
    """One new key is often followed by another, so send for the slot that the next is likely to get."""
    slot = cache.cursor[0].used
    if slot == len(cache.keys):
        slot = _weakest(cache, now)[0]
        expect(cache.lookup, cache.keys[slot].fingerprint)
    prefetch(rows, slot)


@helper
def claim(cache: Cache, fingerprint: int, now: int, worth: int) -> tuple[int, bool]:
    """The key's slot, and whether it is new.

    A key that comes back is protected for `worth` nanoseconds, so that keys which are seen once, such as
    forged addresses, push out only each other.
    """
    slot = find(cache.lookup, cache.keys, fingerprint)
    if slot != ABSENT:
        cache.keys[slot].keep_until, cache.keys[slot].used_at = now + worth, now
        return slot, False
    is_full = cache.cursor[0].used == len(cache.keys)
    slot = take_slot(cache, now)
    if is_full:
        remove(cache.lookup, cache.keys[slot].fingerprint, slot)
        coming = cache.keys[min(cache.cursor[0].hand + _EVICTION_CANDIDATES, len(cache.keys) - 1)]
        if coming.keep_until <= now:
            expect(cache.lookup, coming.fingerprint)
    cache.keys[slot].fingerprint = fingerprint
    insert(cache.lookup, fingerprint, slot)
    return slot, True


@helper
def take_slot(cache: Cache, now: int) -> int:
    """For an owner that finds its slots without the index."""
    cursor = cache.cursor[0]
    if cursor.used < len(cache.keys):
        slot: int = cursor.used
        cursor.used += 1
    else:
        slot, cursor.hand = _weakest(cache, now)
        cursor.evicted += cache.keys[slot].used_at > now - _IN_USE
    cache.keys[slot].keep_until = cache.keys[slot].used_at = now
    return slot


@helper
def _weakest(cache: Cache, now: int) -> tuple[int, int]:
    """The slot to evict, and where the hand then stands."""
    slot = hand = cache.cursor[0].hand
    least = FOREVER
    for _ in range(_EVICTION_CANDIDATES):
        keep_until = cache.keys[_unsigned(hand)].keep_until
        slot, least = hand if keep_until < least else slot, min(keep_until, least)
        hand += 1
        if hand == len(cache.keys):
            hand = 0
        if keep_until <= now:
            break
    return slot, hand


@helper
def release(cache: Cache, slot: int) -> None:
    """The key has served its purpose, so nothing is lost when it goes."""
    cache.keys[slot].keep_until = cache.keys[slot].used_at = NEVER
