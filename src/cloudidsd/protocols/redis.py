"""Redis: the outcome of AUTH and of HELLO with AUTH. Commands and replies are counted, to pair them."""

from cloudidsd.decode.fields import u8
from cloudidsd.jit import Array, Record, checked_helper, checked_routine
from cloudidsd.protocols import logins, text
from cloudidsd.protocols.dialogues import CLIENT, SERVER
from cloudidsd.protocols.exchanges import FAILED, SUCCEEDED, UNKNOWN, UNRECOGNISED
from cloudidsd.protocols.text import NOWHERE, SPACE

_ARRAY, _STRING, _ERROR, _SIMPLE, _MAP = b"*$-+%"
_COMMANDS, _INLINE = text.words(b"auth", b"hello"), text.words(b"auth ", b"ping\r")
_AUTH, _HELLO = range(2)
_REFUSALS = text.words(b"-wrongpass", b"-err invalid password")
_BEFORE_ARGUMENT = text.words(b"\r\n$")
_MOST_SERVED = 8  # a client that is served so often needs no login


@checked_routine
def is_command(data: Array, at: int, end: int) -> bool:
    if u8(data, at) != _ARRAY:
        return text.begins(data, at, end, _INLINE)
    count, after = text.number(data, at + 1, end, 10)
    return count > 0 and text.begins(data, after, end, _BEFORE_ARGUMENT)


@checked_routine
def read(dialogue: Record, draft: Record, data: Array, at: int, span: Record) -> int:
    end, after = text.line(data, at, span)
    if end == at:
        return after
    if span.role == SERVER:
        return _take_reply(dialogue, draft, data, at, after, span)
    if u8(data, at) == _ARRAY:
        after = _take_array(draft, text.number(data, at + 1, end, 10)[0], data, after, span)
        if after == NOWHERE and text.may_grow(at, span):
            return at
    elif text.match(data, at, end, _INLINE)[0] == _AUTH:
        first = text.find(data, at, end, SPACE) + 1
        gap = text.find(data, first, end, SPACE)
        logins.begin(draft, span)
        if gap < end:
            logins.name_account(draft, data, first, gap, span)
        logins.note_password(draft, data, gap + 1 if gap < end else first, end, span)
    dialogue.count[CLIENT] += 1
    if draft.row.kind:
        draft.tag = dialogue.count[CLIENT]
    return int(span.stop) if after == NOWHERE else after


@checked_helper
def _argument(data: Array, at: int, end: int) -> tuple[int, int]:
    """Where its text begins and ends. Both are past `end` if it is not all there."""
    if at >= end or u8(data, at) != _STRING:
        return end + 1, end + 1
    size, after = text.number(data, at + 1, end, 10)
    return (after + 2, after + 2 + size) if size >= 0 and after + size + 4 <= end else (end + 1, end + 1)


@checked_routine
def _take_array(draft: Record, count: int, data: Array, at: int, span: Record) -> int:
    """Returns where the command ends, or NOWHERE."""
    command, password, account = NOWHERE, (0, 0), (0, 0)
    for place in range(count):
        start, stop = _argument(data, at, span.end)
        if stop > span.end:
            return NOWHERE
        if place == 0:
            command, name_end = text.match(data, start, stop, _COMMANDS)
            command = command if name_end == stop else NOWHERE
        elif place == 2 and command == _HELLO and text.match(data, start, stop, _COMMANDS)[0] != _AUTH:
            command = NOWHERE
        elif (command == _AUTH and place <= 2) or (command == _HELLO and place in (3, 4)):
            account, password = password, (start, stop)
        at = stop + 2
    if password[1]:
        logins.begin(draft, span)
        if account[1]:
            logins.name_account(draft, data, account[0], account[1], span)
        logins.note_password(draft, data, password[0], password[1], span)
    return at


@checked_routine
def _take_reply(dialogue: Record, draft: Record, data: Array, at: int, after: int, span: Record) -> int:
    kind = u8(data, at)
    dialogue.count[SERVER] += 1
    if text.begins(data, at, after, _REFUSALS) and not dialogue.stage[SERVER]:
        logins.conclude(dialogue, draft, FAILED)
    elif draft.row.kind and draft.tag <= dialogue.count[SERVER]:
        is_welcome = draft.tag == dialogue.count[SERVER] and kind in (_SIMPLE, _ARRAY, _MAP)
        is_refusal = text.begins(data, at, after, _REFUSALS)
        logins.conclude(dialogue, draft, FAILED if is_refusal else SUCCEEDED if is_welcome else UNKNOWN)
    if kind == _ERROR:
        return after
    dialogue.notes[0] += 1
    if dialogue.notes[0] >= _MOST_SERVED:
        dialogue.reader = UNRECOGNISED
    if kind == _SIMPLE:
        return after
    # Stored values follow, which may look like anything.
    dialogue.count[SERVER], dialogue.stage[SERVER] = dialogue.count[CLIENT], 1
    return int(span.stop)
