"""DNS: a query's name and type, and its answer's result and addresses."""

from cloudidsd.decode.addresses import IPV4_MAPPED
from cloudidsd.decode.fields import i64, u8, u16, u32
from cloudidsd.jit import Array, Record, checked_helper, checked_routine
from cloudidsd.protocols import text
from cloudidsd.protocols.dialogues import CLIENT
from cloudidsd.protocols.exchanges import LOOKUP, MAX_ANSWERS, NO_REPLY
from cloudidsd.protocols.text import DOT, NOWHERE
from cloudidsd.tables import mix
from cloudidsd.units import SECOND

PATIENCE = 2 * SECOND
_FLAGS, _QUESTIONS, _ANSWERS, _AUTHORITIES, _EXTRAS, _HEADER = 2, 4, 6, 8, 10, 12
_IS_REPLY, _OPCODE, _RESULT = 0x8000, 0x7800, 0xF
_LONGEST_LABEL, _LONGEST_NAME, _POINTER = 63, 255, 0xC0
_A, _AAAA, _RECORD_HEAD = 1, 28, 10
_CLASSES = (1, 3, 255)
_NETBIOS_LABEL, _NETBIOS_TYPES = 32, (32, 33)
_MOST_RECORDS = 64


@checked_helper
def has_header(data: Array, at: int, end: int) -> bool:
    if at + _HEADER >= end or u16(data, at + _QUESTIONS) != 1 or u16(data, at + _FLAGS) & _OPCODE:
        return False
    extras = u16(data, at + _AUTHORITIES) + u16(data, at + _EXTRAS)
    return is_reply(data, at) or (u16(data, at + _ANSWERS) == 0 and extras <= 3)


@checked_helper
def is_reply(data: Array, at: int) -> bool:
    return u16(data, at + _FLAGS) & _IS_REPLY != 0


@checked_routine
def question_end(data: Array, at: int, end: int) -> int:
    """Where the question of the message at `at` ends, which may be past `end`. NOWHERE if it is none."""
    if not has_header(data, at, end):
        return NOWHERE
    start = position = at + _HEADER
    while position < end and u8(data, position):
        if u8(data, position) > _LONGEST_LABEL or position + u8(data, position) + 1 - start >= _LONGEST_NAME:
            return NOWHERE
        position += 1 + u8(data, position)
    if position + 5 <= end:
        is_netbios = u8(data, start) == _NETBIOS_LABEL and u16(data, position + 1) in _NETBIOS_TYPES
        if is_netbios or u16(data, position + 3) & 0x7FFF not in _CLASSES:
            return NOWHERE
    return position + 5


@checked_routine
def tag_of(seed: int, data: Array, at: int, end: int) -> int:
    """The same for a query and its answer; 0 if the question is not all there."""
    after = question_end(data, at, end)
    if after == NOWHERE or after > end:
        return 0
    tag = mix(seed, u16(data, at), u32(data, after - 4))
    for position in range(at + _HEADER, after - 4):  # some servers change the case
        tag = (tag * 31 + text.lower(data, position)) & 0xFFFFFFFFFFFFFF
    return tag | 1


@checked_routine
def _read_message(draft: Record, data: Array, at: int, end: int, size: int, span: Record) -> None:
    """`draft` is the one with this message's tag, or a blank one."""
    row, after = draft.row, question_end(data, at, end)
    if after == NOWHERE or after > end or is_reply(data, at) == (span.role == CLIENT):
        return
    if span.role == CLIENT and not row.kind:
        row.kind, row.status, row.request_bytes = LOOKUP, NO_REPLY, size
        row.query_type, draft.due = u16(data, after - 4), span.clock + PATIENCE
        _copy_name(data, at + _HEADER, after - 5, row.name[:])
    elif span.role != CLIENT and row.kind:
        row.status, row.reply_bytes = u16(data, at + _FLAGS) & _RESULT, size
        row.answer_count, draft.is_done = u16(data, at + _ANSWERS), True
        _read_answers(row, data, after, end)


@checked_routine
def read(dialogue: Record, draft: Record, data: Array, at: int, span: Record) -> int:
    if span.is_datagram:
        _read_message(draft, data, at, span.end, span.stop - at, span)
        return int(span.stop)
    # Over TCP, each message follows its size.
    size = u16(data, at) if at + 2 <= span.end else 0
    if at + 2 + size > span.end and text.may_grow(at, span):
        return at
    _read_message(draft, data, at + 2, min(at + 2 + size, span.end), size, span)
    return at + 2 + size if size > _HEADER else span.stop


@checked_helper
def _copy_name(data: Array, at: int, end: int, name: Array) -> None:
    label = at + 1 + u8(data, at)
    for position in range(at + 1, end):
        name[position - at - 1] = DOT if position == label else text.lower(data, position) or text.STAND_IN
        if position == label:
            label += 1 + u8(data, position)


@checked_helper
def _read_answers(row: Record, data: Array, at: int, end: int) -> None:
    addresses = sizes = 0
    for _ in range(min(row.answer_count, _MOST_RECORDS)):
        while at < end and 0 < u8(data, at) < _POINTER:
            at += 1 + u8(data, at)
        at += 2 if at < end and u8(data, at) else 1
        if at + _RECORD_HEAD > end:
            break
        kind, size, at = u16(data, at), u16(data, at + 8), at + _RECORD_HEAD
        if addresses < MAX_ANSWERS and at + size <= end:
            if kind == _A and size == 4:
                row.addresses[addresses, 1] = IPV4_MAPPED | u32(data, at)
                addresses += 1
            elif kind == _AAAA and size == 16:
                row.addresses[addresses, 0], row.addresses[addresses, 1] = i64(data, at), i64(data, at + 8)
                addresses += 1
        sizes, at = sizes + size, at + size
    row.address_count, row.answer_bytes = addresses, min(sizes, row.reply_bytes)
