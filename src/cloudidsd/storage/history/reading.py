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
from cloudidsd.storage.history.journal import read_journal
from cloudidsd.storage.history.parquet import PartReader
from cloudidsd.storage.history.replays import are_new
from cloudidsd.storage.history.tables import SCHEMA, Entries
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.search import packed

log = logging.getLogger(__name__)

_HALF = 64
_END = 1 << 128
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
    spans: Sequence[Span] = ((0, _END),)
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
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        # Before the tables: a journal that goes meanwhile has got into them.
        self._journals: dict[str, tuple[Entries, Column]] = {}
        for part in parts(self._folder, JOURNAL):
            with suppress(FileNotFoundError), part.path.open("rb") as file:
                entries = Entries(*read_journal(file), self.words)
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
            if question.domain:
                which &= self._are_under(entries.texts, question.domain)
            elif which.any():
                which &= _are_in(entries.peers, question.spans)
            if which.any():
                found.append(Group(0, entries.rows(table, which)))
        return found

    def rows(self, group: Group, question: Question, columns: Sequence[str] | None = None) -> Rows:
        """Empty if none fits. They have at least these columns."""
        source, number = group.source, group.number
        if isinstance(source, dict):
            return chosen(source, self._fit(source, question))
        with _passing_over_damage():
            first = source.read(number, ["name" if question.domain else "peer"])
            if self._fit(first, question).any():
                rest = [
                    name for name in columns or SCHEMA[source.part.table].columns if not _has(first, name)
                ]
                rows = source.read(number, rest) | first
                return chosen(rows, self._fit(rows, question))
        return {}

    def all_rows(self, table: str, question: Question) -> Iterator[Rows]:
        return filter(count, (self.rows(group, question) for group in self.groups(table, question)))

    def latest_connections(self, question: Question, most: int) -> Rows:
        """Newest first."""
        groups = [(_latest(group), group) for group in self.groups(CONNECTIONS, question)] if most else []
        found = Rows()
        for latest, group in sorted(groups, key=lambda each: -each[0]):
            if count(found) == most and found["first_seen"][-1] >= latest:
                break
            if count(rows := self.rows(group, question)):
                found = joined([found, rows] if found else [rows])
                found = chosen(found, np.argsort(-found["first_seen"])[:most])
        return found

    def _fit(self, rows: Rows, question: Question) -> Column:
        if question.domain:
            fits = self._are_under(rows["name"], question.domain)
        else:
            fits = _are_in(rows, question.spans)
        if question.since and "first_seen" in rows:
            last = (
                rows["last_seen"]
                if "last_seen" in rows
                else rows["first_seen"] + rows["milliseconds"] * 10**6
            )
            fits &= last >= question.since
        return fits

    def _are_under(self, names: Column, domain: str) -> Column:
        known = self._under.get(domain, np.zeros(0, bool))
        if news := self.words.texts[len(known) :]:
            known = self._under[domain] = np.append(known, [is_under(name, domain) for name in news])
        return known[names]


def _has(rows: Rows, column: str) -> bool:
    return column in rows or f"{column}_high" in rows


def _are_in(rows: Rows, spans: Sequence[Span]) -> Column:
    fits = np.zeros(count(rows), bool)
    for first, end in spans:
        fits |= is_before(rows, end) & ~is_before(rows, first)
    return fits


def _groups_of(reader: PartReader, question: Question) -> Iterator[Group]:
    has_end = "last_seen" in SCHEMA[reader.part.table].columns
    for number in reader.groups:
        first, last = reader.peer_bounds(number)
        if not any(first < end and start <= last for start, end in question.spans):
            continue
        is_too_old = question.since and has_end and reader.latest(number, "last_seen") < question.since
        if not is_too_old and (not question.domain or reader.has_names(number)):
            yield Group(first, reader, number)


def _latest(group: Group) -> int:
    if isinstance(group.source, dict):
        return int(group.source["first_seen"].max())
    return group.source.latest(group.number, "first_seen")


@contextmanager
def _passing_over_damage() -> Iterator[None]:
    try:
        yield
    except CorruptError as error:
        log.warning("%s; the answer lacks what it held", error)
