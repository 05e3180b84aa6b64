"""POP3: the outcome of PASS, APOP and AUTH. Each of the client's lines has one reply, so both are counted."""

from cloudidsd.jit import Array, Record, checked_routine
from cloudidsd.protocols import logins, text
from cloudidsd.protocols.dialogues import CLIENT, SERVER
from cloudidsd.protocols.exchanges import FAILED, SUCCEEDED, UNKNOWN, UNRECOGNISED
from cloudidsd.protocols.text import NOWHERE, SPACE

_COMMANDS = text.words(b"user ", b"pass ", b"apop ", b"auth ")
_USER, _PASS, _APOP, _AUTH = range(4)
_REPLIES = text.words(b"+ok", b"-err [sys", b"-err [in-use", b"-err", b"+")
_OKAY, _ERROR, _GO_ON = 0, 3, 4


@checked_routine
def read(dialogue: Record, draft: Record, data: Array, at: int, span: Record) -> int:
    end, after = text.line(data, at, span)
    if after == at:
        return at
    if span.role == CLIENT:
        dialogue.count[CLIENT] += 1
        _take_command(dialogue, draft, data, at, end, span)
        return after
    reply = text.match(data, at, end, _REPLIES)[0]
    if reply == NOWHERE:
        return after
    if draft.row.kind and draft.tag == dialogue.count[SERVER]:  # the greeting is reply 0
        if reply == _GO_ON:
            draft.tag += 1
        else:
            logins.conclude(
                dialogue, draft, SUCCEEDED if reply == _OKAY else FAILED if reply == _ERROR else UNKNOWN
            )
    dialogue.count[SERVER] += 1
    if dialogue.count[SERVER] > dialogue.count[CLIENT] + 1:  # a line was missed
        dialogue.reader = UNRECOGNISED
    return after


@checked_routine
def _take_command(dialogue: Record, draft: Record, data: Array, at: int, end: int, span: Record) -> None:
    command, argument = text.match(data, at, end, _COMMANDS)
    if command == NOWHERE:
        if dialogue.stage[CLIENT] != logins.COMMAND:
            dialogue.stage[CLIENT] = logins.continue_sasl(draft, dialogue.stage[CLIENT], data, at, end, span)
        return
    dialogue.stage[CLIENT] = logins.COMMAND
    if command == _AUTH:
        dialogue.stage[CLIENT] = logins.begin_sasl(draft, data, argument, end, span)
    elif command == _PASS:
        logins.begin(draft, span)
        logins.note_password(draft, data, argument, end, span)
        draft.is_open = False
    else:
        logins.begin(draft, span)
        logins.name_account(draft, data, argument, text.find(data, argument, end, SPACE), span)
        draft.is_open = command == _USER
    draft.tag = NOWHERE if command == _USER else dialogue.count[CLIENT]
