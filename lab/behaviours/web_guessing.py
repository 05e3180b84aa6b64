"""Guessers at forms and Basic authentication, and the harmless clients that also try again and again."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cloudidsd.detect.web.guess_counts import COUNTING, FEATURES
from cloudidsd.jit import Array
from cloudidsd.protocols import exchanges as x
from lab.behaviours.recipe import EITHER, LESS, MORE, Example, Recipe
from lab.web import requests as r
from lab.web import tools
from lab.web.requests import Chance, Scenario

_DIRECTIONS = {
    MORE: "tries pace passwords accounts passwords_per_account refused_share alike_share same_path_share "
    "same_agent_share field_share login_share session_share",
    LESS: "other_paths admitted",
    EITHER: "basic_share post_share",
}
_LOGINS = ("/login", "/wp-login.php", "/users/sign_in", "/api/v1/login", "/xmlrpc.php")
_FORM = {"method": b"POST", "authentication": x.PASSWORD_FIELD}


def _distinct(count: int) -> Array:
    return np.arange(1, count + 1)


def _steady(chance: Chance, count: int, gap: float) -> Array:
    return np.cumsum(gap * chance.random.uniform(0.8, 1.2, count))


def _pages(chance: Chance, seconds: Array, each: int) -> Array:
    return r.requests(np.repeat(seconds, each) + 0.05, chance.paths(len(seconds) * each, "/{W}"))


def stale_poller(chance: Chance) -> Array:
    """It may ask twice or three times in each round, and its password may have worked before."""
    rounds, each, is_known = chance.count(12, 300), chance.pick(1, 1, 2, 3), chance(0.4)
    seconds = np.repeat(_steady(chance, rounds, each * chance.scale(0.02 if is_known else 1, 120)), each)
    status = np.where(np.arange(len(seconds)) < is_known * chance.count(3, 100), 200, 401)
    who = {"authentication": x.BASIC, "credential": 1, "account_digest": 1}
    return r.requests(seconds, chance.pick("/metrics", "/", "/repo.git/info/refs", "/dav/"), status, **who)


def stale_sync_client(chance: Chance) -> Array:
    count = chance.count(12, 500)
    paths = chance.random.choice(chance.paths(chance.count(4, 200), "/dav/{W}"), count)
    who = {
        "authentication": x.BASIC,
        "credential": 1,
        "account_digest": 1,
        "method": chance.pick(b"GET", b"PROPFIND"),
    }
    return r.requests(chance.times(count, chance.scale(0.1, 200)), paths, 401, **who)


def refused_writer(chance: Chance) -> Array:
    """A log shipper, a webhook or an API's client, whose password, token or signature is refused."""
    count, way = chance.count(12, 1000), chance.pick(x.BASIC, x.TOKEN, x.TOKEN, x.ANONYMOUS)
    is_signed = way == x.TOKEN and chance(0.5)
    who = {"authentication": way, "credential": _distinct(count) if is_signed else int(way != x.ANONYMOUS)}
    who |= {
        "account_digest": int(way == x.BASIC),
        "method": chance.pick(b"POST", b"GET") if is_signed else b"POST",
    }
    path = chance.pick("/_bulk", "/api/v1/write", "/graphql", "/hooks/{W}", "/wp-admin/admin-ajax.php")
    return r.requests(
        chance.times(count, chance.scale(0.05, 300)), chance.paths(1, path), chance.pick(401, 403), **who
    )


def token_client(chance: Chance) -> Array:
    """It fetches a token for each call, keeps a session alive, or polls until somebody has approved it."""
    count, status = chance.count(12, 1000), chance.pick(200, 200, 200, 204, 400, 401)
    seconds = _steady(chance, count, chance.scale(0.005 if status < 300 else 1, 60))
    path = chance.pick("/oauth/token", "/api/session", "/broadcasting/auth", "/session")
    who: dict[str, Any] = chance.pick({}, {"authentication": x.BASIC, "credential": 1, "account_digest": 1})
    calls = _pages(chance, seconds, chance.pick(0, 0, 1, 3))
    return r.together(r.requests(seconds, path, status, method=b"POST", reply_bytes=900, **who), calls)


def login_monitor(chance: Chance) -> Array:
    count, pages = chance.count(12, 300), chance.pick(0, 0, 2, 3, 10)
    seconds = _steady(chance, count, chance.scale(0.1 if pages else 5, 120))
    who = {**_FORM, "credential": 1, "account_digest": 1}
    logins = r.requests(
        seconds, chance.pick(*_LOGINS), chance.pick(200, 302, 302, 200 if pages else 401), **who
    )
    return r.together(logins, _pages(chance, seconds, pages))


