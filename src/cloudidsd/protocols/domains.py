"""Sets of domains, in which a name finds the longest one that it is under."""

from cloudidsd.decode.fields import u8
from cloudidsd.jit import Array, checked_helper, checked_routine
from cloudidsd.protocols import text
from cloudidsd.protocols.text import DOT, NOWHERE

_BASIS, _PRIME, _BITS = 0x2545F4914F6CDD1D >> 8, 0x7F, (1 << 56) - 1
_STAR = ord("*")


@checked_helper
def _step(digest: int, byte: int) -> int:
    return ((digest ^ digest >> 29) * _PRIME + byte) & _BITS


@checked_routine
def digest_of(data: Array, at: int, end: int) -> int:
    """From the right, so that one pass over a name gives the digests of all its domains."""
    digest = _BASIS
    for position in range(end - 1, at - 1, -1):
        digest = _step(digest, text.lower(data, position))
    return digest


@checked_routine
def is_among(digests: Array, digest: int) -> bool:
    """They must be sorted."""
    low, high = 0, len(digests)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if digests[middle] < digest else (low, middle)
    return low < len(digests) and bool(digests[low] == digest)


@checked_routine
def longest_match(name: Array, end: int, domains: Array, most_labels: int) -> int:
    """Where the longest of the domains begins in the name, or NOWHERE. `*.x` stands for each child of x."""
    digest, found, labels, is_wild = _BASIS, NOWHERE, 0, False
    for position in range(end - 1, -1, -1):
        digest = _step(digest, u8(name, position))
        if not position or u8(name, position - 1) == DOT:
            if is_wild or is_among(domains, digest):
                found = position
            labels += 1
            if labels == most_labels:
                break
            is_wild = found == position and is_among(domains, _step(_step(digest, DOT), _STAR))
    return found
