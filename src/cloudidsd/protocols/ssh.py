"""SSH: banners, and the outcome of each attempt to log in, from the sizes of encrypted packets.

The server's first answer under encryption accepts the service, and always has 17 bytes inside. Every other
size is judged by how much larger it is, which takes the cipher and the MAC out of the matter.
"""

from cloudidsd.decode.fields import u8, u32
from cloudidsd.jit import Array, Record, checked_helper, checked_routine
from cloudidsd.protocols import logins, text
from cloudidsd.protocols.dialogues import CLIENT, SERVER
from cloudidsd.protocols.exchanges import BEGUN, FAILED, SUCCEEDED, TURNED_AWAY, UNKNOWN, UNRECOGNISED
from cloudidsd.units import MILLISECOND

_BANNERS = text.words(b"ssh-2.0-", b"ssh-1.")
_REFUSALS = text.words(b"not allowed at this time\r", b"exceeded maxstartups\r")
_DROPBEAR = text.words(b"ssh-2.0-dropbear")
_NEW_KEYS = 21
_KEY_EXCHANGE, _ENCRYPTED, _ACCEPTED, _TRYING = range(4)

# Places in a dialogue's notes. All but the first are sizes less the accept's.
_ACCEPT, _FAILURE, _FIRST_REQUEST, _DOUBTFUL, _LATEST_REPLY, _UNEXPLAINED = range(6)
_UNSET = -999

_SMALLEST_ACCEPT, _LARGEST_ACCEPT, _LONGEST_KEY_EXCHANGE = 36, 100, 16_384
# Replies
_SUCCESS, _DROPBEAR_SUCCESS, _PROMPT, _LIST_WITH_PROMPTS, _KEY_IS_KNOWN, _LONGEST_FAILURE = (
    -16,
    -8,
    16,
    24,
    48,
    64,
)
# Requests: the shortest, one with a password, one with a key, and OpenSSH's padded password
_ANY_REQUEST, _PASSWORD, _KEY, _PADDED_PASSWORD = 16, 32, 88, 104
_PASSWORD_DELAY = 200 * MILLISECOND  # PAM and Dropbear pause after a wrong password, and not after a key
_SESSION_REPLIES = 6


@checked_helper
def is_opening(data: Array, at: int, end: int, is_server: bool) -> bool:
    return text.begins(data, at, end, _BANNERS) or (is_server and text.begins(data, at, end, _REFUSALS))


@checked_routine
def read(dialogue: Record, draft: Record, data: Array, at: int, span: Record) -> int:
    """Takes a segment as one message."""
    stage, size = dialogue.stage[CLIENT], span.stop - at
    if not dialogue.words[span.role, 0] and text.begins(data, at, span.end, _BANNERS):
        end = text.find(data, at, text.find(data, at, span.end, text.LF), text.CR)
        text.copy(data, at, end, dialogue.words[span.role])
    if span.is_adrift and (stage != _KEY_EXCHANGE or span.role == CLIENT):
        dialogue.reader = UNRECOGNISED
    elif span.role == CLIENT:
        dialogue.count[CLIENT], dialogue.spoke_at = dialogue.count[CLIENT] + size, span.clock
        if stage == _KEY_EXCHANGE and _is_new_keys(data, at, span.end):
            dialogue.stage[CLIENT], dialogue.count[CLIENT] = _ENCRYPTED, size - 4 - u32(data, at)
        elif stage < _ACCEPTED and dialogue.count[CLIENT] > _LONGEST_KEY_EXCHANGE:
            dialogue.reader = UNRECOGNISED
    elif stage == _KEY_EXCHANGE:
        if not dialogue.words[SERVER, 0] and text.begins(data, at, span.end, _REFUSALS):
            logins.settle(draft, TURNED_AWAY)
            dialogue.reader = UNRECOGNISED
    elif stage == _ENCRYPTED:
        _await_accept(dialogue, size, span)
    else:
        _judge_reply(dialogue, draft, size - dialogue.notes[_ACCEPT], span)
    return int(span.stop)


@checked_helper
def _is_new_keys(data: Array, at: int, end: int) -> bool:
    return at + 6 <= end and u32(data, at) == u8(data, at + 4) + 2 and u8(data, at + 5) == _NEW_KEYS


@checked_helper
def _await_accept(dialogue: Record, size: int, span: Record) -> None:
    if dialogue.count[CLIENT] > 0 and _SMALLEST_ACCEPT <= size <= _LARGEST_ACCEPT and size % 4 == 0:
        dialogue.stage[CLIENT], dialogue.login, dialogue.notes[_ACCEPT] = _ACCEPTED, BEGUN, size
        dialogue.notes[_FAILURE] = dialogue.notes[_DOUBTFUL] = _UNSET
        dialogue.count[CLIENT], dialogue.count[SERVER] = 0, span.clock - dialogue.spoke_at
    else:
        dialogue.notes[_UNEXPLAINED] += 1
        if dialogue.notes[_UNEXPLAINED] > 2:
            dialogue.reader = UNRECOGNISED


