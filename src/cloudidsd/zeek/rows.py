"""Each log's rows as connection records or exchanges."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cloudidsd.connections.records import RECORD
from cloudidsd.connections.reports import STATES
from cloudidsd.decode.packets import ICMP, ICMPV6, TCP, UDP
from cloudidsd.jit import Array
from cloudidsd.protocols import exchanges as x
from cloudidsd.tables import new_seed
from cloudidsd.zeek.columns import addresses, by_value, copy_text, digests, mask, numbers

CLAIM = np.dtype([("id", "i8"), ("name", "S255"), ("alpn", "S15")], align=True)
"""What a client has said about the server of a connection."""

_ID_SEED, _SECRET = 0x2545F4914F6CDD1D, new_seed()
_PROTOCOLS = {"tcp": TCP, "udp": UDP, "icmp": ICMP}
_SERVICES = {name: number for number, name in enumerate(x.SERVICES) if name} | {"quic": x.TLS}
_SF, _S0, _OTH = map(STATES.index, ("SF", "S0", "OTH"))
_UNANSWERED = [STATES.index(name) for name in ("S0", "REJ", "SH", "SHR", "RSTOS0", "RSTRH")]
_OPENED, _HALF_OPEN, _PROVEN, _SERVER_FIRST, _KNOWN, _ACCEPTED = (1 << n for n in range(6))
_NETBIOS_PORT, _ECHO_REQUESTS = 137, (8, 128)
_QUERY_FRAME, _ANSWER_FRAME = 18, 12  # bytes of a DNS message around a name, and around a record's data
_PASSWORD_FIELD = r"(?i)(^|&)[^=&]*(pass|pwd)[^=&]*="


def records_of(conn: pa.Table) -> Array:
    rows = np.zeros(len(conn), RECORD)
    _fill_connection(conn, rows)
    stated = numbers(conn["ip_proto"]) & 0xFF
    protocol = np.where(stated, stated, by_value(conn["proto"], lambda name: _PROTOCOLS.get(name, 0)))
    rows["protocol"] = np.where((protocol == ICMP) & (rows["dst_high"] != 0), ICMPV6, protocol)
    rows["dst_port"][(protocol != TCP) & (protocol != UDP) & np.isin(rows["src_port"], _ECHO_REQUESTS)] = 0
    for end, side in (("src", "orig"), ("dst", "resp")):
        # Zeek counts sequence numbers, and a stray reset can make gigabytes of them.
        on_wire = numbers(conn[f"{side}_ip_bytes"], 1 << 56) + numbers(conn["missed_bytes"])
        rows[f"{end}_bytes"] = np.minimum(numbers(conn[f"{side}_bytes"]), on_wire)
        rows[f"{end}_packets"] = numbers(conn[f"{side}_pkts"])
    state = rows["state"] = by_value(
        conn["conn_state"], lambda name: STATES.index(name) if name in STATES else _OTH
    )
    story, is_tcp = by_value(conn["history"], _read_history), protocol == TCP
    is_unheard = (state == _OTH) & (rows["dst_packets"] == 0) & (rows["dst_bytes"] == 0)
    # With offloaded checksums Zeek drops all that its own host sends, and only the server shows a session.
    is_served = is_tcp & (rows["dst_bytes"] > 0) & (story & _ACCEPTED != 0)
    rows["failed"] = ~is_served & (
        np.isin(state, _UNANSWERED) | is_unheard | is_tcp & (story & _HALF_OPEN != 0)
    )
    rows["proven"] = is_tcp & (story & _PROVEN != 0)
    rows["midstream"] = is_tcp & np.where(story & _KNOWN, story & _OPENED == 0, state == _OTH)
    rows["reply_only"] = (rows["src_packets"] == 0) & (rows["dst_packets"] > 0) & ~is_served
    rows["server_first"] = is_tcp & (story & _SERVER_FIRST != 0)
    rows["turns"] = is_tcp * ((rows["src_bytes"] > 0).astype(int) + (rows["dst_bytes"] > 0))
    rows["service"] = by_value(conn["service"], _service)
    rows["is_final"] = True
    return rows


def _read_history(history: str) -> int:
    """Capitals are the originator's: S is its SYN, h the SYN-ACK, A an ACK and D data."""
    is_completed = bool(re.search("[AD]", history))
    facts = {
        _KNOWN: bool(history),
        _OPENED: "S" in history or "h" in history,
        _ACCEPTED: "h" in history,
        _HALF_OPEN: "S" in history and not is_completed,
        _PROVEN: bool(re.search("S.*h.*[AD]", history)) and bool(re.search("[adf]", history)),
        _SERVER_FIRST: bool(re.match("[^D]*d", history)),
    }
    return sum(bit for bit, holds in facts.items() if holds)


def _service(names: str) -> int:
    return next((_SERVICES[name] for name in names.lower().split(",") if name in _SERVICES), x.UNRECOGNISED)


def _fill_connection(table: pa.Table, rows: Array) -> None:
    rows["id"], rows["origin"] = digests(table["uid"], _ID_SEED), x.ZEEK_LOG
    start, end = table["ts"].to_numpy(), table["time"].to_numpy()
    rows["start"], rows["duration"] = start, end - start
    rows["time"] = rows["last"] = rows["clock"] = end
    for name, side in (("src", "orig"), ("dst", "resp")):
        rows[f"{name}_high"], rows[f"{name}_low"] = addresses(table[f"id.{side}_h"]).T
        rows[f"{name}_port"] = table[f"id.{side}_p"].to_numpy()


