"""The registered domain of a name, by the Public Suffix List."""

import functools
from importlib.resources import files

import numpy as np

from cloudidsd.decode.fields import u8
from cloudidsd.jit import Array, checked_helper, checked_kernel
from cloudidsd.protocols import domains, text
from cloudidsd.protocols.text import DOT, LF, NOWHERE

_MOST_LABELS = 6  # of a rule


@functools.cache
def public_suffixes() -> Array:
    """With the private ones, so that each customer of a CDN or of dynamic DNS has a domain of its own."""
    lines = files("publicsuffixlist").joinpath("public_suffix_list.dat").read_text("utf-8").splitlines()
    rules = [line for line in lines if line and not line.startswith(("//", "!"))]
    rules += [rule[2:] for rule in rules if rule.startswith("*.")]
    block = b"".join((rule.encode() if rule.isascii() else rule.encode("idna")) + b"\n" for rule in rules)
    digests = np.zeros(len(rules), np.int64)
    _digest_lines(np.frombuffer(bytearray(block), np.uint8), digests)
    return np.sort(digests)


@checked_kernel
def _digest_lines(data: Array, digests: Array) -> None:
    at = 0
    for number in range(len(digests)):
        end = text.find(data, at, len(data), LF)
        digests[number], at = domains.digest_of(data, at, end), end + 1


@checked_helper
def label_before(name: Array, end: int) -> int:
    """Where the label that ends here begins."""
    while end > 0 and u8(name, end - 1) != DOT:
        end -= 1
    return max(end, 0)


@checked_helper
def split(name: Array, size: int, suffixes: Array) -> tuple[int, int, bool]:
    """Where its registered domain and its suffix begin, and whether that is public or just the last label."""
    suffix = domains.longest_match(name, size, suffixes, _MOST_LABELS)
    is_public = suffix != NOWHERE
    suffix = suffix if is_public else label_before(name, size)
    return label_before(name, suffix - 1), suffix, is_public
