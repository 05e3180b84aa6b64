"""IMAP: the outcome of LOGIN and AUTHENTICATE."""

from cloudidsd.decode.fields import u8
from cloudidsd.jit import Array, Record, checked_routine
from cloudidsd.protocols import logins, text
from cloudidsd.protocols.dialogues import CLIENT
from cloudidsd.protocols.exchanges import FAILED, SUCCEEDED, UNKNOWN
from cloudidsd.protocols.text import NOWHERE, QUOTE, SPACE

_COMMANDS = text.words(b" login ", b" authenticate ")
_LOGIN, _AUTHENTICATE = range(2)
_REPLIES = text.words(b" ok", b" no [unavailable", b" no [privacy", b" no", b" bad")
_OKAY, _NO = 0, 3
_LITERAL = ord("{")


@checked_routine
def read(dialogue: Record, draft: Record, data: Array, at: int, span: Record) -> int:
    end, after = text.line(data, at, span)
    if after == at:
        return at
    tag_end = text.find(data, at, end, SPACE)
    tag = text.digest(span.seed, data, at, tag_end)
    if span.role != CLIENT:
        reply = text.match(data, tag_end, end, _REPLIES)[0]
        if reply != NOWHERE and draft.row.kind and draft.tag == tag:
            logins.conclude(
                dialogue, draft, SUCCEEDED if reply == _OKAY else FAILED if reply == _NO else UNKNOWN
            )
        return after
    command, argument = text.match(data, tag_end, end, _COMMANDS)
    if command == _AUTHENTICATE:
        dialogue.stage[CLIENT], draft.tag = logins.begin_sasl(draft, data, argument, end, span), tag
    elif command == _LOGIN:
        logins.begin(draft, span)
        dialogue.stage[CLIENT], draft.tag, draft.is_open = logins.COMMAND, tag, False
        _take_arguments(draft, data, argument, end, span)
    elif dialogue.stage[CLIENT] != logins.COMMAND:
        dialogue.stage[CLIENT] = logins.continue_sasl(draft, dialogue.stage[CLIENT], data, at, end, span)
    return after


@checked_routine
def _take_arguments(draft: Record, data: Array, at: int, end: int, span: Record) -> None:
    """What comes as a literal, on a line of its own, stays unknown."""
    if at >= end or u8(data, at) == _LITERAL:
        return
    quotes = 1 if u8(data, at) == QUOTE else 0
    account_end = text.find(data, at + quotes, end, QUOTE if quotes else SPACE)
    logins.name_account(draft, data, at + quotes, account_end, span)
    password = account_end + quotes + 1
    if password < end and u8(data, password) != _LITERAL:
        logins.note_password(draft, data, password, end, span)
