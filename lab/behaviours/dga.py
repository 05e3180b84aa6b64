"""Generated domains, alone and amid other look-ups, and the work that also meets many dead domains."""

from collections.abc import Callable, Iterator

import numpy as np

from cloudidsd.detect.dga.counts import FEATURES
from cloudidsd.detect.dga.detector import DgaDetector
from cloudidsd.jit import Array
from lab.behaviours import naming as n
from lab.behaviours.naming import BASE36, HEX, LETTERS, NO_SUCH_NAME, Chance, Lookup
from lab.behaviours.recipe import LESS, MORE, Example, Recipe


def _visit(chance: Chance, domain: str, is_dead: bool, kind: int = n.A) -> Lookup:
    name = "www." * (kind == n.A and chance.random() < 0.4) + domain
    return Lookup(name, kind, NO_SUCH_NAME) if is_dead else Lookup(name, kind, address=chance.address())


def _junk(chance: Chance) -> str:
    """As spammers register them, and let them lapse."""
    return (
        f"{chance.text(chance.choice((LETTERS, BASE36)), chance.randint(5, 11))}.{chance.choice(n.SUFFIXES)}"
    )


def _crawl(chance: Chance, count: int, most_dead: float = 0.4) -> list[Lookup]:
    dead, junk = chance.spread(0.005, most_dead), chance.choice((0, 0.01, 0.05))
    return [
        _visit(chance, _junk(chance), chance.random() < min(3 * dead, 0.6))
        if chance.random() < junk
        else _visit(chance, chance.domain(), chance.random() < dead)
        for _ in range(count)
    ]


def _at_some_pace(chance: Chance, lookups: list[Lookup]) -> Array:
    return n.lookup_rows(lookups, chance.times(len(lookups), chance.spread(0.02, 200)))


def _crawler(chance: Chance) -> Array:
    return _at_some_pace(chance, _crawl(chance, chance.count(1000, 6000)))


def _old_links(chance: Chance) -> Array:
    """A link checker, or a search for a free name."""
    dead = chance.uniform(0.4, 1)
    lookups = [
        _visit(chance, chance.domain(), chance.random() < dead) for _ in range(chance.count(100, 2000))
    ]
    return _at_some_pace(chance, lookups)


def _stale_list(chance: Chance) -> Array:
    """A list is checked, in order or not. Throw-away families of one brand have lapsed together."""
    brands = [
        chance.text(BASE36, chance.randint(2, 4)) + chance.choice(("", chance.word()))
        for _ in range(chance.randint(1, 8))
    ]
    lookups = _crawl(chance, chance.count(100, 3000))
    for _ in range(chance.count(15, 300)):
        tail = chance.choice(("-", "-", "")) + chance.text(BASE36, chance.randint(2, 5))
        lookups.append(
            _visit(
                chance, f"{chance.choice(brands)}{tail}.{chance.choice(n.SUFFIXES)}", chance.random() < 0.9
            )
        )
    chance.shuffle(lookups)
    if chance.random() < 0.6:
        lookups.sort(key=lambda each: each.name.removeprefix("www."))
    return _at_some_pace(chance, lookups)


def _mail(chance: Chance) -> Array:
    """Bounces, and spam from senders that are made up."""
    lookups, forged, dead = [], chance.uniform(0, 0.8), chance.uniform(0, 0.3)
    for _ in range(chance.count(100, 2000)):
        is_forged, kind = chance.random() < forged, chance.choice((n.MX, n.MX, n.TXT, n.A))
        lookups.append(
            _visit(
                chance,
                _junk(chance) if is_forged else chance.domain(),
                is_forged or chance.random() < dead,
                kind,
            )
        )
    return _at_some_pace(chance, lookups)


def _generator(chance: Chance) -> Callable[[], str]:
    shortest = chance.randint(7, 24)
    longest, suffixes = (
        shortest + chance.choice((0, 0, 3, 8)),
        chance.sample(n.SUFFIXES, chance.randint(1, 6)),
    )
    alphabet = chance.choice((LETTERS, LETTERS, LETTERS[:25], BASE36, HEX, LETTERS + "aeiou"))
    return lambda: f"{chance.text(alphabet, chance.randint(shortest, longest))}.{chance.choice(suffixes)}"


def _search(chance: Chance, others: int = 0) -> Array:
    """Researchers have registered a few of its domains."""
    name, taken, count = _generator(chance), chance.choice((0, 0, 0.02, 0.15)), chance.count(30, 1000)
    lookups = [_visit(chance, name(), chance.random() >= taken) for _ in range(count)]
    times = chance.times(count, chance.spread(0.005, 50))
    lookups += _crawl(chance, others * count, 0.1)
    times = np.append(times, [chance.uniform(0, times[-1]) for _ in range(others * count)])
    order = np.argsort(times)
    return n.lookup_rows([lookups[at] for at in order], times[order])


def examples(held_out: bool) -> Iterator[Example]:
    normal = {"crawler": _crawler, "old links": _old_links, "stale list": _stale_list, "mail server": _mail}
    attack = {"alone": _search, "amid a crawl": lambda chance: _search(chance, chance.count(1, 12))}
    return n.examples_of(DgaDetector(), held_out, 30 if held_out else 55, normal=normal, attack=attack)


EVIDENCE = dict.fromkeys((each.name for each in FEATURES), MORE) | dict.fromkeys(
    ("dga_mail_share", "dga_kin_share"), LESS
)
RECIPE = Recipe(
    FEATURES,
    {"attack": EVIDENCE},
    examples,
    ("simulated look-ups",),
    n.CREDITS,
    feature_price=n.FEATURE_PRICE,
)
