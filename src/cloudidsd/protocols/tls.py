"""TLS: the server name, ALPN and JA4 of a client's hello. JA4 is FoxIO's method, under the BSD licence."""

from typing import NamedTuple

import numpy as np

from cloudidsd.decode.fields import u8, u16
from cloudidsd.jit import Array, Record, checked_helper, checked_routine, widened
from cloudidsd.protocols import sha256, text
from cloudidsd.protocols.dialogues import CLIENT, SERVER
from cloudidsd.protocols.exchanges import UNRECOGNISED
from cloudidsd.protocols.text import COMMA, NOWHERE
from cloudidsd.tables import mix

JA4, ALPN = 0, 1
"""Places in a dialogue's `words`."""

_HANDSHAKE, _APPLICATION_DATA, _CLIENT_HELLO, _SERVER_HELLO = 0x1603, 0x1703, 1, 2
_RECORD_HEAD, _VERSION, _SESSION_ID, _LONGEST_RECORD = 5, 9, 43, 18_432
_SERVER_NAME, _SIGNATURES, _ALPN, _VERSIONS = 0, 13, 16, 43
_MOST_CODES, _LONGEST_ALPN = 256, 15
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_VERSION_NAMES = np.frombuffer(b"s31011121300", np.uint8)
_SSL_3, _TLS_1_3 = 0x300, 0x304
_KNOWN_HASHES, _KNOWN = 1024, np.dtype([("digest", "i8"), ("bits", "i8")])
_SPARE_BITS = 9  # so that the sum of all codes' digests cannot overflow
_TCP, _DOMAIN, _ADDRESS, _ZERO, _JOINER = b"tdi0_"


class Scratch(NamedTuple):
    codes: Array
    message: Array
    hashing: Array
    known: Array
    """Few clients differ, so hashes are kept by a far cheaper digest of their codes. Its seed is secret."""


def new_scratch() -> Scratch:
    message = np.zeros(2 * 5 * _MOST_CODES + 2 * sha256.BLOCK, np.uint8)
    known = np.zeros(_KNOWN_HASHES, _KNOWN)
    return Scratch(
        np.zeros(2 * _MOST_CODES, np.int64), message, np.zeros(sha256.SCRATCH_WORDS, np.int64), known
    )


@checked_helper
def hello_from(data: Array, at: int, end: int) -> int:
    """CLIENT or SERVER if a hello begins here, or else NOWHERE."""
    if at + _RECORD_HEAD >= end or u16(data, at) != _HANDSHAKE or u8(data, at + 2) > 4:
        return NOWHERE
    kind = u8(data, at + _RECORD_HEAD)
    return CLIENT if kind == _CLIENT_HELLO else SERVER if kind == _SERVER_HELLO else NOWHERE


@checked_helper
def is_application_data(data: Array, at: int, end: int) -> bool:
    if at + _RECORD_HEAD > end or u16(data, at) != _APPLICATION_DATA:
        return False
    return 1 <= u8(data, at + 2) <= 3 and u16(data, at + 3) <= _LONGEST_RECORD


@checked_routine
def read(dialogue: Record, draft: Record, data: Array, at: int, span: Record, scratch: Scratch) -> int:
    if span.role != CLIENT or hello_from(data, at, span.end) != CLIENT:
        dialogue.reader = UNRECOGNISED
        return int(span.stop)
    stop = at + _RECORD_HEAD + u16(data, at + 3)
    end = min(stop, span.end)
    ciphers = _past(data, at + _SESSION_ID, end, 1)
    extensions = _past(data, _past(data, ciphers, end, 2), end, 1)
    # What a first segment says is taken at once, since the second may never be seen.
    version, signatures, alpn, has_name = _read_extensions(dialogue, draft, data, extensions + 2, end, span)
    if stop > span.end and text.may_grow(at, span):
        return at
    dialogue.reader, dialogue.was_cut = UNRECOGNISED, stop > end
    if stop == end and extensions <= end and at + _VERSION + u16(data, at + 7) == stop:
        ja4 = dialogue.words[JA4]
        _write_head(ja4, version or u16(data, at + _VERSION), has_name, data, alpn)
        _write_ciphers(ja4, data, ciphers, scratch, span.seed)
        _write_extensions(ja4, data, extensions + 2, end, signatures, scratch, span.seed)
    return stop


@checked_helper
def _past(data: Array, at: int, end: int, width: int) -> int:
    """The end of a vector whose length takes `width` bytes. It is past `end` if the vector is."""
    if at + width > end:
        return end + 1
    return at + width + (u8(data, at) if width == 1 else u16(data, at))


@checked_helper
def _is_grease(code: int) -> bool:
    return code & 0x0F0F == 0x0A0A and code >> 8 == code & 0xFF


