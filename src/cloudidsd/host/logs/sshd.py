"""What OpenSSH's server says of logins.

A client chooses the name of an account that does not exist, and may make it look like the rest of a message.
So each pattern runs to the very end, and takes the last address.
"""

import functools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import msgspec
import numpy as np

from cloudidsd.decode.addresses import address_halves
from cloudidsd.decode.clock import END_OF_TIME
from cloudidsd.host.logs.formats import SSHD_LINE, STAMP
from cloudidsd.jit import Array
from cloudidsd.protocols import exchanges as x
from cloudidsd.units import DAY, SECOND

PORT = 22
_PEER = rb"(?P<address>[\da-fA-F:.]+)(?:%\S+)? port (?P<port>\d{1,5})"
_GONE = rb"(?:Connection (?:closed|reset) by|Disconnected from) "
_MESSAGES = [
    (re.compile(pattern), outcome)
    for pattern, outcome in (
        (
            rb"Failed (?P<method>password|keyboard-interactive\S*) for (?:invalid user )?(?P<user>.*) from "
            + _PEER
            + b" ssh2",
            x.FAILED,
        ),
        # Here the account exists, and what follows describes its key.
        (rb"Accepted (?P<method>\S+) for (?P<user>.+?) from " + _PEER + b" ssh2(?:: .*)?", x.SUCCEEDED),
        (_GONE + rb"(?:authenticating|invalid) user (?P<user>.*) " + _PEER + rb" \[preauth\]", x.FAILED),
        (_GONE + _PEER + rb" \[preauth\]", x.UNKNOWN),
    )
]
_NOT_SYSLOG = re.compile(rb"^(?!" + STAMP + rb" \S+ \S+: |\s*$)", re.MULTILINE)
_REPEATED = re.compile(rb"message repeated (\d{1,3}) times: \[ (.*)\]")
_CUT_AT = 500  # sshd shortens a longer message, so a client could choose how it ends
_PASSWORD_METHODS = (b"password", b"keyboard-interactive")
_COLUMNS = ["time", "src_high", "src_low", "src_port", "outcome", "by_key", "account", "account_digest"]
_halves = functools.lru_cache(4096)(address_halves)


class _Message(NamedTuple):
    time: int
    text: bytes


class _Entry(msgspec.Struct):
    """journald itself sets the fields that begin with `_`."""

    time: str = msgspec.field(name="__REALTIME_TIMESTAMP")
    user: str = msgspec.field(name="_UID", default="")
    program: str = msgspec.field(name="_EXE", default="sshd")  # it is missing if the sender had already ended
    name: str = msgspec.field(name="SYSLOG_IDENTIFIER", default="")
    message: str | list[int] | None = msgspec.field(name="MESSAGE", default=None)


def from_journal(lines: bytes) -> tuple[Array, int]:
    """The rows, and how many lines could not be read."""
    messages, unreadable = [], 0
    for line in filter(bytes.strip, lines.split(b"\n")):
        try:
            entry = msgspec.json.decode(line, type=_Entry)
            time = int(entry.time) * 1000
        except (ValueError, RecursionError):
            unreadable += 1
            continue
        is_sshd = entry.name.startswith("sshd") and entry.program.rpartition("/")[2].startswith("sshd")
        if entry.user == "0" and is_sshd and isinstance(entry.message, str):
            messages.append(_Message(time, entry.message.encode()))
    return _rows(messages, is_vouched_for=True), unreadable


def from_syslog(lines: bytes, written_by: int) -> tuple[Array, int]:
    """Any local user can add a line to such a file, so it proves no address."""
    return _rows(_syslog_messages(lines, written_by), is_vouched_for=False), len(_NOT_SYSLOG.findall(lines))


def _syslog_messages(lines: bytes, written_by: int) -> Iterator[_Message]:
    for stamp, text in SSHD_LINE.findall(lines):
        repeated = _REPEATED.fullmatch(text := text.rstrip())
        count, text = (int(repeated[1]), repeated[2]) if repeated else (1, text)
        yield from [_Message(_time_of(stamp.decode(), written_by), text)] * count


@functools.lru_cache(64)
def _time_of(stamp: str, written_by: int) -> int:
    """Without a zone it is local time, and without a year the latest that can be. -1 if it is no time."""
    with suppress(ValueError, OverflowError):
        if stamp[0].isdigit():
            return round(datetime.fromisoformat(stamp).timestamp() * 1e6) * 1000
    latest = datetime.fromtimestamp((written_by + DAY) / SECOND)
    for year in range(latest.year, latest.year - 8, -1):  # as far as a leap year
        with suppress(ValueError):
            moment = datetime.strptime(f"{year} {stamp.partition('.')[0]}", "%Y %b %d %H:%M:%S")
            if moment <= latest:
                return int(moment.timestamp()) * SECOND
    return -1


def _rows(messages: Iterable[_Message], *, is_vouched_for: bool) -> Array:
    found = []
    for time, text in messages:
        if len(text) >= _CUT_AT or not 0 <= time < END_OF_TIME:
            continue
        for pattern, outcome in _MESSAGES:
            if match := pattern.fullmatch(text.rstrip()):
                parts = match.groupdict()
                user, by_key = parts.get("user"), not parts.get("method", b"").startswith(_PASSWORD_METHODS)
                account = user if outcome == x.SUCCEEDED else b"", 0 if user is None else hash(user) | 1
                with suppress(ValueError):
                    peer = *_halves(parts["address"].decode()), int(parts["port"]) & 0xFFFF
                    found.append((time, *peer, outcome, by_key, *account))
                break
    rows = np.zeros(len(found), x.EXCHANGE)
    rows[_COLUMNS] = np.array(found, [(name, x.EXCHANGE[name]) for name in _COLUMNS])
    rows["kind"], rows["service"], rows["dst_port"], rows["proven"] = x.LOGIN, x.SSH, PORT, is_vouched_for
    # Who gives up without a password has one guess at most: the account.
    rows["credential"] = rows["account_digest"] * rows["by_key"]
    return rows
