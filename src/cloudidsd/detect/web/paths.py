"""What sort of thing a path names, by its words."""

import re

import numpy as np

from cloudidsd.incidents import wording
from cloudidsd.jit import Array, Record, checked_routine, helper, widened
from cloudidsd.protocols import text
from cloudidsd.protocols.text import DOT, SLASH

ASSET, SCRIPT, HIDDEN, SECRET, ADMIN, LOGIN, SESSION, NUMBERED, SLUG = (1 << bit for bit in range(9))
_PUBLIC, _SECRET_AFTER_DOT, _JOINS = (1 << bit for bit in range(9, 12))
_WORD = 7  # a longer one is known by its first letters
_MANY_DIGITS, _WORDS_OF_A_SLUG = 3, 3
_TILDE, _PERCENT = b"~%"
_SEED = 0x2545F4914F6CDD1D

_EXTENSIONS = {
    ASSET: "jpg jpeg png gif webp avif heic svg ico css js mjs map woff woff2 ttf eot otf mp4 webm "
    "mp3 m4s ts pdf",
    SCRIPT: "php php3 php4 php5 phtml asp aspx ashx asmx jsp do action cgi pl cfm sh exe dll nsf bat",
    HIDDEN: "log conf config cfg ini inc yml yaml zip tar rar 7z tmp db mdb pem properties",
    HIDDEN | SECRET: "env sql bak old orig swp save sqlite sqlite3 dump key tfstate",
    _PUBLIC: "pub example sample dist template",
}
_NAMES = {
    _SECRET_AFTER_DOT: "env git svn hg aws ssh kube docker htpasswd npmrc netrc pgpass bash",
    HIDDEN | SECRET: "idrsa idecdsa ided25519 etcpasswd etcshadow",
    _JOINS: "id etc sign log j",
    ADMIN: "admin administrator backup backups bin cgi config console actuator database db debug dev install "
    "manager old phpinfo phpmyadmin pma private scripts secret server servlet setup shell sql temp "
    "test tmp wp",
    LOGIN: "login logon signin xmlrpc authenticate jsecurity dologin",
    SESSION: "auth session sessions token password",
}


def _dictionary(words: dict[int, str]) -> Array:
    """Rows of a packed word and its traits, in order."""
    traits: dict[int, int] = {}
    for trait, some in words.items():
        for word in some.split():
            packed = int.from_bytes(word.encode()[:_WORD])
            traits[packed] = traits.get(packed, 0) | trait
    return np.array(sorted(traits.items()), np.int64)


_BY_EXTENSION, _BY_NAME = _dictionary(_EXTENSIONS), _dictionary(_NAMES)
_WELL_KNOWN = text.words(b".well-known")


@helper
def _look_up(dictionary: Array, word: int) -> int:
    low, high = 0, len(dictionary) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if dictionary[middle, 0] < word else (low, middle)
    return widened(dictionary[low, 1]) if dictionary[low, 0] == word else 0


@helper
def digest_of(field: Array) -> int:
    return text.digest(_SEED, field, 0, text.length(field))


@helper
def method_is(request: Record, methods: Array) -> bool:
    return text.begins(request.method[:], 0, len(request.method), methods)


@checked_routine
def describe(path: Array) -> tuple[int, int, int, int]:
    """Its traits, its depth, the length of its last name, and its extension as a number."""
    end = text.length(path)
    end -= 1 if end > 1 and path[end - 1] == SLASH else 0
    traits = HIDDEN | SECRET if end and path[end - 1] == _TILDE else 0
    at = depth = name_at = extension = digits = words = word = size = 0
    while at < end:
        if not (text.is_letter(path, at) or text.is_digit(path, at)):
            is_hidden = path[at] == DOT and at > 0 and path[at - 1] in (SLASH, DOT)
            traits |= HIDDEN if is_hidden and not text.begins(path, at, end, _WELL_KNOWN) else 0
            if path[at] == SLASH:
                depth, name_at, extension, words = depth + 1, at + 1, 0, 0
                traits &= ~(ASSET | LOGIN | SESSION)  # only the last name tells these
            at += 3 if path[at] == _PERCENT else 1
            continue
        start, joined, joined_size, word, size = at, word, size, 0, 0
        while at < end and (text.is_letter(path, at) or text.is_digit(path, at)):
            digits += text.is_digit(path, at)
            if size < _WORD:
                word, size = word << 8 | text.lower(path, at), size + 1
            if joined_size < _WORD:
                joined, joined_size = joined << 8 | text.lower(path, at), joined_size + 1
            at += 1
        named, follows_dot = _look_up(_BY_NAME, word), start > 0 and path[start - 1] == DOT
        if traits & _JOINS:  # id_rsa, sign_in
            named |= _look_up(_BY_NAME, joined)
        traits = traits & ~_JOINS | named
        if follows_dot and start - 1 > name_at:
            traits, extension = traits & ~ASSET | _look_up(_BY_EXTENSION, word), word
        else:
            traits |= SECRET if follows_dot and named & _SECRET_AFTER_DOT else 0
            words += 1
    traits |= (NUMBERED if digits >= _MANY_DIGITS else 0) | (SLUG if words >= _WORDS_OF_A_SLUG else 0)
    return traits & ~SECRET if traits & (_PUBLIC | ASSET) else traits, depth, end - name_at, extension


def shown(path: bytes) -> str:
    """Without the names that may be tokens."""
    return wording.quoted(re.sub(rb"[^/.]{24,}|[^/.]*(?:\d[^/.\d]*){4,}", b"*", path))
