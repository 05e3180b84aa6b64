"""PostgreSQL: the outcome of the start-up."""

from cloudidsd.decode.fields import u8, u32
from cloudidsd.jit import Array, Record, checked_helper, checked_routine
from cloudidsd.protocols import logins, text
from cloudidsd.protocols.dialogues import CLIENT, SERVER
from cloudidsd.protocols.exchanges import FAILED, SUCCEEDED, UNKNOWN, UNRECOGNISED

_VERSION_3, _ENCRYPTION_REQUESTS = 3, (80_877_103, 80_877_104)
_START_HEAD, _HEAD, _LONGEST_START = 8, 5, 10_000
_AUTHENTICATION, _ERROR, _PASSWORD, _CODE = b"REpC"
_OKAY, _IN_CLEAR = 0, 3
_USER = text.words(b"user")
_DENIED, _NOT_ALLOWED = text.words(b"28p01"), text.words(b"28000")
_STARTED = 1


@checked_helper
def is_start(data: Array, at: int, end: int) -> bool:
    if at + _START_HEAD > end or not _START_HEAD <= u32(data, at) <= _LONGEST_START:
        return False
    code = u32(data, at + 4)
    return code in _ENCRYPTION_REQUESTS or (code >> 8 == _VERSION_3 << 8 and u32(data, at) > _START_HEAD + 6)


@checked_routine
def read(dialogue: Record, draft: Record, data: Array, at: int, span: Record) -> int:
    is_started = dialogue.stage[CLIENT] == _STARTED
    if span.role == SERVER and not is_started:  # one letter, for or against encryption
        return int(span.stop)
    size_at = at + 1 if is_started else at
    after = size_at + max(u32(data, size_at), 4) if size_at + 4 <= span.end else span.stop + 1
    if after > span.end and text.may_grow(at, span):
        return at
    end = min(after, span.end)
    if not is_started:
        _take_start(dialogue, draft, data, at, end, span)
    elif not draft.row.kind:
        pass
    elif span.role == CLIENT:
        if u8(data, at) == _PASSWORD and draft.tag == _IN_CLEAR:
            logins.note_password(draft, data, at + _HEAD, end, span)
    elif u8(data, at) == _AUTHENTICATION and at + _HEAD + 4 <= end:
        draft.tag = u32(data, at + _HEAD)
        if draft.tag == _OKAY:
            logins.conclude(dialogue, draft, SUCCEEDED)
    elif u8(data, at) == _ERROR:
        field = at + _HEAD
        while field < end and u8(data, field) != _CODE:
            field = text.find(data, field, end, 0) + 1
        # Before a password was asked for, it is the address or the lack of TLS that is refused.
        is_denied = text.begins(data, field + 1, end, _DENIED)
        is_denied |= draft.tag != 0 and text.begins(data, field + 1, end, _NOT_ALLOWED)
        logins.settle(draft, FAILED if is_denied else UNKNOWN)
        dialogue.reader = UNRECOGNISED
    return after


@checked_routine
def _take_start(dialogue: Record, draft: Record, data: Array, at: int, end: int, span: Record) -> None:
    if not is_start(data, at, end):
        dialogue.reader = UNRECOGNISED
    elif u32(data, at + 4) not in _ENCRYPTION_REQUESTS:
        logins.begin(draft, span)
        dialogue.stage[CLIENT], draft.is_open, key = _STARTED, True, at + _START_HEAD
        while key < end:
            value = text.find(data, key, end, 0) + 1
            value_end = text.find(data, value, end, 0)
            if value == key + 5 and value_end < end and text.begins(data, key, end, _USER):
                logins.name_account(draft, data, value, value_end, span)
            key = value_end + 1
