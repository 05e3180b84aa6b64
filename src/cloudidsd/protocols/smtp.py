"""SMTP: the outcome of AUTH. Mail is never read."""

from cloudidsd.jit import Array, Record, checked_routine
from cloudidsd.protocols import content, logins, text
from cloudidsd.protocols.dialogues import CLIENT
from cloudidsd.protocols.exchanges import FAILED, SUCCEEDED, UNRECOGNISED
from cloudidsd.protocols.ftp import reply_code
from cloudidsd.protocols.text import NOWHERE

_COMMANDS = text.words(b"auth ", b"bdat ")
_AUTH, _BINARY_DATA = range(2)
_ACCEPTED, _OKAY, _SEND_MAIL, _REFUSED = 235, 250, 354, 535


@checked_routine
def read(dialogue: Record, draft: Record, data: Array, at: int, span: Record) -> int:
    end, after = text.line(data, at, span)
    if after == at:
        return at
    if span.role == CLIENT:
        command, argument = text.match(data, at, end, _COMMANDS)
        if command == _AUTH:
            dialogue.stage[CLIENT] = logins.begin_sasl(draft, data, argument, end, span)
        elif command == _BINARY_DATA:
            dialogue.reader = UNRECOGNISED
        elif dialogue.stage[CLIENT] != logins.COMMAND:
            dialogue.stage[CLIENT] = logins.continue_sasl(draft, dialogue.stage[CLIENT], data, at, end, span)
        return after
    code = reply_code(data, at, end)
    content.note_service(dialogue, code == _OKAY)
    if code in (_ACCEPTED, _REFUSED):
        logins.conclude(dialogue, draft, SUCCEEDED if code == _ACCEPTED else FAILED)
    elif code == _SEND_MAIL:
        dialogue.reader = UNRECOGNISED
    elif code != NOWHERE and code >= 400 and draft.row.kind:
        draft.is_done = True
    return after
