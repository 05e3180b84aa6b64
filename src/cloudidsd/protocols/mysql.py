"""MySQL and MariaDB: the outcome of the handshake. The password is salted anew each time."""

from cloudidsd.decode.fields import u8
from cloudidsd.jit import Array, Record, checked_helper, checked_routine
from cloudidsd.protocols import logins, text
from cloudidsd.protocols.dialogues import CLIENT
from cloudidsd.protocols.exchanges import FAILED, SUCCEEDED, UNKNOWN, UNRECOGNISED

_NUMBER, _HEAD, _ACCOUNT = 3, 4, 36
_PROTOCOL_10, _OKAY, _ERROR = 10, 0, 255
_DENIED = (1045, 1698)
_LONGEST_GREETING = 255


@checked_helper
def _little_endian(data: Array, at: int) -> int:
    return u8(data, at) | u8(data, at + 1) << 8


@checked_helper
def is_greeting(data: Array, at: int, end: int) -> bool:
    if at + 8 > end or u8(data, at + _HEAD) != _PROTOCOL_10 or _little_endian(data, at + 2):
        return False
    return _little_endian(data, at) <= _LONGEST_GREETING and text.is_digit(data, at + _HEAD + 1)


@checked_routine
def read(dialogue: Record, draft: Record, data: Array, at: int, span: Record) -> int:
    if at + _HEAD >= span.end:
        return at if text.may_grow(at, span) else int(span.stop)
    after, number = at + _HEAD + (_little_endian(data, at) | u8(data, at + 2) << 16), u8(data, at + _NUMBER)
    if after > span.end and text.may_grow(at, span):
        return at
    end = min(after, span.end)
    if span.role == CLIENT:
        if number == 1 and after > at + _ACCOUNT and not dialogue.stage[CLIENT]:  # a shorter one asks for TLS
            logins.begin(draft, span)
            dialogue.stage[CLIENT], account_end = 1, text.find(data, at + _ACCOUNT, end, 0)
            if account_end < end:
                logins.name_account(draft, data, at + _ACCOUNT, account_end, span)
    elif draft.row.kind and u8(data, at + _HEAD) in (_OKAY, _ERROR):
        is_denied = at + _HEAD + 3 <= end and _little_endian(data, at + _HEAD + 1) in _DENIED
        logins.settle(draft, SUCCEEDED if u8(data, at + _HEAD) == _OKAY else FAILED if is_denied else UNKNOWN)
        dialogue.reader = UNRECOGNISED
    return after