@checked_routine
def _judge_reply(dialogue: Record, draft: Record, reply: int, span: Record) -> None:
    notes, is_asked = dialogue.notes, dialogue.count[CLIENT] > 0
    request, was_prompted = dialogue.count[CLIENT] - notes[_ACCEPT], notes[_LATEST_REPLY] == _PROMPT
    dialogue.count[CLIENT], notes[_LATEST_REPLY] = 0, reply
    if reply == _SUCCESS or (reply == _DROPBEAR_SUCCESS and _is_dropbear(dialogue)):
        _settle(dialogue, draft, SUCCEEDED, request, span)
    elif reply < _SUCCESS:  # what was taken for the accept was more than that
        dialogue.reader = UNRECOGNISED
    elif request == 0 and reply == 0 and not was_prompted:
        pass  # some clients ask for the service before each attempt
    elif dialogue.stage[CLIENT] == _ACCEPTED:
        # Most clients first try with nothing, to learn the methods. A banner may share the reply's segment.
        dialogue.stage[CLIENT], notes[_FIRST_REQUEST], notes[_DOUBTFUL] = _TRYING, request, request
        notes[_FAILURE] = reply if 0 <= reply <= _LONGEST_FAILURE else _UNSET
    elif request >= _KEY and reply >= _KEY_IS_KNOWN and reply != notes[_FAILURE]:
        notes[_DOUBTFUL] = _UNSET
    elif _is_failure(reply, notes[_FAILURE], was_prompted) and (
        was_prompted or not is_asked or request >= _ANY_REQUEST
    ):
        is_news, notes[_FAILURE], notes[_UNEXPLAINED] = is_asked or notes[_FAILURE] != _UNSET, reply, 0
        if not was_prompted and _asks_for_prompt(dialogue, request, reply):
            dialogue.stage[SERVER], notes[_DOUBTFUL] = 1, request
        elif is_news:
            _settle(dialogue, draft, FAILED, 0 if was_prompted and reply != _PROMPT else request, span)
    else:
        # After its last try, a client is told to go. After a success that went unseen, the talk goes on.
        notes[_UNEXPLAINED] += 1
        notes[_DOUBTFUL] = request if notes[_UNEXPLAINED] == 1 and reply != _PROMPT else _UNSET
        if notes[_UNEXPLAINED] >= _SESSION_REPLIES:
            _settle(dialogue, draft, SUCCEEDED, 0, span)


@checked_helper
def _is_dropbear(dialogue: Record) -> bool:
    return text.begins(dialogue.words[SERVER], 0, len(dialogue.words[SERVER]), _DROPBEAR)


@checked_helper
def _is_failure(reply: int, failure: int, was_prompted: bool) -> bool:
    """A failure lists the methods that are left, so it stays the same or shrinks."""
    if reply == failure:
        return True
    if reply % 8 or not 0 <= reply <= (_LONGEST_FAILURE if failure == _UNSET else failure):
        return False
    if reply == _PROMPT:
        return was_prompted and failure == _UNSET
    return not was_prompted or (failure == _UNSET and reply > 0)  # PAM ends with an empty prompt


@checked_helper
def _asks_for_prompt(dialogue: Record, request: int, failure: int) -> bool:
    """A server without PAM offers keyboard-interactive and then refuses it, once in each good login."""
    is_sized_so = 16 <= request - dialogue.notes[_FIRST_REQUEST] <= 32
    return bool(
        is_sized_so and failure >= _LIST_WITH_PROMPTS and not dialogue.stage[SERVER] and not dialogue.failures
    )


@checked_routine
def _settle(dialogue: Record, draft: Record, outcome: int, request: int, span: Record) -> None:
    is_slow = span.clock - dialogue.spoke_at - dialogue.count[SERVER] >= _PASSWORD_DELAY
    # OpenSSH pads a password to the size of a small key, though not of a signature.
    may_be_password = request <= _PADDED_PASSWORD and (is_slow or outcome == SUCCEEDED)
    draft.row.by_key, dialogue.notes[_DOUBTFUL] = request >= _KEY and not may_be_password, _UNSET
    logins.conclude(dialogue, draft, outcome)


@checked_routine
def conclude(dialogue: Record, draft: Record) -> None:
    """At the end, a refusal that nothing followed was of a real attempt, if that was large enough."""
    request = dialogue.notes[_DOUBTFUL]
    if dialogue.stage[CLIENT] == _TRYING and request >= _PASSWORD:
        draft.row.by_key = request > _PADDED_PASSWORD
        logins.settle(draft, FAILED)
    elif dialogue.login in (UNKNOWN, BEGUN) and dialogue.notes[_UNEXPLAINED] <= 1:
        logins.settle(draft, UNKNOWN)
