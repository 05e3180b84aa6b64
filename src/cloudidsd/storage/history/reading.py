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
from cloudidsd.storage.history.folder import CONNECTIONS, JOURNAL, TOTALS, Part, begun, coverage, parts
from cloudidsd.storage.history.parquet import PartReader
from cloudidsd.storage.history.replays import are_new
from cloudidsd.storage.history.tables import SCHEMA, Entries
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.search import packed
from cloudidsd.units import FOREVER, MILLISECOND

log = logging.getLogger(__name__)

_HALF = 64
_READ_AT_ONCE = 2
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
    """Rows that are read together, in order of peers, and whose peers are not below `first`."""

    first: int
    source: PartReader | Rows
    number: int = 0


class History:
    """It works beside the daemon and its packer, and sees each entry once."""

    def __init__(self, state: StateDirectory) -> None:
        self.words = Words()
        self._folder = state.history
        self._last_seen: dict[Part, int] = {}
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

    def groups(self, table: str, question: Question, columns: Sequence[str] | None = None) -> list[Group]:
        """Those that may hold rows for the question."""
        packed_already = set[tuple[str, bool]]()
        found = [
            group
            for part in parts(self._folder, table)
            for group in self._groups_in(part, question, columns, packed_already)
        ]
        return found + self._unpacked(table, question, packed_already)

    def _groups_in(
        self, part: Part, question: Question, columns: Sequence[str] | None, packed: set[tuple[str, bool]]
    ) -> list[Group]:
        """`packed` gains the journals that the file holds."""
        with _passing_over_damage(), suppress(FileNotFoundError):
            reader = PartReader(part, self.words)
            packed |= {(journal, part.is_forgeable) for journal in reader.journals}
            if len(groups := list(_groups_of(reader, question))) > _READ_AT_ONCE:
                return groups
            # So that the file can be closed: hundreds of open ones cost more than the reading.
            return [Group(group.first, self.rows(group, question, columns)) for group in groups]
        return []

    def _unpacked(self, table: str, question: Question, packed: set[tuple[str, bool]]) -> list[Group]:
        found = []
        for name, (entries, is_new) in self._journals.items():
            sorts = [sort for sort in (False, True) if (name, sort) not in packed]
            which = is_new & np.any([entries.belong_to(table, sort) for sort in sorts], axis=0)
            if which.any() and (which := which & self._are_about(entries.all, question)).any():
                rows = _since(entries.rows(table, which), question.since)
                found.append(Group(0, SCHEMA[table].arranged(rows)))
        return found

    def rows(self, group: Group, question: Question, columns: Sequence[str] | None = None) -> Rows:
        """Empty if none fits. They have at least these columns."""
        source, number = group.source, group.number
        if isinstance(source, dict):
            return source
        names, rows = columns or list(SCHEMA[source.part.table].columns), Rows()
        with _passing_over_damage():
            if question.domain:
                if len(hits := np.flatnonzero(self._are_about(source.read(number, ["name"]), question))):
                    rows = source.read(number, names, hits)
            elif question.spans == _ALL:
                rows = source.read(number, names)
            else:
                rows = source.read_peers(number, question.spans, names)
        if count(rows := rows and _since(rows, question.since)) and source.part.table == TOTALS:
            self._last_seen[source.part] = max(
                self._last_seen.get(source.part, 0), int(rows["last_seen"].max())
            )
        return rows

    def all_rows(self, table: str, question: Question) -> Iterator[Rows]:
        return filter(count, (self.rows(group, question) for group in self.groups(table, question)))

    def latest_connections(self, question: Question, most: int) -> Rows:
        """Newest first. The question's totals must have been read, since they tell which files to open."""
        if not most:
            return {}
        waiting = [(begun(name), f"{begun(name)}+", FOREVER) for name in self._journals]
        leads = {False: waiting, True: waiting.copy()}
        for part, span in coverage(self._folder, TOTALS):
            if part in self._last_seen:
                leads[part.is_forgeable].append((*span, self._last_seen[part]))
        candidates = []
        for part, (start, stop) in coverage(self._folder, CONNECTIONS):
            if ends := [last for a, b, last in leads[part.is_forgeable] if a < stop and start < b]:
                candidates.append((max(ends), part))
        found, packed_already = Rows(), set[tuple[str, bool]]()
        for latest, part in sorted(candidates, reverse=True):
            if count(found) == most and found["first_seen"][-1] > latest:
                break
            for group in self._groups_in(part, question, None, packed_already):
                found = _newest([found, self.rows(group, question)], most)
        unpacked = self._unpacked(CONNECTIONS, question, packed_already)
        return _newest([found, *(self.rows(group, question) for group in unpacked)], most)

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
        is_too_old = question.since and has_end and reader.last_seen(number) < question.since
        if not is_too_old and (not question.domain or reader.has_names(number)):
            yield Group(reader.first_peer(number), reader, number)


def _newest(pieces: Sequence[Rows], most: int) -> Rows:
    if not (pieces := [piece for piece in pieces if count(piece)]):
        return {}
    rows = joined(pieces)
    return chosen(rows, np.argsort(-rows["first_seen"])[:most])


@contextmanager
def _passing_over_damage() -> Iterator[None]:
    try:
        yield
    except CorruptError as error:
        log.warning("%s; the answer lacks what it held", error)
