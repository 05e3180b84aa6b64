"""Makes up requests, shows them as each vantage point would, and turns them into examples."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pydoc_data.topics import topics
from typing import Any, TypeVar

import numpy as np

from cloudidsd.decode.addresses import IPV4_MAPPED
from cloudidsd.incidents.counting.detector import Counting
from cloudidsd.jit import Array
from cloudidsd.protocols import exchanges as x
from cloudidsd.units import DAY, FOREVER, SECOND
from lab.behaviours.recipe import Example

T = TypeVar("T")
START = 1_700_000_000 * SECOND
BROWSER, ROBOT, PROGRAM = (
    b"Mozilla/5.0 Firefox/128.0",
    b"Mozilla/5.0 (compatible; Examplebot/2.1)",
    b"client/1.0",
)
WORDS = sorted(set(re.findall(r"\b[a-z]{3,12}\b", " ".join(topics.values()))))
"""Plain English, from Python's manual."""
FEATURE_PRICE = -0.01
"""Real clients differ in more ways than these do, so a feature that seems spare here is still kept."""
_ROWS_OF_AN_EXAMPLE = 12


class Chance:
    def __init__(self, *seed: int) -> None:
        self.random = np.random.default_rng(seed)

    def __call__(self, probability: float) -> bool:
        return bool(self.random.random() < probability)

    def pick(self, *choices: T) -> T:
        return choices[self.random.integers(len(choices))]

    def scale(self, low: float, high: float) -> float:
        return float(np.exp(self.random.uniform(np.log(low), np.log(high))))

    def count(self, low: int, high: int) -> int:
        return round(self.scale(low, high))

    def some(self, count: int, share: float) -> Array:
        return self.random.random(count) < share

    def times(self, count: int, pace: float) -> Array:
        return np.cumsum(self.random.exponential(1 / pace, count))

    def sizes(self, count: int) -> Array:
        return self.random.lognormal(9, 1.5, count).astype(int) + 1

    def paths(self, count: int, *patterns: str) -> list[str]:
        """In a pattern W is a word, S a slug, N the next number, R any number, H a hash and K a key."""
        first = self.count(1, 100_000) if self(0.7) else 0
        parts: dict[str, Callable[[int], object]] = {
            "W": lambda _: self.word(),
            "S": lambda _: "-".join(self.word() for _ in range(self.count(2, 7))),
            "N": lambda number: first + number,
            "R": lambda _: self.count(1, 1_000_000),
            "H": lambda _: self.random.bytes(16).hex(),
            "K": lambda _: "".join(self.pick(*"abcdefghijklmnopqrstuvwxyz0123456789") for _ in range(8)),
        }
        return [
            re.sub(
                r"\{(\w)}", lambda found, number=number: str(parts[found[1]](number)), self.pick(*patterns)
            )
            for number in range(count)
        ]

    def word(self) -> str:
        return WORDS[self.random.integers(len(WORDS))]


def requests(seconds: Array, path: Any, status: Any = 200, client: Any = 1, **fields: Any) -> Array:
    rows = np.zeros(len(seconds), x.EXCHANGE)
    rows["kind"], rows["src_low"], rows["dst_port"] = x.REQUEST, IPV4_MAPPED + np.asarray(client), 80
    for name, value in {"path": path, "status": status, "method": b"GET", "agent": PROGRAM, **fields}.items():
        rows[name] = value
    return at(rows, seconds)


def at(rows: Array, seconds: Array) -> Array:
    rows["asked_at"] = rows["time"] = START + (np.asarray(seconds) * SECOND).astype(np.int64)
    return rows


def together(*parts: Array) -> Array:
    rows = np.concatenate(parts)
    return rows.take(np.argsort(rows["time"], kind="stable"))


def in_packets(rows: Array) -> Array:
    return rows


def in_a_log(rows: Array) -> Array:
    """The combined format: whole seconds, no bodies, and few headers."""
    way = rows["authentication"]
    in_query = (way == x.PASSWORD_FIELD) & (rows["method"] == b"GET")
    rows["credential"] *= in_query
    rows["account_digest"] *= in_query | (way == x.BASIC)
    rows["authentication"] = np.where(in_query | (way == x.BASIC), way, x.ANONYMOUS)
    rows["has_cookie"] = rows["sets_cookie"] = rows["is_html"] = rows["redirect"] = 0
    rows["asked_at"] = rows["time"] = rows["time"] // SECOND * SECOND
    return rows


def in_a_cut_capture(rows: Array) -> Array:
    """Only the first line of a request and of its reply."""
    for name in ("credential", "account_digest", "authentication", "redirect"):
        rows[name] = 0
    rows["has_cookie"] = rows["sets_cookie"] = rows["is_html"] = rows["has_referrer"] = False
    rows["agent"], rows["reply_bytes"] = b"", -1
    return rows


VIEWS = (in_packets, in_a_log, in_packets, in_a_log, in_a_cut_capture)
Scenario = Callable[[Chance], Array]


def examples(
    counting: Counting,
    scenarios: Mapping[str, Sequence[Scenario]],
    takes: int,
    held_out: bool,
    views: Sequence[Callable[[Array], Array]] = VIEWS,
) -> Iterator[Example]:
    """`scenarios` are by label. An attack that a view hides from the table is no example."""
    for label, some in scenarios.items():
        for scenario in some:
            for take in range(takes):
                rows = views[take % len(views)](scenario(Chance(held_out, take, *scenario.__name__.encode())))
                rows["clock"] = rows["time"] - START + DAY
                due = counting.due_rows(counting.new_table(), rows, FOREVER, counting.minimum.default)
                if len(due) > _ROWS_OF_AN_EXAMPLE and not held_out:
                    due = due[np.unique(np.geomspace(1, len(due), _ROWS_OF_AN_EXAMPLE).astype(int) - 1)]
                if len(due) or label == "normal":
                    yield Example(scenario.__name__.replace("_", " "), label, counting.matrix(due))
