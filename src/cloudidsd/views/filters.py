"""What an operator types to choose incidents."""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_network

from cloudidsd.decode.addresses import Network
from cloudidsd.detect.registry import CATEGORIES, KINDS
from cloudidsd.errors import InputError
from cloudidsd.incidents.incident import Priority
from cloudidsd.storage.search import Mark, Search, unmapped
from cloudidsd.units import DAY, SECOND
from cloudidsd.views.text import moment, printable

_UNIT_SECONDS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("m", "min", "minute"), 60),
    **dict.fromkeys(("h", "hr", "hour"), 3600),
    **dict.fromkeys(("d", "day"), 86_400),
    **dict.fromkeys(("w", "week"), 7 * 86_400),
}
_AMOUNT = rf"(\d{{1,9}}(?:\.\d+)?) *({'|'.join(sorted(_UNIT_SECONDS, key=len, reverse=True))})s? *"
_WITH_PORT = re.compile(r"(\[.+]|[^:]+):\d{1,5}")
_ADDRESS_LIKE = re.compile(r"[\d./]+|\[?[\da-f]*:[\da-f:.]*]?(/\d*)?")
_NAME = re.compile(r"[\w.-]{1,253}")
_LATEST = (1 << 63) - 1


def duration(text: str) -> int | None:
    """Nanoseconds in "90s", "1h30m" or "2 days"; None for anything else."""
    words = text.strip().lower()
    if words.endswith("ms") or not re.fullmatch(f"(?:{_AMOUNT})+", words):
        return None
    return int(
        sum(float(number) * _UNIT_SECONDS[unit] for number, unit in re.findall(_AMOUNT, words)) * SECOND
    )


def parse_time(text: str) -> int:
    """An age such as 12h, today, yesterday, or an ISO date and time, in UTC unless it says otherwise."""
    return max(0, min(_any_time(text), _LATEST))  # no incident lies outside, and databases count no further


def _any_time(text: str) -> int:
    now, words = time.time_ns(), text.strip().lower()
    named = {"now": now, "today": now - now % DAY, "yesterday": now - now % DAY - DAY}
    if words in named:
        return named[words]
    if (age := duration(words.removeprefix("-").removesuffix("ago"))) is not None:
        return now - age
    try:
        given = datetime.fromisoformat(words.removesuffix("utc").strip().upper())
    except ValueError:
        raise InputError(
            f"{text!r} is not a time; write an age (30m, 12h, 7d), today, yesterday, or 2025-01-31T22:00"
        ) from None
    elapsed = given.replace(tzinfo=given.tzinfo or UTC) - moment(0)
    return elapsed // timedelta(microseconds=1) * 1000


def parse_network(text: str | None) -> Network | None:
    if text is None:
        return None
    try:
        return unmapped(ip_network(text.strip().removeprefix("[").removesuffix("]"), strict=False))
    except ValueError:
        raise InputError(f"{text!r} is not an address or a range such as 203.0.113.0/24") from None


def parse_peer(text: str) -> Network | str:
    """An address, a range or a name, also as alerts and reports write them: with a port, or defanged."""
    word = text.strip().lower().replace("[.]", ".")
    if with_port := _WITH_PORT.fullmatch(word):
        word = with_port[1]
    if not _ADDRESS_LIKE.fullmatch(word):
        with suppress(UnicodeError):
            if _NAME.fullmatch(name := word.removeprefix("*.").strip(".").encode("idna").decode()):
                return name
        raise InputError(f"{text!r} is not an address, a range such as 203.0.113.0/24, or a name")
    network = parse_network(word)
    assert network
    return network


def parse_kinds(given: Iterable[str]) -> tuple[str, ...]:
    """Kinds, or categories that stand for their kinds."""
    kinds: list[str] = []
    for word in ",".join(given).lower().replace("-", "_").replace(",", " ").split():
        if not (matching := [name for name, kind in KINDS.items() if word in (name, kind.category)]):
            raise InputError(
                f"no kind {word!r}; choose from {', '.join(dict.fromkeys([*KINDS, *CATEGORIES]))}"
            )
        kinds += matching
    return tuple(dict.fromkeys(kinds))


def parse_priority(text: str) -> Priority:
    try:
        return Priority(text.strip().lower())
    except ValueError:
        raise InputError(f"no priority {text!r}; choose from {', '.join(Priority)}") from None


def parse_mark(text: str) -> Mark:
    try:
        return Mark[text.strip().upper()]
    except KeyError:
        raise InputError(
            f"no mark {text!r}; choose true (a real attack), false (a false alarm) or none"
        ) from None


def parse_search(
    *,
    since: str | None = None,
    until: str | None = None,
    address: str | None = None,
    attacker: str | None = None,
    target: str | None = None,
    kinds: Iterable[str] | None = None,
    priority: str | None = None,
    sensors: Iterable[str] | None = None,
    only_open: bool = False,
    mark: str | None = None,
) -> Search:
    start, end = (None if text is None else parse_time(text) for text in (since, until))
    if since and until and _any_time(since) >= _any_time(until):
        raise InputError(f"--since {since!r} is not before --until {until!r}")
    return Search(
        since=start,
        until=end,
        address=parse_network(address),
        attacker=parse_network(attacker),
        target=parse_network(target),
        kinds=parse_kinds(kinds or ()),
        priority=None if priority is None else parse_priority(priority),
        sensors=tuple(map(printable, sensors or ())),
        only_open=only_open,
        mark=None if mark is None else parse_mark(mark),
    )
