"""The counts behind KDD's 13 content features. features/catalog.py defines each."""

from cloudidsd.decode.fields import u8
from cloudidsd.jit import Array, Record, checked_helper, checked_routine
from cloudidsd.protocols import text
from cloudidsd.protocols.text import NOWHERE, SPACE

HOT, FAILED_LOGINS, LOGGED_IN, COMPROMISED, ROOT_SHELL, SU_ATTEMPTED, ROOT_COMMANDS = range(7)
FILE_CREATIONS, SHELLS, ACCESS_FILES, OUTBOUND_COMMANDS, HOST_LOGIN, GUEST_LOGIN = range(7, 13)

_MOST = 255
_SYSTEM_FOLDERS = text.words(b"/etc/", b"/bin/", b"/sbin/", b"/usr/", b"/dev/", b"/proc/", b"/root/")
_ACCESS_FILES = text.words(b"passwd", b"shadow", b".rhosts", b"hosts.equiv", b"sudoers", b"authorized_keys")
_LOCAL_PROGRAM, _BUILDERS = text.words(b"./"), text.words(b"gcc", b"cc", b"make", b"chmod")
_SWITCHERS = text.words(b"sudo", b"su")
_CREATORS = text.words(b"touch", b"mkdir", b"cp", b"mv", b"ln", b"vim", b"vi", b"nano", b"wget", b"tftp")
_SHELLS = text.words(b"sh", b"bash", b"csh", b"tcsh", b"ksh", b"zsh", b"dash", b"ash")
_ADMINISTRATORS = text.words(b"root", b"administrator", b"admin", b"adm")
_GUESTS = text.words(b"guest", b"anonymous", b"ftp", b"visitor")
_REDIRECTION = ord(">")


@checked_helper
def add(dialogue: Record, count: int, happened: bool) -> None:
    if happened and dialogue.content[count] < _MOST:
        dialogue.content[count] += 1


@checked_helper
def note_service(dialogue: Record, was_served: bool) -> None:
    if was_served:
        dialogue.content[LOGGED_IN] = 1


@checked_routine
def _is_one_of(data: Array, at: int, end: int, table: Array) -> bool:
    word, after = text.match(data, at, end, table)
    return word != NOWHERE and after == end


@checked_routine
def note_account(dialogue: Record, account: Array) -> None:
    """Of a login that succeeded."""
    dialogue.content[LOGGED_IN] = 1
    dialogue.content[HOST_LOGIN] = _is_one_of(account, 0, text.length(account), _ADMINISTRATORS)
    dialogue.content[GUEST_LOGIN] = _is_one_of(account, 0, text.length(account), _GUESTS)


@checked_routine
def note_path(dialogue: Record, data: Array, at: int, end: int) -> None:
    add(dialogue, HOT, text.holds(data, at, end, _SYSTEM_FOLDERS))
    add(dialogue, ACCESS_FILES, text.ends_with(data, at, end, _ACCESS_FILES)[0] != NOWHERE)


@checked_routine
def note_command(dialogue: Record, data: Array, at: int, end: int, as_root: bool) -> None:
    """A line typed at a shell."""
    program = program_end = text.find(data, at, end, SPACE)
    while program > at and u8(data, program - 1) != text.SLASH:
        program -= 1
    runs_own = text.begins(data, at, end, _LOCAL_PROGRAM) or _is_one_of(data, program, program_end, _BUILDERS)
    add(dialogue, HOT, runs_own or text.holds(data, at, end, _SYSTEM_FOLDERS))
    add(dialogue, ACCESS_FILES, text.holds(data, at, end, _ACCESS_FILES))
    add(dialogue, ROOT_COMMANDS, as_root)
    add(dialogue, SHELLS, _is_one_of(data, program, program_end, _SHELLS))
    redirects = text.find(data, at, end, _REDIRECTION) < end
    add(dialogue, FILE_CREATIONS, redirects or _is_one_of(data, program, program_end, _CREATORS))
    if _is_one_of(data, program, program_end, _SWITCHERS):
        dialogue.content[SU_ATTEMPTED] = 1
