"""SIP: the outcome of a request that answers a challenge.

Anyone can forge a datagram. So an attempt counts only if it quotes a nonce that was sent to its address.
"""

from cloudidsd.decode.fields import u8
from cloudidsd.jit import Array, Record, checked_helper, checked_routine
from cloudidsd.protocols import logins, text
from cloudidsd.protocols.dialogues import NOTES
from cloudidsd.protocols.exchanges import FAILED, SUCCEEDED, UNKNOWN
from cloudidsd.protocols.text import LF, NOWHERE, QUOTE

_REPLY = text.words(b"sip/2.0 ")
_REQUESTS = text.words(
    *(b"register sip", b"invite sip", b"options sip", b"subscribe sip", b"message sip", b"notify sip"),
    *(b"ack sip", b"bye sip", b"cancel sip", b"publish sip"),
)
_REGISTER, _FIRST_UNANSWERED = 0, 6
_IDENTIFIERS = text.words(b"call-id:", b"i:", b"cseq:")
_CREDENTIALS = text.words(
    b"authorization:", b"proxy-authorization:", b"www-authenticate:", b"proxy-authenticate:"
)
_NONCE = text.words(b' nonce="', b',nonce="')
_ACCOUNT, _STALE = text.words(b'username="'), text.words(b"stale=true", b'stale="true')
_CHALLENGES, _FORBIDDEN = (401, 407), 403


@checked_helper
def is_reply(data: Array, at: int, end: int) -> bool:
    return text.begins(data, at, end, _REPLY)


@checked_helper
def is_request(data: Array, at: int, end: int) -> bool:
    return text.begins(data, at, end, _REQUESTS)


@checked_routine
def _header(data: Array, at: int, end: int, table: Array) -> tuple[int, int]:
    """The value of the next of these headers, after the line that `at` is in. Both are `end` if none."""
    at = text.find(data, at, end, LF) + 1
    while at < end and u8(data, at) > text.CR:
        word, value = text.match(data, at, end, table)
        if word != NOWHERE:
            return value, text.find(data, value, end, LF)
        at = text.find(data, at, end, LF) + 1
    return end, end


@checked_routine
def tag_of(seed: int, data: Array, at: int, end: int) -> int:
    """The same for a request and its replies."""
    tag = 0
    for _ in range(2):
        value, at = _header(data, at, end, _IDENTIFIERS)
        first, last = text.trim(data, value, at)
        tag ^= text.digest(seed, data, first, last)
    return tag | 1


@checked_routine
def _nonce(data: Array, at: int, end: int, seed: int) -> int:
    start = text.search(data, at, end, _NONCE)[1]
    stop = text.find(data, start, end, QUOTE)
    return text.digest(seed, data, start, stop) & 0x7FFFFFFF if stop < end else NOWHERE


@checked_routine
def read(dialogue: Record, draft: Record, data: Array, at: int, span: Record) -> int:
    """Takes a datagram or a segment as one message. `draft` is the one with its tag, or a blank one."""
    start, end = _header(data, at, span.end, _CREDENTIALS)
    if is_reply(data, at, span.end):
        status = text.number(data, at + 8, span.end, 10)[0]
        if status in _CHALLENGES and start < end:
            dialogue.notes[dialogue.count[0] % NOTES] = _nonce(data, start, end, span.seed ^ span.side)
            dialogue.count[0] += 1
        if draft.row.kind and status >= 200:
            # For a call, 403 is mostly about the number.
            is_refused = status in _CHALLENGES or (status == _FORBIDDEN and dialogue.stage[0] == _REGISTER)
            is_failure = is_refused and not text.holds(data, start, end, _STALE)
            logins.settle(draft, SUCCEEDED if status < 300 else FAILED if is_failure else UNKNOWN)
        return int(span.stop)
    method = text.match(data, at, span.end, _REQUESTS)[0]
    nonce = _nonce(data, start, end, span.seed ^ (1 - span.side))
    if 0 <= method < _FIRST_UNANSWERED and nonce != NOWHERE and not draft.row.kind:
        for place in range(NOTES):
            if dialogue.notes[place] == nonce:
                logins.begin(draft, span)
                account, dialogue.stage[0] = text.search(data, start, end, _ACCOUNT)[1], method
                logins.name_account(draft, data, account, text.find(data, account, end, QUOTE), span)
    return int(span.stop)
