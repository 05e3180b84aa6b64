"""What the history knows of a peer, as rows of text and as JSON."""

import sys
from collections.abc import Iterable, Mapping, Sequence

import msgspec
import numpy as np

from cloudidsd.incidents.wording import counted, size, span
from cloudidsd.storage.history.columns import Rows, Words, chosen, count
from cloudidsd.storage.history.peers import (
    Connection,
    Logins,
    Name,
    Peer,
    PeerHistory,
    Service,
    Subject,
    as_lists,
)
from cloudidsd.storage.history.tables import INBOUND
from cloudidsd.storage.incidents import Entry
from cloudidsd.units import MILLISECOND
from cloudidsd.views.text import clock_text, printable

_COUNTS = ("CONNECTIONS", "FAILED", "IN", "OUT")
SERVICE_HEADINGS = ("DIRECTION", "SERVICE", *_COUNTS, "LAST SEEN (UTC)")
PEER_HEADINGS = ("PEER", *_COUNTS, "LAST SEEN (UTC)")
CONNECTION_HEADINGS = ("BEGAN (UTC)", "FROM", "TO", "LASTED", "IN", "OUT", "STATE")
MOST_SERVICES, MOST_NAMES, MOST_LOGINS, MOST_INCIDENTS = 8, 5, 5, 5
_LINES_AT_ONCE = 1 << 16


class _Line(msgspec.Struct, gc=False):
    peer: str
    direction: str
    proto: str
    port: int
    connections: int
    failed: int
    bytes_in: int
    bytes_out: int
    first_seen: str
    last_seen: str


def write_json(pieces: Iterable[Rows], words: Words) -> None:
    encode = msgspec.json.Encoder().encode_lines
    for piece in pieces:
        for start in range(0, count(piece), _LINES_AT_ONCE):
            rows = chosen(piece, slice(start, start + _LINES_AT_ONCE))
            rows["failed"] = rows["failed"].clip(0)
            for name in ("first_seen", "last_seen"):
                rows[name] = np.datetime_as_string(rows[name].view("M8[ns]"), "us", "UTC")
            lists = as_lists(rows, words)
            sys.stdout.buffer.write(encode(map(_Line, *(lists[name] for name in _Line.__struct_fields__))))


def print_peer(
    subject: Subject,
    history: PeerHistory,
    owner: Mapping[str, str],
    standing: Mapping[str, str],
    incidents: Sequence[Entry],
) -> None:
    """One screen. `owner` and `standing` are facts by their labels."""
    from cloudidsd.views.listing import MARK_WORDS
    from cloudidsd.views.terminal import print_incidents, print_table

    is_one = not isinstance(subject, str) and subject.num_addresses == 1
    nothing = "none is stored" + "; for a host of ours, `history 0.0.0.0/0` shows its peers" * is_one
    known = {"Peer": str(subject[0] if is_one else subject), **owner}
    known |= {**(facts(history) or {"Traffic": nothing}), **standing}
    logins = sorted(history.logins, key=lambda each: (-each.succeeded, -each.failed))
    rows = [row for row in known.items() if row[1]]
    rows += [("Logins" * (not at), logins_text(each)) for at, each in enumerate(logins[:MOST_LOGINS])]
    rows += [("", f"and at {len(logins) - MOST_LOGINS:,} more services")] * (len(logins) > MOST_LOGINS)
    print_table((), rows + [("Incidents", "none")] * (not incidents))
    for headings, table in (
        (SERVICE_HEADINGS, service_rows(history.services)),
        (PEER_HEADINGS, [] if is_one else peer_rows(history.peers)),
        (CONNECTION_HEADINGS, connection_rows(history.latest)),
    ):
        if table:
            print()
            print_table(headings, table)
    if shown := incidents[:MOST_INCIDENTS]:
        print()
        print_incidents([each.incident for each in shown], tags=[[MARK_WORDS[each.mark]] for each in shown])
    if len(incidents) > MOST_INCIDENTS:
        print(f"These are its latest {MOST_INCIDENTS} incidents; `alerts list --address` lists all.")


