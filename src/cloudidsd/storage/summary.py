"""Totals over the central log, for the digest and the report."""

from typing import Literal, NamedTuple

from cloudidsd.detect.registry import KINDS
from cloudidsd.incidents.incident import Priority
from cloudidsd.storage.database import Database, placeholders
from cloudidsd.storage.search import Search, unpacked

_PRIORITIES = list(Priority)


class Rank(NamedTuple):
    name: str
    incidents: int
    worst: Priority
    last_seen: int


def rankings(
    database: Database, search: Search, by: Literal["attacker", "target", "kind", "sensor"], limit: int
) -> list[Rank]:
    """Those behind the worst incidents first, then those behind the most. A forged flood has no attacker."""
    where, values = search.where()
    if by == "attacker":
        forgeable = [name for name, kind in KINDS.items() if kind.is_forgeable]
        where, values = f"{where} AND kind NOT IN ({placeholders(forgeable)})", [*values, *forgeable]
    rows = database.execute(
        f"""SELECT {by}, COUNT(*), MAX(priority), MAX(last_seen) FROM incidents WHERE {where}
            GROUP BY {by} ORDER BY 3 DESC, 2 DESC, 1 LIMIT ?""",
        [*values, limit],
    )
    return [
        Rank(name if isinstance(name, str) else unpacked(name), count, _PRIORITIES[rank], last_seen)
        for name, count, rank, last_seen in rows
    ]


class Totals(NamedTuple):
    by_priority: dict[Priority, int]
    still_open: int
    span: tuple[int, int] | None
    """From the first packet of any incident to the last."""


def totals(database: Database, search: Search) -> Totals:
    where, values = search.where()
    rows = database.execute(
        f"""SELECT priority, COUNT(*), SUM(1 - closed), MIN(first_seen), MAX(last_seen)
            FROM incidents WHERE {where} GROUP BY priority""",
        values,
    )
    counts = dict.fromkeys(Priority, 0) | {_PRIORITIES[row[0]]: row[1] for row in rows}
    span = (min(row[3] for row in rows), max(row[4] for row in rows)) if rows else None
    return Totals(counts, sum(row[2] for row in rows), span)


def starts_by_interval(
    database: Database, search: Search, origin: int, step: int
) -> dict[tuple[int, Priority], int]:
    """How many incidents began in each step from `origin`. Those that began earlier count in the first."""
    where, values = search.where()
    rows = database.execute(
        f"""SELECT CASE WHEN first_seen < ? THEN 0 ELSE (first_seen - ?) / ? END, priority, COUNT(*)
            FROM incidents WHERE {where} GROUP BY 1, 2""",
        [origin, origin, step, *values],
    )
    return {(interval, _PRIORITIES[rank]): count for interval, rank, count in rows}
