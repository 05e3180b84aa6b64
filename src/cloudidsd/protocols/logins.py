"""What the readers of logins share. A password leaves them only as a part of a digest."""

import numpy as np

from cloudidsd.decode.fields import u8
from cloudidsd.jit import Array, Record, checked_helper, checked_routine, widened
from cloudidsd.protocols import text
from cloudidsd.protocols.exchanges import LOGIN, SUCCEEDED, UNRECOGNISED
from cloudidsd.protocols.text import NOWHERE, SPACE
from cloudidsd.units import MINUTE

PATIENCE = MINUTE

# What a client's next line is, in SASL
COMMAND, PLAIN, USER, PASSWORD, OPAQUE = range(5)
_MECHANISMS = text.words(b"plain", b"login")
_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_SEXTETS = np.array([_ALPHABET.find(byte) for byte in range(256)])


@checked_helper
def begin(draft: Record, span: Record) -> None:
    draft.row.kind, draft.due = LOGIN, span.clock + PATIENCE


@checked_routine
def name_account(draft: Record, data: Array, at: int, end: int, span: Record) -> None:
    """The name is wiped from the exchange unless the login succeeds."""
    text.copy(data, at, end, draft.row.account[:])
    draft.row.account_digest = text.digest(span.seed, data, at, end)


@checked_routine
def note_password(draft: Record, data: Array, at: int, end: int, span: Record) -> None:
    if end < span.end or span.end == span.stop:  # else the capture has cut it
        draft.row.credential = text.digest(span.seed ^ draft.row.account_digest, data, at, end)


@checked_helper
def settle(draft: Record, outcome: int) -> None:
    draft.row.kind, draft.row.outcome, draft.is_done = LOGIN, outcome, True


@checked_helper
def conclude(dialogue: Record, draft: Record, outcome: int) -> None:
    """For protocols that say nothing of interest after a success."""
    settle(draft, outcome)
    if outcome == SUCCEEDED:
        dialogue.reader = UNRECOGNISED


@checked_helper
def _decoded(data: Array, at: int, end: int, place: int) -> int:
    """A byte of what the range says in Base64, or NOWHERE past the last."""
    first = at + place // 3 * 4 + place % 3
    if first + 1 >= end or _SEXTETS[u8(data, first)] < 0 or _SEXTETS[u8(data, first + 1)] < 0:
        return NOWHERE
    return widened(_SEXTETS[u8(data, first)] << 6 | _SEXTETS[u8(data, first + 1)]) >> 4 - place % 3 * 2 & 0xFF


@checked_routine
def name_encoded_account(
    draft: Record, data: Array, at: int, end: int, mark: int, skip: int, span: Record
) -> bool:
    """The account is the part of a Base64 text that follows `skip` marks. Returns if more follows it."""
    account, place, size = draft.row.account[:], 0, 0
    text.copy(data, at, at, account)
    byte = _decoded(data, at, end, 0)
    while byte != NOWHERE and (byte != mark or skip):
        if byte == mark:
            skip -= 1
        elif byte and not skip and size < len(account):
            account[size], size = byte, size + 1
        place += 1
        byte = _decoded(data, at, end, place)
    draft.row.account_digest = text.digest(span.seed, account, 0, size)
    return _decoded(data, at, end, place + 1) != NOWHERE


@checked_routine
def begin_sasl(draft: Record, data: Array, at: int, end: int, span: Record) -> int:
    """From the mechanism's name on. Returns what the client's next line is."""
    begin(draft, span)
    mechanism = text.match(data, at, end, _MECHANISMS)[0]
    step, draft.is_open = OPAQUE if mechanism == NOWHERE else PLAIN + mechanism, mechanism != NOWHERE
    response = text.find(data, at, end, SPACE) + 1
    return continue_sasl(draft, step, data, response, end, span) if response < end else step


@checked_routine
def continue_sasl(draft: Record, step: int, data: Array, at: int, end: int, span: Record) -> int:
    if step == OPAQUE or not draft.row.kind:
        return COMMAND
    if step != PASSWORD:
        name_encoded_account(draft, data, at, end, 0, 1 if step == PLAIN else 0, span)
    if step == USER:
        return PASSWORD
    note_password(draft, data, at, end, span)
    draft.is_open = False
    return COMMAND