def service_text(proto: str, port: int, service: str = "") -> str:
    return f"{proto}/{port}".removesuffix("/0") + f" {service}" * bool(service)


def facts(history: PeerHistory) -> dict[str, str]:
    if history.first_seen is None or history.last_seen is None:
        return {}
    connections, failed, bytes_in, bytes_out = _sums(history.services)
    amount = counted(connections, "connection") + f" ({failed:,} failed)" * (failed > 0)
    with_whom = f" with {history.peer_count:,} addresses" * (history.peer_count > 1)
    return {
        "First seen": f"{clock_text(history.first_seen)} UTC",
        "Last seen": f"{clock_text(history.last_seen)} UTC",
        "Traffic": f"{amount}{with_whom}; {size(bytes_in)} in, {size(bytes_out)} out",
        "Names": names_text(history.names),
    }


def names_text(names: Sequence[Name]) -> str:
    rest = len(names) - MOST_NAMES
    return printable(", ".join(each.name for each in names[:MOST_NAMES])) + f" and {rest:,} more" * (rest > 0)


def logins_text(logins: Logins) -> str:
    whose = "Its logins at our" if logins.direction == INBOUND else "Our logins at its"
    accounts = ", ".join(logins.accounts[:MOST_NAMES]) + ", ..." * (len(logins.accounts) > MOST_NAMES)
    success = f"{logins.succeeded:,} succeeded{f' as {accounts}' * bool(accounts)}"
    parts = [
        f"{success}, last at {clock_text(logins.last_success)}" if logins.succeeded else "none succeeded"
    ]
    parts += [f"{logins.failed:,} failed"] * bool(logins.failed)
    parts += [f"{counted(logins.keys_refused, 'key')} refused"] * bool(logins.keys_refused)
    return printable(f"{whose} {service_text(logins.proto, logins.port, logins.service)}: {'; '.join(parts)}")


def service_rows(services: Sequence[Service]) -> list[tuple[str, ...]]:
    """The busiest, and the rest of each direction in one row, since a scan has thousands."""
    used = sum(each.failed < each.connections or each.bytes_in + each.bytes_out > 0 for each in services)
    shown = len(services) if len(services) <= MOST_SERVICES else min(used, MOST_SERVICES)
    rows = [
        (each.direction, service_text(each.proto, each.port, each.service), *_cells([each]))
        for each in services[:shown]
    ]
    for direction in sorted({each.direction for each in services[shown:]}):
        rest = [each for each in services[shown:] if each.direction == direction]
        rows.append((direction, counted(len(rest), f"{'other ' * bool(shown)}port"), *_cells(rest)))
    return rows


def peer_rows(peers: Sequence[Peer]) -> list[tuple[str, ...]]:
    return [(each.peer, *_cells([each])) for each in peers]


def connection_rows(connections: Sequence[Connection]) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = []
    for each in connections:
        client, server = (each.peer, each.host) if each.direction == INBOUND else (each.host, each.peer)
        target = f"{printable(each.name) or server} {service_text(each.proto, each.port)}"
        amounts = span(each.milliseconds * MILLISECOND), size(each.bytes_in), size(each.bytes_out)
        rows.append((clock_text(each.first_seen), client, target, *amounts, each.state))
    return rows


def _sums(parts: Sequence[Service] | Sequence[Peer]) -> list[int]:
    names = ("connections", "failed", "bytes_in", "bytes_out")
    return [max(sum(getattr(each, name) for each in parts), 0) for name in names]


def _cells(parts: Sequence[Service] | Sequence[Peer]) -> tuple[str, ...]:
    connections, failed, bytes_in, bytes_out = _sums(parts)
    last_seen = clock_text(max(each.last_seen for each in parts))
    return f"{connections:,}", f"{failed:,}", size(bytes_in), size(bytes_out), last_seen