@checked_helper
def _read_extensions(
    dialogue: Record, draft: Record, data: Array, at: int, end: int, span: Record
) -> tuple[int, int, int, bool]:
    """The highest version, where the signature algorithms and the first ALPN are, and if there is a name."""
    version, signatures, alpn, has_name = 0, NOWHERE, NOWHERE, False
    while _past(data, at + 2, end, 2) <= end:
        kind, body, after = u16(data, at), at + 4, _past(data, at + 2, end, 2)
        if kind == _SERVER_NAME:
            has_name = True
            if _past(data, body + 3, after, 2) <= after:
                text.copy_name(data, body + 5, _past(data, body + 3, after, 2), draft.row.name[:])
                span.claims_name = True
        elif kind == _ALPN and body + 3 < _past(data, body + 2, after, 1) <= after:
            alpn = body + 2
            text.copy(data, alpn + 1, alpn + 1 + min(u8(data, alpn), _LONGEST_ALPN), dialogue.words[ALPN])
        elif kind == _SIGNATURES and _past(data, body, after, 2) <= after:
            signatures = body
        elif kind == _VERSIONS:
            for place in range(body + 1, after - 1, 2):
                version = version if _is_grease(u16(data, place)) else max(version, u16(data, place))
        at = after
    return version, signatures, alpn, has_name


@checked_helper
def _write_head(ja4: Array, version: int, has_name: bool, data: Array, alpn: int) -> None:
    name = 2 * (version - _SSL_3 if _SSL_3 <= version <= _TLS_1_3 else _TLS_1_3 - _SSL_3 + 1)
    ja4[0], ja4[1], ja4[2] = _TCP, _VERSION_NAMES[name], _VERSION_NAMES[name + 1]
    ja4[3], ja4[8], ja4[9] = _DOMAIN if has_name else _ADDRESS, _ZERO, _ZERO
    if alpn != NOWHERE:
        first, last = alpn + 1, alpn + u8(data, alpn)
        if _is_alphanumeric(data, first) and _is_alphanumeric(data, last):
            ja4[8], ja4[9] = u8(data, first), u8(data, last)
        else:
            ja4[8], ja4[9] = _HEX[u8(data, first) >> 4], _HEX[u8(data, last) & 15]


@checked_helper
def _is_alphanumeric(data: Array, at: int) -> bool:
    return text.is_letter(data, at) or text.is_digit(data, at)


@checked_helper
def _write_ciphers(ja4: Array, data: Array, at: int, scratch: Scratch, seed: int) -> None:
    count = 0
    for place in range(at + 2, at + 1 + u16(data, at), 2):
        scratch.codes[count] = code = u16(data, place)
        if count < _MOST_CODES and not _is_grease(code):
            count += 1
    _write_part(ja4, 4, count, 10, _hash_of(scratch, count, count, seed))


@checked_helper
def _write_extensions(
    ja4: Array, data: Array, at: int, end: int, signatures: int, scratch: Scratch, seed: int
) -> None:
    count = listed = 0
    while _past(data, at + 2, end, 2) <= end:
        code, at = u16(data, at), _past(data, at + 2, end, 2)
        if count < _MOST_CODES and not _is_grease(code):
            count += 1
            if code not in (_SERVER_NAME, _ALPN):
                scratch.codes[listed] = code
                listed += 1
    total = listed
    if signatures != NOWHERE:
        for place in range(signatures + 2, signatures + 1 + min(u16(data, signatures), 2 * _MOST_CODES), 2):
            scratch.codes[total] = code = u16(data, place)
            if not _is_grease(code):
                total += 1
    _write_part(ja4, 6, count, 23, _hash_of(scratch, listed, total, seed))


@checked_routine
def _hash_of(scratch: Scratch, to_sort: int, total: int, seed: int) -> int:
    """Of the first codes in sorted order, and then the rest in their own."""
    digest = 0
    for place in range(total):
        digest += mix(seed, scratch.codes[place], max(place + 1 - to_sort, 0)) >> _SPARE_BITS
    known = scratch.known[digest & _KNOWN_HASHES - 1]
    if known.digest != digest:
        _sort(scratch.codes, to_sort)
        size = 0
        for place in range(total):
            joiner = _JOINER if place == to_sort else COMMA
            size = _list_code(scratch.message, size, scratch.codes[place], joiner)
        known.bits = sha256.first_48_bits(scratch.message, size, scratch.hashing) if size else 0
        known.digest = digest
    return widened(known.bits)


@checked_helper
def _sort(codes: Array, count: int) -> None:
    for done in range(count):
        place, code = done, codes[done]
        while place and codes[place - 1] > code:
            codes[place], place = codes[place - 1], place - 1
        codes[place] = code


@checked_helper
def _list_code(message: Array, size: int, code: int, joiner: int) -> int:
    if size:
        message[size], size = joiner, size + 1
    for digit in range(4):
        message[size + digit] = _HEX[code >> 12 - 4 * digit & 15]
    return size + 4


@checked_helper
def _write_part(ja4: Array, count_at: int, count: int, hash_at: int, bits: int) -> None:
    ja4[count_at], ja4[count_at + 1] = _ZERO + min(count, 99) // 10, _ZERO + min(count, 99) % 10
    ja4[hash_at] = _JOINER
    for digit in range(12):
        ja4[hash_at + 1 + digit] = _HEX[bits >> 44 - 4 * digit & 15]
