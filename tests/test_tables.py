"""The hash tables against a dict."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloudidsd import tables
from cloudidsd.decode.addresses import IPV4_MAPPED
from cloudidsd.tables import ABSENT, new_cache, new_index, new_seed
from cloudidsd.units import HOUR, SECOND
from tests.seeded import seeded

CAPACITY = 8
# Few homes, at both ends of the index, so that runs are long and wrap round; some share a whole tag.
FINGERPRINTS = st.builds(
    lambda home, rest, low: (rest << 8 | home) << 32 | low,
    st.sampled_from([0, 1, 14, 15]),
    st.integers(-1, 1),
    st.sampled_from([0, 1, 2**32 - 1]),
)


@numba.njit
def find(index, keys, fingerprint):
    return tables.find(index, keys, fingerprint)


@numba.njit
def toggle(index, fingerprint, slot, is_present):
    if is_present:
        tables.remove(index, fingerprint, slot)
    else:
        tables.insert(index, fingerprint, slot)


@numba.njit
def claim(cache, fingerprint, now, worth):
    return tables.claim(cache, fingerprint, now, worth)


@numba.njit
def mix_all(seed, firsts, seconds, mixed):
    for at in range(len(mixed)):
        mixed[at] = tables.mix(seed, firsts[at], seconds[at])


def mixed(seed, firsts, seconds):
    firsts, seconds = (each.copy() for each in np.broadcast_arrays(firsts, seconds))
    result = np.empty(len(firsts), np.int64)
    mix_all(seed, firsts, seconds, result)
    return result


@seeded(200)
@given(st.lists(FINGERPRINTS, min_size=20, max_size=100))
def test_the_index_finds_what_a_dict_does(fingerprints):
    index, keys, slots = new_index(CAPACITY), new_cache(CAPACITY).keys, {}
    for fingerprint in fingerprints:
        if fingerprint not in slots and len(slots) == CAPACITY:
            fingerprint = next(iter(slots))
        if fingerprint in slots:
            toggle(index, fingerprint, slots.pop(fingerprint), True)
        else:
            slot = slots[fingerprint] = min(set(range(CAPACITY)) - set(slots.values()))
            keys[slot]["fingerprint"] = fingerprint
            toggle(index, fingerprint, slot, False)
        for each in set(fingerprints):
            assert find(index, keys, each) == slots.get(each, ABSENT)
        assert np.count_nonzero(index) == len(slots)


@seeded(200)
@given(st.lists(st.tuples(FINGERPRINTS, st.integers(0, 20)), min_size=20, max_size=100))
def test_a_cache_gives_each_key_its_own_slot_whatever_the_fingerprints(claims):
    cache, twin, owners = new_cache(CAPACITY), new_cache(CAPACITY), {}
    for now, (fingerprint, worth) in enumerate(claims):
        slot, is_new = claim(cache, fingerprint, now, worth)
        assert is_new == (fingerprint not in owners.values())
        assert owners.get(slot) == fingerprint or (is_new and (slot not in owners or len(owners) == CAPACITY))
        assert claim(twin, fingerprint ^ 0x5A5A5A5A5A5A5A5A, now, worth) == (slot, is_new)
        owners[slot] = fingerprint
    assert cache.share_used() == len(owners) / CAPACITY


def test_keys_seen_once_push_out_only_each_other():
    cache, keys = new_cache(256), mixed(1, 0, np.arange(5000)).tolist()
    regulars, strangers = keys[:400:4], keys[400:]
    for number, key in enumerate(keys[:200]):
        for _ in range(2 if number % 4 == 0 else 1):
            claim(cache, key, 0, 1000)
    for key in strangers:
        claim(cache, key, 1, 1000)
    assert all(find(cache.lookup, cache.keys, key) != ABSENT for key in regulars[:50])
    assert cache.evicted() == 200 + len(strangers) - 256


def test_forgetting_idle_keys_is_not_counted_as_overload():
    cache = new_cache(256)
    for number, key in enumerate(mixed(1, 0, np.arange(2000)).tolist()):
        for _ in range(2):
            claim(cache, key, number * 10 * SECOND, 4 * HOUR)
    assert (cache.share_used(), cache.evicted()) == (1, 0)


STEPS = np.arange(1 << 16)
PATTERNS = {
    "a /16": (0, IPV4_MAPPED | STEPS),
    "one host in each /16": (0, IPV4_MAPPED | STEPS << 16),
    "the top bits": (STEPS << 48, 1),
    "equal halves": (STEPS, STEPS),
    "halves with one sum": (STEPS, -STEPS),
    "halves with one xor": (STEPS << 20, STEPS << 20 ^ 0x55),
    "halves swapped": (STEPS >> 8, STEPS & 255),
    "multiples of the table's size": (1 << 61, STEPS << 32),
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_keys_chosen_to_collide_do_not(pattern):
    for seed in np.random.default_rng(0).integers(1 << 63, size=20).tolist():
        fingerprints = mixed(seed, *PATTERNS[pattern])
        assert len(np.unique(fingerprints)) == len(STEPS)
        # By chance the fullest of this many homes has 8 or so.
        assert np.bincount(fingerprints >> 32 & 0xFFFF).max() <= 12


def test_keys_that_share_a_home_under_one_seed_scatter_under_another():
    keys = np.arange(1 << 20)
    colliding = keys[mixed(12345678987654321, 0, keys) >> 32 & 1023 == 0]
    assert len(colliding) > 800
    assert np.bincount(mixed(12345678987654322, 0, colliding) >> 32 & 1023).max() <= 12
    assert len({new_seed() for _ in range(100)}) == 100
