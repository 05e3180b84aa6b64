"""Probers, and the harmless clients that also ask for much that is not there."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cloudidsd.detect.web.probe_counts import COUNTING, FEATURES
from cloudidsd.jit import Array
from cloudidsd.protocols import exchanges as x
from lab.behaviours.recipe import EITHER, LESS, MORE, Example, Recipe
from lab.web import requests as r
from lab.web import tools
from lab.web.requests import BROWSER, PROGRAM, ROBOT, Chance, Scenario

_DIRECTIONS = {
    MORE: "paths vain_share pace refused_share script_share hidden_share hidden_paths admin_share extensions",
    LESS: "referred_share known_share write_share robot_share asset_share slug_share depth name_length "
    "served_assets",
    EITHER: "numbered_share",
}
_ASSETS = (
    "/static/{W}.css",
    "/js/{W}.js",
    "/img/{W}.png",
    "/{W}.svg",
    "/wp-content/uploads/2024/{R}/{S}.jpg",
)
_PAGES = (
    "/blog/{S}/",
    "/{W}/{S}",
    "/{S}.html",
    "/products/{R}",
    "/news/2019/{R}/{S}",
    "/docs/{W}/{W}.html",
    "/tag/{W}/",
)


def _visit(
    chance: Chance, count: int, patterns: Any, pace: float, missing: float, status: int = 404, **more: Any
) -> Array:
    is_missing = chance.some(count, missing)
    sizes = np.where(is_missing, 153, chance.sizes(count))
    paths = chance.paths(count, *patterns)
    return r.requests(
        chance.times(count, pace), paths, np.where(is_missing, status, 200), **{"reply_bytes": sizes, **more}
    )


def browser(chance: Chance) -> Array:
    count, status = chance.count(15, 400), chance.pick(404, 404, 403, 301, 302, 502)
    patterns = (
        *_ASSETS,
        *_ASSETS,
        chance.pick(*_PAGES),
        chance.pick("/api/{W}", "/wp-admin/{W}.php", "/api/v1/{W}/{R}"),
    )
    headers = {
        "agent": BROWSER,
        "has_referrer": chance.some(count, chance.pick(0, 0.9, 1)),
        "has_cookie": chance(0.6),
    }
    icons = [
        "/favicon.ico",
        "/apple-touch-icon.png",
        "/apple-touch-icon-precomposed.png",
        "/manifest.json",
        "/sw.js",
    ]
    page = _visit(
        chance, count, patterns, chance.scale(0.3, 200), chance.pick(0.1, 0.4, 0.9, 1), status, **headers
    )
    return r.together(page, r.requests(chance.times(5, 5), icons, 404, agent=BROWSER))


def web_application(chance: Chance) -> Array:
    """Its session has ended, or its back end is down."""
    count, status = chance.count(10, 40), chance.pick(401, 403, 302, 404, 503)
    pattern = chance.pick("/api/{W}", "/api/v2/{W}/{W}", "/admin/api/{W}", "/ajax/{W}.php")
    return _visit(
        chance,
        count,
        [pattern],
        chance.scale(0.2, 50),
        1,
        status,
        agent=BROWSER,
        has_referrer="php" in pattern or chance(0.7),
        has_cookie=True,
    )


def photo_album(chance: Chance) -> Array:
    pattern = chance.pick(
        *(
            "/photos/{N}/thumb.jpg",
            "/thumbs/IMG_{N}.jpg",
            "/api/assets/{H}/thumbnail",
            "/{W}.jpg",
            "/{N}.webp",
        ),
        *(
            "/index.php/apps/photos/api/v1/preview/{N}",
            "/tiles/12/{R}/{N}.png",
            "/avatar/{H}",
            "/live/seg{N}.ts",
        ),
        *("/album/{N}/preview", "/backup/2021/DSC{N}.JPG"),
    )
    headers = {"agent": BROWSER, "has_referrer": chance(0.6), "has_cookie": chance(0.6)}
    status, missing = chance.pick(404, 404, 403, 302), chance.pick(0.2, 0.6, 1, 1)
    return _visit(
        chance, chance.count(15, 1500), [pattern], chance.scale(2, 1000), missing, status, **headers
    )


def sync_client(chance: Chance) -> Array:
    root, count = (
        chance.pick("/remote.php/dav/files/anna", "/dav", "/webdav/home", "/bucket/backup"),
        chance.count(15, 1500),
    )
    names = [
        "/{W}/{W}.docx",
        "/{W}/{S}.pdf",
        "/{W}/{W}/{W}.txt",
        "/{W}/{W}",
        "/{W}/{W}/IMG_{N}.jpg",
        "/{W}.odt",
    ]
    names += chance.pick(
        [], ["/{W}/.DS_Store", "/{W}/._{W}.txt", "/{W}/desktop.ini"], ["/{W}/.git/{W}", "/{W}/{W}.php"]
    )
    methods = chance.pick([b"PROPFIND"], [b"PROPFIND", b"MKCOL", b"HEAD"], [b"HEAD"], [b"PROPFIND", b"GET"])
    more = {
        "method": chance.random.choice(methods, count),
        "authentication": chance.pick(x.BASIC, x.BASIC, x.TOKEN),
    }
    status, missing = chance.pick(404, 404, 405, 401), chance.pick(0.2, 0.5, 1)
    return _visit(
        chance, count, [root + name for name in names], chance.scale(0.5, 500), missing, status, **more
    )


def crawler(chance: Chance) -> Array:
    is_declared = chance(0.7)
    patterns = [chance.pick(*_PAGES) for _ in range(3)]
    patterns += chance.pick([], ["/{W}.php"], ["/{W}/{W}.asp"], ["/{W}"]) if is_declared else []
    status, missing = chance.pick(404, 404, 410, 301, 403, 429), chance.pick(0.05, 0.3, 0.7, 1, 1)
    pace = chance.scale(0.05, 100)
    return _visit(
        chance,
        chance.count(15, 1500),
        patterns,
        pace,
        missing,
        status,
        agent=ROBOT if is_declared else BROWSER,
    )


def link_checker(chance: Chance) -> Array:
    patterns = [chance.pick(*_PAGES, "/{W}", "/{W}.html", "/page{N}.html", "/{W}/{W}.php") for _ in range(2)]
    has_referrer = chance(0.5)
    more = {"method": chance.pick(b"GET", b"HEAD"), "has_referrer": has_referrer}
    missing = chance.scale(0.03, 1 if has_referrer else 0.6)
    return _visit(
        chance,
        chance.count(50, 1500),
        patterns,
        chance.scale(1, 1000),
        missing,
        chance.pick(404, 301),
        **more,
    )


def package_manager(chance: Chance) -> Array:
    patterns = chance.pick(
        ["/simple/{W}/", "/simple/{W}-{W}/"],
        ["/maven2/org/{W}/{W}/1.{R}/{W}.pom", "/maven2/org/{W}/{W}/maven-metadata.xml"],
        ["/debian/dists/stable/{W}/i18n/Translation-{W}.xz", "/debian/pool/main/{W}/{W}_{R}_amd64.deb"],
        ["/v2/{W}/blobs/sha256:{H}"], ["/{H}.narinfo"], ["/ac/{H}", "/cas/{H}"],
        ["/example.org/{W}/{W}/@v/list"],
        ["/{W}.git/objects/ab/{H}"], ["/repository/npm/{W}", "/repository/npm/{W}-{W}"],
    )  # fmt: skip
    more = {"authentication": chance.pick(x.ANONYMOUS, x.ANONYMOUS, x.BASIC)}
    count = chance.count(12, 150 if "simple" in patterns[0] else 1000)
    return _visit(
        chance,
        count,
        patterns,
        chance.scale(1, 500),
        chance.pick(0.3, 1, 1),
        chance.pick(404, 404, 302),
        **more,
    )


def api_client(chance: Chance) -> Array:
    pattern = chance.pick(
        *(
            "/api/v1/items/{N}",
            "/api/users/{R}",
            "/v1/kv/config/{W}/{W}",
            "/orders/{H}",
            "/api/v2/{W}/{R}/{W}",
        ),
        *("/latest/meta-data/{W}-{W}", "/admin/api/products/{N}.json", "/{W}/_doc/{N}"),
    )
    more = {
        "authentication": chance.pick(x.ANONYMOUS, x.TOKEN),
        "method": chance.pick(b"GET", b"GET", b"POST", b"DELETE"),
    }
    more |= {"reply_bytes": 412} if chance(0.4) else {}
    missing, status = chance.pick(0, 0.1, 0.5, 1), chance.pick(404, 404, 401, 429, 500)
    return _visit(chance, chance.count(15, 1500), [pattern], chance.scale(0.2, 1000), missing, status, **more)


def look_alike_pages(chance: Chance) -> Array:
    """Short links, a single page under many names, or files of one size."""
    pattern = chance.pick("/{K}", "/s/{K}", "/page/{N}", "/item{N}.html", "/{W}/{S}", "/data/{N}.bin", "/{N}")
    count, status = chance.count(12, 1000), chance.pick(200, 200, 302)
    return _visit(
        chance,
        count,
        [pattern],
        chance.scale(0.1, 500),
        1,
        status,
        reply_bytes=4200,
        has_referrer=chance(0.3),
    )


def health_checks(chance: Chance) -> Array:
    pattern = chance.pick("/{W}/health", "/health/{W}", "/{W}/actuator/health", "/{W}/metrics", "/{W}/")
    status, missing = chance.pick(404, 401, 301, 503), chance.pick(0, 0.2, 0.5 if pattern == "/{W}/" else 1)
    return _visit(
        chance, chance.count(10, 40), [pattern], chance.scale(0.1, 100), missing, status, reply_bytes=15
    )


def office(chance: Chance) -> Array:
    return r.together(
        *(chance.pick(browser, crawler, photo_album, api_client, sync_client)(chance) for _ in range(3))
    )


def _disguised(chance: Chance, rows: Array, pace: float) -> Array:
    """At another pace and sort of site, and with other headers."""
    rows = r.at(rows.copy(), chance.times(len(rows), pace))
    answer = chance.pick(404, 404, 404, 404, 403, 301, 302, 200)
    rows["status"] = np.where(rows["status"] == 404, answer, rows["status"])
    rows["agent"] = chance.pick(*[PROGRAM, BROWSER] * 6, ROBOT)
    rows["has_referrer"], rows["has_cookie"] = chance(0.08), chance(0.1)
    return r.together(rows, browser(chance)[:30]) if chance(0.15) else rows


def _tool(name: str, command: str, words: Path) -> Scenario:
    def scenario(chance: Chance) -> Array:
        rows, count = tools.recording(command, words), chance.count(40, 1000)
        first = chance.random.integers(max(len(rows) - count, 1))
        rows = (
            rows[first : first + count] if chance(0.7) else rows[chance.random.permutation(len(rows))[:count]]
        )
        if chance(0.15):
            rows = rows.copy()
            rows["path"] = np.char.add(f"/{chance.word()}".encode(), rows["path"])
        return _disguised(chance, rows, chance.scale(0.2, 3000))

    scenario.__name__ = name
    return scenario


def hunter_of_secrets(chance: Chance) -> Array:
    names = [
        "/.env",
        "/{W}/.env",
        "/.env.{W}",
        "/.git/config",
        "/.git/HEAD",
        "/.aws/credentials",
        "/{W}.sql",
        "/{W}.zip",
    ]
    names += [
        "/config.{W}",
        "/{W}/phpinfo.php",
        "/wp-config.php.bak",
        "/backup.tar.gz",
        "/.ssh/id_rsa",
        "/server-status",
    ]
    rows = _visit(chance, chance.count(6, 200), [chance.pick(*names) for _ in range(12)], 1, 1)
    return _disguised(chance, rows, chance.scale(0.05, 200))


def hunter_of_scripts(chance: Chance) -> Array:
    names = [
        "/{W}.php",
        "/{K}.php",
        "/wp-content/plugins/{W}/{W}.php",
        "/wp-admin/{W}.php",
        "/cgi-bin/{W}.cgi",
        "/{W}{N}.php",
    ]
    names += ["/{W}/vendor/{W}/src/{W}/{W}.php", "/{K}.{W}"]
    rows = _visit(chance, chance.count(20, 500), [chance.pick(*names) for _ in range(4)], 1, 1)
    return _disguised(chance, rows, chance.scale(0.1, 500))


def made_up_names(chance: Chance) -> Array:
    word = chance.word()
    pattern = chance.pick(
        "/{W}", "/{K}", f"/{word}{{N}}", f"/{word}-{{N}}", "/{W}/", "/{W}_{N}.html", "/{W}{N}/index.html"
    )
    return _visit(chance, chance.count(60, 1500), [pattern], chance.scale(5, 3000), chance.pick(1, 0.98))


HARMLESS = (
    *(browser, web_application, photo_album, sync_client, crawler, link_checker, package_manager, api_client),
    *(look_alike_pages, health_checks, office),
)


def examples(held_out: bool) -> Iterator[Example]:
    real = [
        _tool(name, *how) for name, how in (tools.HELD_OUT_PROBERS if held_out else tools.PROBERS).items()
    ]
    yield from r.examples(COUNTING, {"normal": HARMLESS}, 100 if held_out else 250, held_out)
    attacks = [*real, hunter_of_secrets, hunter_of_scripts, made_up_names]
    yield from r.examples(COUNTING, {"probe": attacks}, 100, held_out)


RECIPE = Recipe(
    FEATURES,
    {
        "probe": {
            f"probe_{name}": direction for direction, names in _DIRECTIONS.items() for name in names.split()
        }
    },
    examples,
    feature_price=r.FEATURE_PRICE,
    sources=("ffuf, gobuster, dirb and nmap at nginx", "simulated clients"),
    credits=("the word lists of dirb, and the paths of nmap's http-enum",),
)
