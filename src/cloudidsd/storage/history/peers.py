"""What the history knows of an address, a network or a name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from ipaddress import ip_network
from typing import Any, NamedTuple, TypeVar

import numpy as np

from cloudidsd.decode.addresses import Network, address_text
from cloudidsd.storage.history.columns import (
    PEER,
    Rows,
    Words,
    added_up,
    chosen,
    count,
    joined,
    only,
)
from cloudidsd.storage.history.folder import LOGINS, TOTALS
from cloudidsd.storage.history.reading import History, Question, is_before, spans_of
from cloudidsd.storage.history.tables import TEXTS
from cloudidsd.storage.layout import StateDirectory

Subject = Network | str
"""A name stands for itself and for all names under it."""

MOST_PEERS = 10
_COUNTS = ("connections", "failed", "bytes_in", "bytes_out", "first_seen", "last_seen")
_SERVICE = ("direction", "proto", "port")
_ROWS_AT_ONCE = 200_000
_Row = TypeVar("_Row")


class Service(NamedTuple):
    direction: str
    proto: str
    port: int
    service: str
    """The protocol that most of its connections were seen to speak, if any."""
    connections: int
    failed: int
    bytes_in: int
    bytes_out: int
    first_seen: int
    last_seen: int


class Peer(NamedTuple):
    peer: str
    connections: int
    failed: int
    bytes_in: int
    bytes_out: int
    first_seen: int
    last_seen: int


class Name(NamedTuple):
    name: str
    connections: int
    last_seen: int


class Logins(NamedTuple):
    direction: str
    proto: str
    port: int
    service: str
    succeeded: int
    failed: int
    keys_refused: int
    accounts: tuple[str, ...]
    """Of those that succeeded, where they could be seen."""
    last_success: int
    last_seen: int


class Connection(NamedTuple):
    first_seen: int
    milliseconds: int
    peer: str
    host: str
    direction: str
    proto: str
    port: int
    client_port: int
    service: str
    name: str
    state: str
    bytes_in: int
    bytes_out: int


@dataclass(frozen=True, slots=True)
class PeerHistory:
    peer_count: int = 0
    peers: list[Peer] = field(default_factory=list)
    """The few that have moved the most bytes."""
    services: list[Service] = field(default_factory=list)
    """The most bytes first."""
    names: list[Name] = field(default_factory=list)
    logins: list[Logins] = field(default_factory=list)
    latest: list[Connection] = field(default_factory=list)

    @property
    def networks(self) -> list[Network]:
        return [ip_network(each.peer) for each in self.peers]

    @property
    def first_seen(self) -> int | None:
        return min((each.first_seen for each in self.services), default=None)

    @property
    def last_seen(self) -> int | None:
        return max((each.last_seen for each in self.services), default=None)


def question_about(subject: Subject, since: int | None) -> Question:
    return (
        Question(domain=subject, since=since)
        if isinstance(subject, str)
        else Question(spans_of(subject), since=since)
    )


def totals(history: History, question: Question, *more_keys: str) -> Iterator[Rows]:
    """A row for each peer, direction and service, in that order. No peer is in two pieces.

    Each file is in order of peers, so only one group of each is in memory at a time.
    """
    keys, columns = (*PEER, *_SERVICE, *more_keys), ["peer", *_SERVICE, *_COUNTS, *more_keys]
    groups = sorted(history.groups(TOTALS, question, columns), key=lambda group: group.first)
    pool, fresh = list[Rows](), 0
    for group in groups:
        if fresh >= _ROWS_AT_ONCE:
            cuts = [(rows, int(np.count_nonzero(is_before(rows, group.first)))) for rows in pool]
            pool, fresh = [chosen(rows, slice(cut, None)) for rows, cut in cuts if cut < count(rows)], 0
            if whole := [chosen(rows, slice(cut)) for rows, cut in cuts if cut]:
                yield added_up(joined(whole), keys)
        if count(rows := history.rows(group, question, columns)):
            pool.append(only(rows, (*keys, *_COUNTS)))
            fresh += count(rows)
    if pool:
        yield added_up(joined(pool), keys)


def peer_history(
    state: StateDirectory, subject: Subject, since: int | None = None, connections: int = 5
) -> PeerHistory:
    """`connections` is how many of the latest single ones are wanted."""
    history, question = History(state), question_about(subject, since)
    peer_count, peers, services, names = 0, list[Rows](), list[Rows](), list[Rows]()
    for rows in totals(history, question, "service", "name"):
        by_peer = added_up(only(rows, (*PEER, *_COUNTS)), PEER)
        peer_count += count(by_peer)
        peers = [_busiest(joined([*peers, by_peer]), MOST_PEERS)]
        keys = (*_SERVICE, "service")
        services = [added_up(joined([*services, only(rows, (*keys, *_COUNTS))]), keys)]
        names = [added_up(joined([*names, chosen(only(rows, Name._fields), rows["name"] != 0)]), ["name"])]
    words, busiest = history.words, listed(Peer, peers[0], history.words) if peers else []
    if question.domain:
        spans = [span for each in busiest for span in spans_of(ip_network(each.peer))]
        logins = (
            logins_by(history, replace(question, spans=sorted(spans), domain=""), _SERVICE) if spans else {}
        )
    else:
        logins = logins_by(history, question, _SERVICE)
    return PeerHistory(
        peer_count,
        busiest,
        listed(Service, _busiest(with_main_service(services[0], _SERVICE)), words) if services else [],
        sorted(listed(Name, names[0], words), key=lambda each: -each.connections) if names else [],
        list(logins.values()),
        listed(Connection, history.latest_connections(question, connections), words),
    )


def _busiest(rows: Rows, most: int | None = None) -> Rows:
    sizes = rows["bytes_in"] + rows["bytes_out"]
    if most and len(sizes) > most:
        rows = chosen(rows, sizes >= np.partition(sizes, -most)[-most])
        sizes = rows["bytes_in"] + rows["bytes_out"]
    return chosen(
        rows, np.lexsort([-rows["connections"], rows["failed"] - rows["connections"], -sizes])[:most]
    )


def with_main_service(rows: Rows, keys: Sequence[str]) -> Rows:
    """Rows that differ only in `service`, as one that names the commonest."""
    votes = only(rows, (*keys, "service")) | {"last_seen": rows["connections"] * (rows["service"] != 0)}
    return added_up(rows, keys) | {"service": added_up(votes, keys)["service"]}


def logins_by(history: History, question: Question, keys: Sequence[str]) -> dict[tuple[Any, ...], Logins]:
    """Traffic and sshd's log tell of the same logins, so each count is the larger of the two."""
    counts = ("succeeded", "failed", "keys_refused")
    fine = tuple(dict.fromkeys((*keys, *_SERVICE, "service", "seen_in", "account")))
    pieces = [
        added_up(only(rows, (*fine, *counts, "last_seen")) | _last_success(rows), fine)
        for rows in history.all_rows(LOGINS, question)
    ]
    by_key: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for row in as_dicts(added_up(joined(pieces), fine) if pieces else {}, history.words):
        by_key.setdefault(
            tuple(row[key.removesuffix("_high")] for key in keys if key[-4:] != "_low"), []
        ).append(row)

    def most(rows: list[dict[str, Any]], name: str) -> int:
        return max(sum(row[name] for row in rows if row["seen_in"] == each) for each in ("traffic", "log"))

    return {
        key: Logins(
            **{name: rows[0][name] for name in (*_SERVICE, "service")},
            succeeded=most(rows, "succeeded"),
            failed=most(rows, "failed"),
            keys_refused=most(rows, "keys_refused"),
            **{name: max(row[name] for row in rows) for name in ("last_success", "last_seen")},
            accounts=tuple(sorted({row["account"] for row in rows} - {""})),
        )
        for key, rows in by_key.items()
    }


def _last_success(rows: Rows) -> Rows:
    return {"last_success": rows["last_seen"] * (rows["succeeded"] > 0)}


def as_lists(rows: Rows, words: Words) -> dict[str, list[Any]]:
    """With addresses and texts as strings."""
    found: dict[str, list[Any]] = {}
    for name, column in rows.items():
        if name.endswith("_high"):
            name = name.removesuffix("_high")
            found[name] = list(map(address_text, column.tolist(), rows[f"{name}_low"].tolist()))
        elif name in TEXTS:
            found[name] = list(map(words.texts.__getitem__, column.tolist()))
        elif not name.endswith("_low"):
            found[name] = column.tolist()
    return found


def as_dicts(rows: Rows, words: Words) -> list[dict[str, Any]]:
    lists = as_lists(rows, words)
    return [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]


def listed(kind: type[_Row], rows: Rows, words: Words) -> list[_Row]:
    lists = as_lists(rows, words)
    return list(map(kind, *(lists[name] for name in kind._fields))) if rows else []  # type: ignore[attr-defined]
