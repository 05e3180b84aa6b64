"""Made-up names and rows for the detections that count DNS look-ups and ICMP echoes.

Words come from Debian's `wamerican` and from the labels of the Public Suffix List.
"""

import functools
import random
import re
import string
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cloudidsd.decode.addresses import IPV4_MAPPED, address_halves
from cloudidsd.incidents.counting.detector import JudgingDetector
from cloudidsd.jit import Array
from cloudidsd.protocols import exchanges as x
from cloudidsd.units import FOREVER, SECOND
from lab.behaviours.recipe import Example

A, NS, CNAME, SOA, NULL, PTR, MX, TXT, KEY, AAAA, SRV, HTTPS = 1, 2, 5, 6, 10, 12, 15, 16, 25, 28, 33, 65
NO_SUCH_NAME = 3
LETTERS, DIGITS, HEX = string.ascii_lowercase, string.digits, "0123456789abcdef"
BASE32, BASE36 = LETTERS + "234567", LETTERS + DIGITS
SUFFIXES = ("com",) * 8 + (
    "net",
    "org",
    "io",
    "ru",
    "de",
    "info",
    "co.uk",
    "com.br",
    "cn",
    "xyz",
    "biz",
    "top",
)
CREDITS = ("SCOWL's English words, by Kevin Atkinson", "The Public Suffix List, by Mozilla")
FEATURE_PRICE = -0.01
HOST, PEER = "10.0.0.5", "198.51.100.53"
_ROWS_OF_AN_EXAMPLE = 16


class Lookup(NamedTuple):
    name: str
    query_type: int = A
    status: int = 0
    address: int = 0
    data: int = 0
    """The bytes of an answer that is no address: an alias, or a text."""


@functools.cache
def _words() -> tuple[list[str], list[str]]:
    english = re.findall(r"(?m)^[a-z]{3,10}$", Path("/usr/share/dict/words").read_text())
    rules = files("publicsuffixlist").joinpath("public_suffix_list.dat").read_text("utf-8")
    return english, sorted(set(re.findall("[a-z]{3,16}", re.sub("//.*", "", rules))))


class Chance(random.Random):
    def text(self, alphabet: str, size: int) -> str:
        return "".join(self.choices(alphabet, k=size))

    def spread(self, low: float, high: float) -> float:
        """Evenly over the orders of magnitude."""
        return low * (high / low) ** self.random()

    def count(self, low: int, high: int) -> int:
        return round(self.spread(low, high))

    def word(self) -> str:
        return self.choice(_words()[self.random() < 0.4])

    def label(self) -> str:
        """As people choose them: words, initials and numbers, joined."""
        parts = [self.word() for _ in range(self.choice((0, 1, 1, 1, 1, 2, 2, 2, 3)))]
        if not parts or self.random() < 0.15:
            parts.insert(0, self.text(LETTERS, self.randint(2, 4 if parts else 7)))
        if self.random() < 0.15:
            parts.append(self.text(DIGITS, self.randint(1, 4)))
        return self.choice(("", "", "-")).join(parts)

    def domain(self) -> str:
        return f"{self.label()}.{self.choice(SUFFIXES)}"

    def octets(self, joint: str = ".", count: int = 4) -> str:
        return joint.join(str(self.randrange(256)) for _ in range(count))

    def uuid(self) -> str:
        return "-".join(self.text(HEX, size) for size in (8, 4, 4, 4, 12))

    def address(self, among: int = 1 << 24) -> int:
        return 0x0B000000 + self.randrange(among)

    def times(self, count: int, pace: float) -> Array:
        """Steady, or at random, or in bursts."""
        shape = self.choice((0.2, 1, 50))
        return np.cumsum([self.gammavariate(shape, 1 / (shape * pace)) for _ in range(count)])


def blank_rows(seconds: Array, kind: int) -> Array:
    rows = np.zeros(len(seconds), x.EXCHANGE)
    for field in ("clock", "time", "start", "last", "asked_at"):
        rows[field] = (1_700_000_000 + np.asarray(seconds)) * SECOND
    (rows["src_high"], rows["src_low"]), (rows["dst_high"], rows["dst_low"]) = map(
        address_halves, (HOST, PEER)
    )
    rows["kind"] = kind
    return rows


def lookup_rows(lookups: list[Lookup], seconds: Array) -> Array:
    rows = blank_rows(seconds, x.LOOKUP)
    names, rows["query_type"], rows["status"], addresses, data = zip(*lookups, strict=True)
    rows["name"], has_address = [name.encode("latin-1") for name in names], np.array(addresses) > 0
    rows["dst_port"], rows["protocol"], rows["address_count"] = 53, 17, has_address
    rows["addresses"][:, 0, 1] = IPV4_MAPPED | np.array(addresses)
    rows["answer_count"], rows["answer_bytes"] = has_address + np.sign(data), 4 * has_address + data
    return rows


Scenarios = Mapping[str, Callable[[Chance], Array]]


def examples_of(
    detector: JudgingDetector, held_out: bool, each: int, **by_label: Scenarios
) -> Iterator[Example]:
    """Through the detection's own table. There are as many attacks as harmless examples."""
    counting = detector.counting
    for label, scenarios in by_label.items():
        for name, make in scenarios.items():
            for number in range(each * len(by_label["normal"]) // len(scenarios)):
                exchanges = make(Chance(f"{name} {number} {held_out}"))
                least = counting.minimum.default
                rows = counting.due_rows(counting.new_table(), exchanges, FOREVER, least, *detector.context())
                matrix = counting.matrix(rows) if len(rows) else np.zeros((0, len(counting.features)))
                yield Example(name, label, matrix if held_out else matrix[_thinned(len(matrix))])


def _thinned(count: int) -> Iterable[int]:
    return np.unique(np.geomspace(1, count, _ROWS_OF_AN_EXAMPLE).astype(int) - 1) if count else []
