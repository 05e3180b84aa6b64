"""The rows that a question is about, from the tables and from the journals that are not yet packed."""

import logging
import resource
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cloudidsd.decode.addresses import EVERYWHERE, Network
from cloudidsd.storage.database import CorruptError
from cloudidsd.storage.history.columns import Column, Rows, Words, chosen, count, joined
from cloudidsd.storage.history.folder import CONNECTIONS, JOURNAL, parts
from cloudidsd.storage.history.parquet import PartReader
from cloudidsd.storage.history.replays import are_new
from cloudidsd.storage.history.tables import SCHEMA, Entries
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.search import packed
from cloudidsd.units import MILLISECOND

log = logging.getLogger(__name__)

_HALF = 64
_ALL = ((0, 1 << 128),)
Span = tuple[int, int]
"""Addresses as numbers: the first, and the one after the last."""


def spans_of(network: Network) -> list[Span]:
    first, last = (int.from_bytes(packed(network[end])) for end in (0, -1))
    if network.version == 4:
        return [(first, last + 1)]
    ((ipv4_first, ipv4_end),) = spans_of(EVERYWHERE[0])  # it lies inside the IPv6 space, and is no part of it
    return [
        (a, b) for a, b in ((first, min(last + 1, ipv4_first)), (max(first, ipv4_end), last + 1)) if a < b
    ]


def is_before(rows: Rows, address: int) -> Column:
    high, low = rows["peer_high"], rows["peer_low"]
    top, bottom = divmod(address, 1 << _HALF)
    found: Column = (high < top) | (high == top) & (low < bottom)
    return found


def is_under(name: str, domain: str) -> bool:
    return name == domain or name.endswith(f".{domain}")


@dataclass(frozen=True, slots=True)
class Question:
    spans: Sequence[Span] = _ALL
    domain: str = ""
    """The peer went by this name, or by one under it."""
    since: int | None = None


class Group(NamedTuple):
    """Rows that are read together, and whose peers are not below `first`."""

    first: int
    source: PartReader | Rows
    number: int = 0


class History:
    """It works beside the daemon and its packer, and sees each entry once."""

    def __init__(self, state: StateDirectory) -> None:
        self.words = Words()
        self._folder = state.history
        self._under: dict[str, Column] = {}
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):  # a table's files are all open at once
            resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        # Before the tables: a journal that goes meanwhile has got into them.
        self._journals: dict[str, tuple[Entries, Column]] = {}
        for part in parts(self._folder, JOURNAL):
            with suppress(FileNotFoundError):
                entries = Entries(part.path, self.words)
                self._journals[part.name] = entries, are_new(entries, self._folder)

    def groups(self, table: str, question: Question) -> list[Group]:
        """Those that may hold rows for the question."""
        found, packed_already = list[Group](), set[tuple[str, bool]]()
        for part in parts(self._folder, table):
            with _passing_over_damage(), suppress(FileNotFoundError):
                reader = PartReader(part, self.words)
                found += _groups_of(reader, question)
                packed_already |= {(journal, part.is_forgeable) for journal in reader.journals}
        for name, (entries, is_new) in self._journals.items():
            sorts = [sort for sort in (False, True) if (name, sort) not in packed_already]
            which = is_new & np.any([entries.belong_to(table, sort) for sort in sorts], axis=0)
            if which.any() and (which := which & self._are_about(entries.all, question)).any():
                found.append(Group(0, entries.rows(table, which)))
        return found

    def rows(self, group: Group, question: Question, columns: Sequence[str] | None = None) -> Rows:
        """Empty if none fits. They have at least these columns."""
        source, number = group.source, group.number
        if isinstance(source, dict):
            return _since(source, question.since)
        names, rows = columns or list(SCHEMA[source.part.table].columns), Rows()
        with _passing_over_damage():
            if question.domain:
                if len(hits := np.flatnonzero(self._are_about(source.read(number, ["name"]), question))):
                    rows = source.read(number, names, hits)
            elif question.spans == _ALL:
                rows = source.read(number, names)
            else:
                rows = source.read_peers(number, question.spans, names)
        return rows and _since(rows, question.since)

    def all_rows(self, table: str, question: Question) -> Iterator[Rows]:
        return filter(count, (self.rows(group, question) for group in self.groups(table, question)))

    def latest_connections(self, question: Question, most: int, times: Sequence[tuple[int, int]]) -> Rows:
        """Newest first. Only those are looked for that began within one of these spans of time."""
        if not (most and times):
            return {}
        firsts, lasts = np.array(times).T
        groups = []
        for group in self.groups(CONNECTIONS, question):
            with _passing_over_damage():
                earliest, latest = _beginnings(group)
                if ((firsts <= latest) & (earliest <= lasts)).any():
                    groups.append((latest, group))
        found = Rows()
        for latest, group in sorted(groups, key=lambda each: -each[0]):
            if count(found) == most and found["first_seen"][-1] >= latest:
                break
            if count(rows := self.rows(group, question)):
                found = joined([found, rows] if found else [rows])
                found = chosen(found, np.argsort(-found["first_seen"])[:most])
        return found

    def _are_about(self, rows: Rows, question: Question) -> Column:
        if not (domain := question.domain):
            fits = np.zeros(count(rows), bool)
            for first, end in question.spans:
                fits |= is_before(rows, end) & ~is_before(rows, first)
            return fits
        known = self._under.get(domain, np.zeros(0, bool))
        if news := self.words.texts[len(known) :]:
            known = self._under[domain] = np.append(known, [is_under(name, domain) for name in news])
        return known[rows["name"]]


def _since(rows: Rows, since: int | None) -> Rows:
    if not since:
        return rows
    if "last_seen" in rows:
        return chosen(rows, rows["last_seen"] >= since)
    return chosen(rows, rows["first_seen"] + rows["milliseconds"] * MILLISECOND >= since)


def _groups_of(reader: PartReader, question: Question) -> Iterator[Group]:
    has_end, numbers = "last_seen" in SCHEMA[reader.part.table].columns, set(reader.groups)
    if question.spans != _ALL:
        numbers = {number for span in question.spans for number in reader.groups_with(*span)}
    for number in sorted(numbers):
        is_too_old = question.since and has_end and reader.times(number, "last_seen")[1] < question.since
        if not is_too_old and (not question.domain or reader.has_names(number)):
            yield Group(reader.first_peer(number), reader, number)


def _beginnings(group: Group) -> tuple[int, int]:
    if isinstance(group.source, dict):
        return times_of(group.source)
    return group.source.times(group.number, "first_seen")


def times_of(rows: Rows) -> tuple[int, int]:
    """In which their connections began. The tables round down to microseconds, and the journals do not."""
    return int(rows["first_seen"].min()) - MILLISECOND, int(
        rows.get("last_seen", rows["first_seen"]).max()
    ) + MILLISECOND


@contextmanager
def _passing_over_damage() -> Iterator[None]:
    try:
        yield
    except CorruptError as error:
        log.warning("%s; the answer lacks what it held", error)