def with_news(name: str, table: pa.Table) -> pa.Table:
    """The rows that make an exchange."""
    if name == "dns":
        return table.filter(
            pc.and_(table["query"].is_valid(), pc.not_equal(table["id.resp_p"], _NETBIOS_PORT))
        )
    return table.filter(table["method" if name == "http" else "auth_success"].is_valid())


def fill_exchanges(name: str, table: pa.Table, rows: Array) -> None:
    _fill_connection(table, rows)
    rows["asked_at"], rows["protocol"], rows["state"], rows["src_packets"] = rows["start"], TCP, _SF, 1
    {"dns": _fill_lookups, "http": _fill_requests, "ssh": _fill_logins}[name](table, rows)


def _fill_lookups(dns: pa.Table, rows: Array) -> None:
    rows["kind"], rows["service"] = x.LOOKUP, x.DNS
    rows["protocol"] = by_value(dns["proto"], lambda name: _PROTOCOLS.get(name, UDP))
    rows["query_type"], rows["status"] = numbers(dns["qtype"]), numbers(dns["rcode"], x.NO_REPLY)
    copy_text(dns["query"], rows["name"], is_name=True)
    answers = pc.split_pattern(dns["answers"].combine_chunks(), ",")
    answer, owner = answers.flatten(), pc.list_parent_indices(answers).to_numpy()
    found = addresses(answer, is_required=False)
    is_address = found.any(axis=1)
    sizes = np.where(is_address, np.where(found[:, 0], 16, 4), numbers(pc.binary_length(answer)))
    count, size = (
        np.bincount(owner, minlength=len(rows)),
        np.bincount(owner, sizes, len(rows)).astype(np.int64),
    )
    rows["answer_count"], rows["answer_bytes"] = np.minimum(count, 0xFFFF), np.minimum(size, 0xFFFF)
    # The log has no sizes of messages, so these are the least that would hold what it has.
    is_answered, asked = rows["status"] != x.NO_REPLY, numbers(pc.binary_length(dns["query"])) + _QUERY_FRAME
    rows["src_bytes"] = rows["request_bytes"] = asked
    rows["dst_bytes"] = rows["reply_bytes"] = is_answered * (asked + count * _ANSWER_FRAME + size)
    rows["failed"], rows["dst_packets"], rows["state"] = (
        ~is_answered,
        is_answered,
        np.where(is_answered, _SF, _S0),
    )
    owner = owner[is_address]
    place = np.arange(len(owner)) - np.searchsorted(owner, owner)
    fits = place < x.MAX_ANSWERS
    rows["addresses"][owner[fits], place[fits]] = found[is_address][fits]
    rows["address_count"] = np.bincount(owner[fits], minlength=len(rows))


def _fill_requests(http: pa.Table, rows: Array) -> None:
    rows["kind"], rows["service"], rows["was_cut"] = x.REQUEST, x.HTTP, True  # the log has few of the headers
    rows["status"] = np.minimum(numbers(http["status_code"], x.NO_REPLY), 999)
    rows["proven"] = rows["status"] != x.NO_REPLY
    rows["src_bytes"] = rows["request_bytes"] = numbers(http["request_body_len"])
    rows["dst_bytes"] = rows["reply_bytes"] = numbers(http["response_body_len"])
    parts = pc.split_pattern(
        pc.binary_join_element_wise(http["uri"].fill_null(b""), b"", b"?"), "?", max_splits=1
    )
    path, query = pc.list_element(parts, 0), pc.binary_slice(pc.list_element(parts, 1), 0, -1)
    for column, field in ((http["method"], "method"), (path, "path"), (http["user_agent"], "agent")):
        copy_text(column, rows[field])
    copy_text(_host(http), rows["name"], is_name=True)
    rows["query"], rows["account_digest"] = digests(query, _SECRET), digests(http["username"], _SECRET)
    rows["has_referrer"] = mask(http["referrer"].is_valid())
    rows["is_html"] = mask(pc.starts_with(http["resp_mime_types"], "text/html"))
    has_password = mask(pc.match_substring_regex(query, _PASSWORD_FIELD))
    rows["authentication"] = np.where(rows["account_digest"], x.BASIC, has_password * x.PASSWORD_FIELD)
    rows["credential"] = rows["query"] * has_password


def _fill_logins(ssh: pa.Table, rows: Array) -> None:
    """One for each connection. Zeek cannot tell a wrong password from a key that was only offered."""
    rows["kind"], rows["service"], rows["proven"] = x.LOGIN, x.SSH, True
    rows["outcome"] = np.where(mask(ssh["auth_success"]), x.SUCCEEDED, x.FAILED)


def claims_of(name: str, table: pa.Table) -> Array:
    rows = np.zeros(len(table), CLAIM)
    rows["id"] = digests(table["uid"], _ID_SEED)
    copy_text(_host(table) if name == "http" else table["server_name"], rows["name"], is_name=True)
    if name == "ssl":
        copy_text(table["next_protocol"], rows["alpn"])
    return rows


def _host(http: pa.Table) -> pa.ChunkedArray:
    return pc.replace_substring_regex(http["host"], r":\d+$", "")
