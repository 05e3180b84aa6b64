"""A miner's login to its pool, in Stratum's dialects and in getwork."""

from cloudidsd.decode.fields import u8
from cloudidsd.jit import Array, Record, checked_helper, checked_routine
from cloudidsd.protocols import text
from cloudidsd.protocols.dialogues import CLIENT
from cloudidsd.protocols.exchanges import MINING, UNRECOGNISED
from cloudidsd.protocols.text import NOWHERE, QUOTE
from cloudidsd.units import SECOND

_PATIENCE = 30 * SECOND
_SEARCHED = 1024
_BRACE = ord("{")
_METHOD = text.words(b'"method"')
_METHODS = text.words(
    *(b'mining.subscribe"', b'login"', b'submit"', b'getwork"', b'eth_getwork"', b'eth_submitwork"'),
    *(b'mining.authorize"', b'mining.configure"', b'mining.submit"', b'mining.hello"', b'eth_submitlogin"'),
)
_SUBSCRIBE, _LOGIN, _SUBMIT, _GETWORK, _ETH_GETWORK, _ETH_SUBMIT = range(6)
_PARAMETERS, _AGENT, _PASS, _JOB = (
    text.words(b'"%s"' % key) for key in (b"params", b"agent", b"pass", b"job_id")
)
_WALLET, _NONCE = text.words(b'"login":', b'"login" :'), text.words(b'"nonce"')


@checked_routine
def _method_of(data: Array, at: int, end: int) -> int:
    if at >= end or u8(data, at) != _BRACE:
        return NOWHERE
    key_end = text.search(data, at, end, _METHOD)[1]
    return text.match(data, text.find(data, key_end, end, QUOTE) + 1, end, _METHODS)[0]


@checked_helper
def is_getwork(data: Array, at: int, end: int) -> bool:
    return _GETWORK <= _method_of(data, at, end) <= _ETH_SUBMIT


@checked_routine
def is_miner(data: Array, at: int, end: int) -> bool:
    """Other services have a `login` and a `submit` too, so those need Monero's parameters."""
    end = min(end, at + _SEARCHED)
    method = _method_of(data, at, end)
    if method == _LOGIN:
        return (
            text.holds(data, at, end, _WALLET)
            and text.holds(data, at, end, _PASS)
            and text.holds(data, at, end, _AGENT)
        )
    if method == _SUBMIT:
        return text.holds(data, at, end, _JOB) and text.holds(data, at, end, _NONCE)
    return method != NOWHERE


@checked_routine
def read(dialogue: Record, draft: Record, data: Array, at: int, span: Record) -> int:
    row = draft.row
    if span.role == CLIENT and not dialogue.stage[CLIENT]:
        row.kind, draft.due, dialogue.stage[CLIENT] = MINING, span.clock + _PATIENCE, 1
        end = min(span.end, at + _SEARCHED)
        method = _method_of(data, at, end)
        if method in (_SUBSCRIBE, _LOGIN):
            key_end = text.search(data, at, end, _AGENT if method == _LOGIN else _PARAMETERS)[1]
            end = text.find(data, key_end, end, text.LF)
            agent = text.find(data, key_end, text.find(data, key_end, end, ord("]")), QUOTE) + 1
            if agent < end and u8(data, agent - 1) == QUOTE:
                text.copy(data, agent, text.find(data, agent, end, QUOTE), row.agent[:])
    # Unless the handshake was seen, only the pool's reply shows that the login was not forged.
    if row.kind and (span.is_proven or span.role != CLIENT):
        draft.is_done, dialogue.reader = True, UNRECOGNISED
    return int(span.stop)
