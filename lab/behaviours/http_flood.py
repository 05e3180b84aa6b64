"""Floods that read their replies, and the harmless surges that look like them. All are simulated."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cloudidsd.detect.web.flood_counts import COUNTING, FEATURES
from cloudidsd.jit import Array
from cloudidsd.protocols import exchanges as x
from lab.behaviours.recipe import EITHER, LESS, MORE, Example, Recipe
from lab.web import requests as r
from lab.web.requests import Chance

_DIRECTIONS = {
    MORE: "rate factor seconds client_rate repeat_share",
    LESS: "asset_share referred_share known_share write_share",
    EITHER: "top_share",
}
_CALM_SECONDS, _MOST_REQUESTS = 25, 15_000


class Surge:
    def __init__(self, chance: Chance, slowest: float = 120, fastest: float = 3000) -> None:
        self.chance, self.rate = chance, chance.scale(slowest, fastest)
        self.length = min(chance.scale(6, 40), _MOST_REQUESTS / self.rate)
        self.count = int(self.rate * self.length)

    def among(self, choices: Any) -> Array:
        return self.chance.random.choice(choices, self.count)

    def clients(self, each_a_second: float) -> Array:
        return self.among(max(round(self.rate / each_a_second), 1))

    def numbered(self, pattern: str) -> Array:
        return np.char.mod(pattern, np.arange(self.count))

    def at_a_site(self, path: Any, client: Any, **more: Any) -> Array:
        chance, usual = self.chance, min(self.rate / self.chance.scale(5, 2000), 100)
        calm = np.append(
            0,
            chance.random.uniform(0, _CALM_SECONDS + self.length, int(usual * (_CALM_SECONDS + self.length))),
        )
        visitors = r.requests(
            calm,
            chance.random.choice(["/", "/a.css", "/b.png"], len(calm)),
            client=10**6 + np.arange(len(calm)) // 3,
        )
        seconds = _CALM_SECONDS + np.sort(chance.random.uniform(0, self.length, self.count))
        return r.together(visitors, r.requests(seconds, path, client=client, **more))


def flash_crowd(chance: Chance) -> Array:
    """Each visitor loads a page and what belongs to it, and some load it again."""
    surge, each = Surge(chance), chance.count(1, 60)
    number = np.arange(surge.count)
    files = np.array(["/story", *(f"/static/{n}.js" if n % 5 else f"/api/{n}" for n in range(1, each))])
    visitors = number // (each * chance.pick(1, 1, 2))
    return surge.at_a_site(files[number % each], visitors, has_referrer=chance(0.8), has_cookie=chance(0.5))


def polling_audience(chance: Chance) -> Array:
    surge = Surge(chance)
    paths = surge.among(chance.pick(["/score"], ["/live.m3u8", "/1.ts", "/2.ts"], ["/api/feed", "/api/me"]))
    return surge.at_a_site(
        paths, surge.clients(chance.scale(0.05, 1)), has_referrer=chance(0.5), has_cookie=chance(0.5)
    )


def bulk_reader(chance: Chance) -> Array:
    """An album, a mirror, a sync client or a prober: a few clients, and each path once."""
    surge, pattern = Surge(chance), chance.pick("/photos/%d.jpg", "/dav/%d", "/api/items/%d")
    return surge.at_a_site(
        surge.numbered(pattern), surge.among(chance.pick(1, 1, 2, 5)), has_cookie=chance(0.3)
    )


def thumbnails_by_query(chance: Chance) -> Array:
    return Surge(chance, fastest=400).at_a_site("/preview", 1, has_referrer=True, has_cookie=True)


def download_in_parts(chance: Chance) -> Array:
    return Surge(chance, fastest=600).at_a_site("/disk.img", 1, status=206)


def batch_job(chance: Chance) -> Array:
    surge = Surge(chance, fastest=800)
    return surge.at_a_site(
        "/api/events", surge.among(chance.count(1, 8)), method=b"POST", authentication=x.TOKEN
    )


def _flood(surge: Surge, paths: Any, clients: Any) -> Array:
    chance = surge.chance
    method = b"POST" if surge.rate > 1000 and chance(0.3) else b"GET"
    return surge.at_a_site(paths, clients, method=method, has_referrer=chance(0.15), has_cookie=chance(0.05))


def single_source(chance: Chance) -> Array:
    surge = Surge(chance, 150)
    paths = chance.pick(
        ["/"], ["/"], ["/search"], ["/large.jpg"] if surge.rate > 800 else ["/"], chance.paths(20, "/{W}")
    )
    return _flood(surge, surge.among(paths), surge.among(chance.pick(1, 1, 1, 3)))


def botnet(chance: Chance) -> Array:
    surge = Surge(chance, 200)
    return _flood(
        surge, surge.among(chance.paths(chance.pick(1, 1, 5), "/{W}")), surge.clients(chance.scale(2, 60))
    )


def botnet_with_random_paths(chance: Chance) -> Array:
    surge = Surge(chance, 500)
    return _flood(surge, surge.numbered("/%d"), surge.clients(chance.scale(5, 25)))


SCENARIOS = {
    "normal": (flash_crowd, polling_audience, bulk_reader, thumbnails_by_query, download_in_parts, batch_job),
    "dos": (single_source, botnet, botnet_with_random_paths),
}


def examples(held_out: bool) -> Iterator[Example]:
    # Without referrers, an album that numbers its pictures in the query is a flood.
    return r.examples(COUNTING, SCENARIOS, 30 if held_out else 120, held_out, (r.in_packets, r.in_a_log))


RECIPE = Recipe(
    FEATURES,
    {
        "dos": {
            f"surge_{name}": direction for direction, names in _DIRECTIONS.items() for name in names.split()
        }
    },
    examples,
    feature_price=r.FEATURE_PRICE,
    sources=("simulated clients",),
)
