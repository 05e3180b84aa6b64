"""Connection records as text, at the speed of the rest."""

import numpy as np

from cloudidsd.connections import reports as r
from cloudidsd.decode.packets import CARRIER, PIECE
from cloudidsd.features import traits
from cloudidsd.features.catalog import COLUMN, FEATURE_NAMES, FEATURES, KDD_COLUMNS, KDD_FEATURES
from cloudidsd.features.snapshots import Snapshots
from cloudidsd.jit import Array, Record, helper, kernel, widened
from cloudidsd.protocols.exchanges import SERVICES
from cloudidsd.units import SECOND

_IDENTITY = ("start", "src_ip", "src_port", "dest_ip", "dest_port", "proto")
_ZEEK = (
    "orig_h", "orig_p", "resp_h", "resp_p", "proto", "service", "duration", "orig_bytes", "resp_bytes",
    "conn_state", "orig_pkts", "resp_pkts", "tunnel_outer",
)  # fmt: skip
_SHOWN = {"csv": FEATURE_NAMES, "zeek": (), "kdd": FEATURE_NAMES[: len(KDD_FEATURES)], "kdd41": KDD_COLUMNS}
_CSV, _ZEEK_FORMAT = range(2)

_WORDS = ["-", "tcp", "udp", "icmp", "unknown_transport", *r.STATES, "-", *SERVICES[1:]]
_UNSET, _ZEEK_PROTOCOLS, _ZEEK_STATES, _ZEEK_SERVICES = 0, 1, 5, 5 + len(r.STATES)
_NUMBER = -1
_FIRST_WORD = np.full(len(FEATURES), _NUMBER)
for _column, _feature in enumerate(FEATURES):
    if _feature.values:
        _FIRST_WORD[_column] = len(_WORDS)
        _WORDS += _feature.values
_LETTERS = np.array(_WORDS, "S").view(np.uint8).reshape(len(_WORDS), -1)
_IS_FRACTION = np.array([feature.decimals > 0 for feature in FEATURES])
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_DIGIT_PAIRS = np.array([list(b"%02d" % number) for number in range(100)], np.uint8)
_SRC_BYTES, _DST_BYTES = COLUMN["src_bytes"], COLUMN["dst_bytes"]
_LONGEST_FIELD = 40
_FIRST_INEXACT = 1 << 24  # in float32
_COMMA, _TAB, _NEWLINE, _DOT, _COLON, _ZERO = b",\t\n.:0"


class RecordText:
    def __init__(self, layout: str) -> None:
        names = (*_IDENTITY * (layout == "csv"), *_SHOWN[layout])
        self.header = (("\t".join(_ZEEK) if layout == "zeek" else ",".join(names)) + "\n").encode()
        self._layout = list(_SHOWN).index(layout)
        self._columns = np.array([COLUMN[name] for name in _SHOWN[layout]], np.uint16)
        self._text = np.empty(0, np.uint8)

    def lines(self, records: Snapshots) -> memoryview:
        """Valid until the next call."""
        room = len(records.subjects) * (len(FEATURES) + len(_IDENTITY)) * _LONGEST_FIELD
        if len(self._text) < room:
            self._text = np.empty(room, np.uint8)
        size = _write_lines(records.subjects, records.features, self._layout, self._columns, self._text)
        return self._text[:size].data


@kernel
def _write_lines(subjects: Array, features: Array, layout: int, columns: Array, text: Array) -> int:
    at = 0
    for number in range(len(subjects)):
        subject = subjects[number]
        if layout == _ZEEK_FORMAT:
            if subject.marks & PIECE:
                continue
            at = _zeek_fields(text, at, subject)
        else:
            if layout == _CSV:
                at = _put(text, _seconds(text, at, subject.start), _COMMA)
                at = _endpoint(text, at, subject, True, _COMMA)
                at = _endpoint(text, at, subject, False, _COMMA)
                at = _put(text, _number(text, at, subject.protocol), _COMMA)
            at = _feature_fields(text, at, subject, features[number], columns)
        text[at - 1] = _NEWLINE
    return at


@helper
def _feature_fields(text: Array, at: int, subject: Record, row: Array, columns: Array) -> int:
    is_icmp = traits.protocol_class(subject.protocol) == traits.ICMP_CLASS  # its column adds the headers
    for column in columns:
        value = row[column]
        if _FIRST_WORD[column] != _NUMBER:
            at = _word(text, at, _FIRST_WORD[column] + int(value))
        elif _IS_FRACTION[column]:
            at = _fraction(text, at, value)
        elif value >= _FIRST_INEXACT and column in (_SRC_BYTES, _DST_BYTES) and not is_icmp:
            at = _number(text, at, subject.src_bytes if column == _SRC_BYTES else subject.dst_bytes)
        else:
            at = _number(text, at, int(value))
        at = _put(text, at, _COMMA)
    return at


