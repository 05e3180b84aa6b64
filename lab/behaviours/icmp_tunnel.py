"""Tunnels, shells and uploads in ICMP echoes, and the pingers whose payloads also differ each time."""

from collections.abc import Iterator

import numpy as np

from cloudidsd.detect.icmp_tunnel.counts import FEATURES
from cloudidsd.detect.icmp_tunnel.detector import EchoDetector
from cloudidsd.jit import Array
from cloudidsd.protocols.exchanges import ECHO
from lab.behaviours import naming as n
from lab.behaviours.naming import Chance
from lab.behaviours.recipe import EITHER, MORE, Example, Recipe


def _echoes(
    chance: Chance, sizes: list[int], pace: float, *, own: float = 0.0, is_text: bool = False
) -> Array:
    """Requests of these sizes. A share `own` of the replies repeat none, as when a request was missed."""
    rows = n.blank_rows(chance.times(len(sizes), pace).repeat(2), ECHO)
    requests, replies = rows[::2], rows[1::2]
    requests["request_bytes"], requests["query"] = sizes, np.arange(len(sizes)) + 1
    is_own = np.array([chance.random() < own for _ in sizes])
    replies["server_first"], replies["reply_bytes"] = True, sizes
    replies["query"], rows["is_text"] = np.where(is_own, -requests["query"], requests["query"]), is_text
    return rows


def _pinger(chance: Chance) -> Array:
    """With a time, a token or random bytes in each ping."""
    size = chance.choice((32, 36, 48, 56, 56, 64, 100, chance.randint(8, 128)))
    is_text = chance.random() < 0.3
    sizes = [size + is_text * len(str(number)) for number in range(chance.count(20, 3000))]
    return _echoes(chance, sizes, chance.spread(0.01, 100), own=chance.choice((0, 0, 0.02)), is_text=is_text)


def _sweep(chance: Chance) -> Array:
    """For the largest size that a path takes, in steps or by halving."""
    if chance.random() < 0.5:
        sizes = list(range(chance.randint(56, 1200), 1473, chance.choice((16, 32, 50, 100))))[:30]
    else:
        sizes, low, high, limit = [], 500, 9000, chance.randint(1200, 8972)
        while high - low > 1:
            sizes.append(middle := (low + high) // 2)
            low, high = (middle, high) if middle <= limit else (low, middle)
    return _echoes(
        chance, [size for size in sizes for _ in range(chance.choice((1, 1, 2)))][:40], chance.spread(0.5, 20)
    )


def _large_pings(chance: Chance) -> Array:
    return _echoes(chance, [chance.randint(128, 1472)] * chance.randint(10, 30), chance.spread(0.2, 5))


def _tunnel(chance: Chance) -> Array:
    """Packets or a stream inside: acknowledgements, keystrokes and full segments."""
    frame, full, bulk = chance.randint(4, 60), chance.randint(500, 1400), chance.choice((0, 0.1, 0.5, 0.9))
    idle = chance.uniform(0.2, 0.9)
    sizes = [
        frame
        + 24
        + (full if chance.random() < bulk else 0 if chance.random() < idle else chance.count(1, 300))
        for _ in range(chance.count(40, 2000))
    ]
    return _echoes(chance, sizes, chance.spread(0.3, 500), own=chance.choice((0, 0.5, 1, 1)))


def _shell(chance: Chance) -> Array:
    size, is_padded = chance.choice((64, 256, 1000)), chance.random() < 0.4
    sizes = [size if is_padded else chance.count(4, size) for _ in range(chance.count(30, 300))]
    own, is_text = chance.uniform(0.3, 1), chance.random() < 0.6
    return _echoes(chance, sizes, chance.spread(0.05, 5), own=own, is_text=is_text)


def _upload(chance: Chance) -> Array:
    sizes = [chance.count(140, 1472)] * chance.count(80, 2000)
    return _echoes(chance, sizes, chance.spread(0.1, 500), is_text=chance.random() < 0.5)


def examples(held_out: bool) -> Iterator[Example]:
    normal = {"pinger": _pinger, "size sweep": _sweep, "large pings": _large_pings}
    attack = {"tunnel": _tunnel, "shell": _shell, "upload": _upload}
    return n.examples_of(EchoDetector(), held_out, 30 if held_out else 70, normal=normal, attack=attack)


EVIDENCE = dict.fromkeys((each.name for each in FEATURES), MORE) | {"echo_bytes": EITHER}
RECIPE = Recipe(
    FEATURES, {"attack": EVIDENCE}, examples, ("simulated echoes",), feature_price=n.FEATURE_PRICE
)
