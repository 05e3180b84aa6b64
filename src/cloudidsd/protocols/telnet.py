"""Telnet: logins, known by their prompts, and the commands that follow."""

from cloudidsd.decode.fields import u8
from cloudidsd.jit import Array, Record, checked_helper, checked_routine
from cloudidsd.protocols import content, logins, text
from cloudidsd.protocols.dialogues import CLIENT
from cloudidsd.protocols.exchanges import FAILED, SUCCEEDED, UNRECOGNISED
from cloudidsd.protocols.text import CR, LF, NOWHERE

MOST_BYTES = 65_536
"""Of each side."""
_COMMAND, _FIRST_VERB, _OPEN_OPTION, _CLOSE_OPTION = 255, 251, 250, 240
_IDLE, _ACCOUNT, _NAMED, _PASSWORD, _VERDICT, _SHELL, _ROOT_SHELL = range(7)
_PROMPTS = text.words(b"password:", b"login:", b"username:", b"user name:")
_VERDICTS = text.words(
    *(b"last login", b"login incorrect", b"login invalid", b"login failed", b"authentication failed"),
    b"access denied",
)
_LAST_LOGIN = text.words(b"last login:")
_NOT_FOUND = text.words(b"not found", b"no such file")
_SHELL_PROMPTS, _ROOT_PROMPT = (ord("$"), ord("#"), ord(">"), ord("%")), ord("#")


@checked_routine
def is_opening(data: Array, at: int, end: int, is_server: bool) -> bool:
    if at + 3 <= end and u8(data, at) == _COMMAND and _FIRST_VERB <= u8(data, at + 1) < _COMMAND:
        return at + 3 == end or u8(data, at + 3) == _COMMAND or text.is_text(data, at + 3, at + 4)
    return is_server and text.ends_with(data, at, text.trim(data, at, end)[1], _PROMPTS)[0] > 0


@checked_routine
def read(dialogue: Record, draft: Record, data: Array, at: int, span: Record) -> int:
    if dialogue.next[span.side] > MOST_BYTES:
        dialogue.reader = UNRECOGNISED
    if u8(data, at) == _COMMAND:
        if at + 1 < span.end and u8(data, at + 1) == _OPEN_OPTION:
            return min(text.find(data, at, span.end, _CLOSE_OPTION) + 1, span.end)
        return at + (3 if at + 1 < span.end and u8(data, at + 1) >= _FIRST_VERB else 2)
    if span.role == CLIENT:
        return _take_line(dialogue, draft, data, at, span)
    _take_output(dialogue, draft, data, at, text.trim(data, at, span.end)[1], span)
    return int(span.stop)


@checked_helper
def _take_line(dialogue: Record, draft: Record, data: Array, at: int, span: Record) -> int:
    """Lines come a key at a time, and end in CR, LF or both, or in CR and NUL."""
    if dialogue.notes[0] == CR and u8(data, at) in (0, LF):
        dialogue.notes[0] = 0
        return at + 1
    end = text.find(data, at, text.find(data, at, span.end, LF), CR)
    if end == span.end:
        return at if text.may_grow(at, span) else int(span.stop)
    stage, dialogue.notes[0] = dialogue.stage[CLIENT], u8(data, end)
    if stage == _ACCOUNT and end > at:
        logins.begin(draft, span)
        logins.name_account(draft, data, at, end, span)
        dialogue.stage[CLIENT], draft.is_open = _NAMED, True
    elif stage in (_NAMED, _PASSWORD):  # it may be typed ahead of its prompt
        logins.begin(draft, span)
        logins.note_password(draft, data, at, end, span)
        dialogue.stage[CLIENT], draft.is_open, draft.tag = _VERDICT, False, stage
    elif stage >= _SHELL and end > at:
        content.note_command(dialogue, data, at, end, stage == _ROOT_SHELL)
    return end + 1


@checked_helper
def _take_output(dialogue: Record, draft: Record, data: Array, at: int, end: int, span: Record) -> None:
    stage = dialogue.stage[CLIENT]
    # A single character is an echo, of a name or of a password.
    is_prompt = end > at and span.end - at > 1 and span.end == span.stop
    sign = u8(data, end - 1) if is_prompt else 0
    if stage < _SHELL:
        prompt = text.ends_with(data, at, end, _PROMPTS)[0]
        if text.ends_with(data, at, end, _LAST_LOGIN)[0] != NOWHERE:
            prompt = NOWHERE
        verdict = text.search(data, at, end, _VERDICTS)[0]
        if stage == _VERDICT and prompt == 0 and draft.tag == _NAMED:
            draft.tag = _PASSWORD
            return
        if draft.row.kind and (verdict > 0 or (stage == _VERDICT and verdict and prompt != NOWHERE)):
            logins.settle(draft, FAILED)
            stage = _IDLE
        elif draft.row.kind and (verdict == 0 or (stage in (_NAMED, _VERDICT) and sign in _SHELL_PROMPTS)):
            logins.settle(draft, SUCCEEDED)
            stage = _SHELL
        if prompt != NOWHERE and stage < _SHELL:
            stage = _ACCOUNT if prompt else _PASSWORD
    else:
        content.add(dialogue, content.COMPROMISED, text.holds(data, at, end, _NOT_FOUND))
    if stage >= _SHELL and sign in _SHELL_PROMPTS:
        stage = _ROOT_SHELL if sign == _ROOT_PROMPT else _SHELL
        dialogue.content[content.ROOT_SHELL] |= 1 if stage == _ROOT_SHELL else 0
    dialogue.stage[CLIENT] = stage
