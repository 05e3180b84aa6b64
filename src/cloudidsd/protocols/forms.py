"""The account and password in a query string, a form or a JSON body, known by the names of their fields."""

from cloudidsd.decode.fields import u8
from cloudidsd.jit import Array, checked_helper, checked_routine
from cloudidsd.protocols import text
from cloudidsd.protocols.text import COLON, CR, NOWHERE, QUOTE, SPACE

_PASSWORDS = text.words(b"password", b"passwd", b"passphrase", b"userpass", b"pwd", b"pass", b"pw")
_ACCOUNTS = text.words(b"username", b"user_name", b"userid", b"user", b"login", b"email", b"account", b"log")
_LONG_WORD = 5  # a shorter one must stand alone: "bypass" and "catalog" are neither
_ENCODED_BRACKET, _PART_BODY = text.words(b"%5d"), text.words(b'"\r\n\r\n')
_EQUALS, _AMPERSAND, _BRACKET, _BACKSLASH = b"=&]\\"


@checked_routine
def credentials(seed: int, data: Array, at: int, end: int) -> tuple[int, int]:
    """Digests of the account, and of account and password. The second is 0 if there is no password."""
    account = password = 0
    position = at
    while position < end and not (account and password):
        byte = u8(data, position)
        is_json = byte == COLON and position > at and u8(data, position - 1) in (QUOTE, SPACE)
        is_part = byte == QUOTE and text.begins(data, position, end, _PART_BODY)
        if byte == _EQUALS or is_json or is_part:
            key_end = _key_end(data, at, position)
            is_password = not password and _is_key(data, at, key_end, _PASSWORDS)
            if is_password or (not account and _is_key(data, at, key_end, _ACCOUNTS)):
                start, position = _value(data, position, end, is_json, is_part)
                value = text.digest(seed, data, start, position) if position > start else 0
                account, password = (account, value) if is_password else (value, password)
        position += 1
    return account, password and (account * 3 ^ password) | 1


@checked_helper
def _key_end(data: Array, at: int, end: int) -> int:
    while end > at and u8(data, end - 1) in (QUOTE, SPACE, _BRACKET):
        end -= 1
    return end - 3 if end - 3 >= at and text.begins(data, end - 3, end, _ENCODED_BRACKET) else end


@checked_routine
def _is_key(data: Array, at: int, end: int, table: Array) -> bool:
    word, start = text.ends_with(data, at, end, table)
    if word == NOWHERE:
        return False
    is_capital = u8(data, start) != text.lower(data, start)
    is_escaped = start - 3 >= at and u8(data, start - 3) == 0x25
    return (
        end - start >= _LONG_WORD
        or start == at
        or is_capital
        or is_escaped
        or not text.is_letter(data, start - 1)
    )


@checked_helper
def _value(data: Array, at: int, end: int, is_json: bool, is_part: bool) -> tuple[int, int]:
    if is_part:
        return at + 5, text.find(data, at + 5, end, CR)
    if not is_json:
        return at + 1, text.find(data, at + 1, end, _AMPERSAND)
    start = stop = text.trim(data, at + 1, end)[0] + 1
    if start > end or u8(data, start - 1) != QUOTE:  # a number or a switch
        return at, at
    while stop < end and u8(data, stop) != QUOTE:
        stop += 2 if u8(data, stop) == _BACKSLASH else 1
    return start, min(stop, end)