def remote_publisher(chance: Chance) -> Array:
    count = chance.count(12, 300)
    return r.requests(
        chance.times(count, chance.scale(0.02, 3)),
        "/xmlrpc.php",
        method=b"POST",
        reply_bytes=chance.sizes(count),
    )


def forgetful_person(chance: Chance) -> Array:
    count = chance.count(10, 15)
    seconds, way = (
        _steady(chance, count, chance.scale(3, 30)),
        chance.pick(_FORM, {"authentication": x.BASIC}),
    )
    who = {
        "credential": _distinct(count),
        "account_digest": chance.random.integers(1, chance.pick(2, 3), count),
        **way,
    }
    status = chance.pick(200, 302, 401) if way is _FORM else 401
    return r.together(
        r.requests(seconds, chance.pick(*_LOGINS), status, **who),
        _pages(chance, seconds, chance.pick(0, 0, 2)),
    )


def office(chance: Chance) -> Array:
    """Many people behind one address or proxy, a few of whom mistype."""
    count = chance.count(12, 500)
    seconds, agents = chance.times(count, chance.scale(0.02, 20)), chance.paths(chance.pick(1, 3, 10), "{W}")
    status = np.where(chance.some(count, 0.1), *chance.pick((200, 302), (401, 200), (302, 302)))
    who = {
        **_FORM,
        "credential": _distinct(count),
        "account_digest": chance.random.integers(1, 2 * count, count),
    }
    logins = r.requests(
        seconds, chance.pick(*_LOGINS), status, agent=chance.random.choice(agents, count), **who
    )
    return r.together(logins, _pages(chance, seconds, chance.count(2, 20)))


def import_of_accounts(chance: Chance) -> Array:
    count = chance.count(12, 1000)
    who = {**_FORM, "credential": _distinct(count), "account_digest": _distinct(count)}
    return r.requests(chance.times(count, chance.scale(0.5, 300)), "/api/users", 201, reply_bytes=210, **who)


def _tool(name: str, command: str, words: Path) -> Scenario:
    """Its requests at another pace, path and sort of site. Its passwords, which no log shows, differ."""

    def scenario(chance: Chance) -> Array:
        rows = np.tile(tools.recording(command, words), 4)[: chance.count(40, 450)]
        is_form = rows["method"] == b"POST"
        is_try = is_form | (rows["authentication"] != x.ANONYMOUS)
        rows["authentication"][is_form] = x.PASSWORD_FIELD
        rows["credential"] = _distinct(len(rows)) * is_try
        accounts = chance.pick(1, 1, 1, 5, len(rows))
        rows["account_digest"] = (1 + np.cumsum(is_try) % accounts) * is_try
        is_basic = (rows["authentication"] == x.BASIC).any()
        status = 401 if is_basic else chance.pick(200, 200, 302, 401, 403)
        others = ["/", "/index.php"] if not is_form.any() or chance(0.1) else []
        rows["path"] = chance.pick(*_LOGINS, *others * 3, *["/api/session"] * (status > 400))
        rows["status"][is_try] = status
        if chance(0.15):  # a rate limit
            rows["status"][chance.count(8, 30) :] = 429
        if chance(0.1):
            rows["agent"] = chance.paths(len(rows), "{W}")
        rows = r.at(
            rows,
            _steady(chance, len(rows), chance.scale(0.001, 0.5) if chance(0.75) else chance.scale(0.5, 10)),
        )
        followed = r.requests((rows["time"][is_try] - r.START) / 1e9, "/error")
        return (
            r.together(rows, followed[: len(followed) * (status == 302 and chance(0.5))])
            if status == 302
            else rows
        )

    scenario.__name__ = name
    return scenario


HARMLESS = (
    *(stale_poller, stale_sync_client, refused_writer, token_client, login_monitor, remote_publisher),
    *(forgetful_person, office, import_of_accounts),
)


def examples(held_out: bool) -> Iterator[Example]:
    real = [
        _tool(name, *how) for name, how in (tools.HELD_OUT_GUESSERS if held_out else tools.GUESSERS).items()
    ]
    yield from r.examples(COUNTING, {"normal": HARMLESS, "r2l": real}, 100 if held_out else 300, held_out)


RECIPE = Recipe(
    FEATURES,
    {
        "r2l": {
            f"guess_{name}": direction for direction, names in _DIRECTIONS.items() for name in names.split()
        }
    },
    examples,
    feature_price=r.FEATURE_PRICE,
    sources=("hydra at nginx", "simulated clients"),
)
