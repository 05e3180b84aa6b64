"""FTP: logins, and what the client does with files afterwards."""

from cloudidsd.jit import Array, Record, checked_helper, checked_routine
from cloudidsd.protocols import content, logins, text
from cloudidsd.protocols.dialogues import CLIENT, SERVER
from cloudidsd.protocols.exchanges import FAILED, SMTP, SUCCEEDED, UNKNOWN
from cloudidsd.protocols.text import NOWHERE

_COMMANDS = text.words(
    *(b"user ", b"pass", b"port ", b"eprt ", b"ehlo", b"helo", b"lhlo"),
    *(b"stor ", b"stou", b"appe ", b"mkd ", b"retr ", b"cwd ", b"dele ", b"site "),
)
_USER, _PASS, _PORT, _EPRT, _FIRST_HELLO, _LAST_HELLO, _FIRST_WRITE, _LAST_WRITE = 0, 1, 2, 3, 4, 6, 7, 10
_LOGGED_IN, _SEND_PASSWORD, _NOT_LOGGED_IN, _NO_SUCH_FILE = 230, 331, 530, 550
_HYPHEN = ord("-")


@checked_helper
def reply_code(data: Array, at: int, end: int) -> int:
    """Of a reply's last line, in FTP and SMTP. Its other lines give NOWHERE."""
    code, after = text.number(data, at, end, 10)
    return code if after == at + 3 and (after == end or data[after] != _HYPHEN) else NOWHERE


@checked_routine
def read(dialogue: Record, draft: Record, data: Array, at: int, span: Record) -> int:
    end, after = text.line(data, at, span)
    if span.role == SERVER:
        _take_reply(dialogue, draft, reply_code(data, at, end))
        return after
    command, argument = text.match(data, at, end, _COMMANDS)
    if _FIRST_HELLO <= command <= _LAST_HELLO and not dialogue.stage[CLIENT]:  # both greet with 220
        dialogue.service = dialogue.reader = SMTP
    elif command == _USER:
        logins.begin(draft, span)
        logins.name_account(draft, data, argument, end, span)
        draft.is_open, dialogue.stage[CLIENT] = True, 1
    elif command == _PASS and draft.is_open:
        logins.note_password(draft, data, argument, end, span)
        draft.is_open = False
    elif command in (_PORT, _EPRT):
        content.add(dialogue, content.OUTBOUND_COMMANDS, True)
    elif command >= _FIRST_WRITE:
        content.add(dialogue, content.FILE_CREATIONS, command <= _LAST_WRITE)
        content.note_path(dialogue, data, argument, end)
    return after


@checked_helper
def _take_reply(dialogue: Record, draft: Record, code: int) -> None:
    """530 also answers any command before a login. So once the server has the name, it waits for PASS."""
    content.add(dialogue, content.COMPROMISED, code == _NO_SUCH_FILE)
    if code == _LOGGED_IN and (draft.row.kind or dialogue.login != SUCCEEDED):
        logins.settle(draft, SUCCEEDED)
    elif code == _SEND_PASSWORD and draft.row.kind:
        draft.tag = _SEND_PASSWORD
    elif code == _NOT_LOGGED_IN and draft.row.kind and not (draft.is_open and draft.tag):
        logins.settle(draft, UNKNOWN if dialogue.login == SUCCEEDED else FAILED)
    elif code >= 200 and draft.row.kind and draft.tag and not draft.is_open:
        draft.is_done = True