@helper
def _fraction(text: Array, at: int, value: float) -> int:
    """With two decimals. Unsigned numbers divide faster."""
    hundredths, hundred = np.uint64(int(value * 100.0 + 0.5)), np.uint64(100)
    at = _put(text, _number(text, at, widened(hundredths // hundred)), _DOT)
    digits = _DIGIT_PAIRS[hundredths % hundred]
    return _put(text, _put(text, at, digits[0]), digits[1])


@helper
def _zeek_fields(text: Array, at: int, subject: Record) -> int:
    src_is_orig, protocol = not subject.reply_only, traits.protocol_class(subject.protocol)
    at = _endpoint(text, at, subject, src_is_orig, _TAB)
    at = _endpoint(text, at, subject, not src_is_orig, _TAB)
    at = _put(text, _word(text, at, _ZEEK_PROTOCOLS + protocol), _TAB)
    at = _put(text, _word(text, at, _ZEEK_SERVICES + subject.service), _TAB)
    at = _put(
        text, _seconds(text, at, subject.duration) if subject.duration else _word(text, at, _UNSET), _TAB
    )
    for is_src in (src_is_orig, not src_is_orig):
        size = subject.src_bytes if is_src else subject.dst_bytes
        # Zeek takes no account of a side that it never saw.
        if protocol == traits.OTHER_CLASS or not (subject.src_packets if is_src else subject.dst_packets):
            size = 0
        at = _put(text, _number(text, at, size) if subject.duration else _word(text, at, _UNSET), _TAB)
    at = _put(text, _word(text, at, _ZEEK_STATES + subject.state), _TAB)
    for is_src in (src_is_orig, not src_is_orig):
        at = _put(text, _number(text, at, subject.src_packets if is_src else subject.dst_packets), _TAB)
    return _put(text, _number(text, at, 1 if subject.marks & CARRIER else 0), _TAB)


@helper
def _endpoint(text: Array, at: int, subject: Record, is_src: bool, separator: int) -> int:
    high, low = (subject.src_high, subject.src_low) if is_src else (subject.dst_high, subject.dst_low)
    if high == 0 and low >> 32 == 0xFFFF:
        for shift in range(24, -1, -8):
            at = _put(text, _number(text, at, low >> shift & 0xFF), _DOT)
        at -= 1
    else:
        at = _ipv6(text, at, high, low)
    at = _put(text, at, separator)
    return _put(text, _number(text, at, subject.src_port if is_src else subject.dst_port), separator)


@helper
def _group(high: int, low: int, position: int) -> int:
    return (high if position < 4 else low) >> (48 - position % 4 * 16) & 0xFFFF


@helper
def _ipv6(text: Array, at: int, high: int, low: int) -> int:
    """RFC 5952: the first longest run of two or more zero groups becomes `::`."""
    gap_start, gap_length, run = 8, 1, 0
    for position in range(8):
        run = 0 if _group(high, low, position) else run + 1
        if run > gap_length:
            gap_start, gap_length = position - run + 1, run
    for position in range(8):
        if position == gap_start:
            at = _put(text, _put(text, at, _COLON), _COLON)
        elif not gap_start < position < gap_start + gap_length:
            if position not in (0, gap_start + gap_length):
                at = _put(text, at, _COLON)
            group = _group(high, low, position)
            for shift in range(12, -1, -4):
                if group >> shift or shift == 0:
                    at = _put(text, at, _HEX[group >> shift & 15])
    return at


@helper
def _seconds(text: Array, at: int, time: int) -> int:
    whole, microseconds = divmod((time + 500) // 1000, SECOND // 1000)
    at = _number(text, at, whole)
    stop = _number(
        text, at, 1_000_000 + microseconds
    )  # the leading 1 keeps the zeros, and makes way for the dot
    text[at] = _DOT
    return stop


@helper
def _number(text: Array, at: int, value: int) -> int:
    if value < 10:
        return _put(text, at, _ZERO + max(value, 0))
    ten = np.uint64(10)
    rest, stop = np.uint64(value), at
    while rest:
        rest, stop = rest // ten, stop + 1
    rest = np.uint64(value)
    for position in range(stop - 1, at - 1, -1):
        text[np.uint64(position)] = np.uint64(_ZERO) + rest % ten
        rest //= ten
    return stop


@helper
def _word(text: Array, at: int, word: int) -> int:
    for letter in _LETTERS[word]:
        if not letter:
            break
        at = _put(text, at, letter)
    return at


@helper
def _put(text: Array, at: int, byte: int) -> int:
    text[np.uint64(at)] = byte
    return at + 1
