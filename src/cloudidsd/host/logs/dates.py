"""The times of access logs, as nanoseconds since 1970. Each is NOWHERE if it cannot be read."""

from cloudidsd.decode.clock import END_OF_TIME
from cloudidsd.decode.fields import u8
from cloudidsd.jit import Array, checked_helper, checked_routine
from cloudidsd.protocols import text
from cloudidsd.protocols.text import COLON, DOT, NOWHERE
from cloudidsd.units import SECOND

COMMON_SIZE = len("04/Jan/2027:13:38:43 +0000")
_ISO_SIZE = len("2027-01-04T13:38:43")
_MONTHS = text.words(*b"jan feb mar apr may jun jul aug sep oct nov dec".split())
_MINUS, _PLUS, _ZULU = b"-+Z"
_FAR = 1 << 48  # seconds, which put any time out of range
_DAYS_BEFORE_1970 = 719_468  # from the 1st of March of the year 0


@checked_routine
def common(data: Array, at: int) -> int:
    month = text.match(data, at + 3, at + 6, _MONTHS)[0] + 1
    seconds = _seconds(_digits(data, at + 7, 4), month, _digits(data, at, 2), data, at + 12)
    return _in_range(seconds - _zone(data, at + 21, at + COMMON_SIZE), 0)


@checked_routine
def iso(data: Array, at: int, end: int) -> int:
    if end - at <= _ISO_SIZE:
        return NOWHERE
    seconds = _seconds(
        _digits(data, at, 4), _digits(data, at + 5, 2), _digits(data, at + 8, 2), data, at + 11
    )
    fraction, at = _fraction(data, at + _ISO_SIZE, end)
    return _in_range(seconds - _zone(data, at, end), fraction)


@checked_routine
def unix(data: Array, at: int, end: int) -> int:
    seconds, at = text.number(data, at, end, 10)
    fraction, at = _fraction(data, at, end)
    return _in_range(seconds, fraction) if at == end else NOWHERE


@checked_helper
def _digits(data: Array, at: int, size: int) -> int:
    value, after = text.number(data, at, at + size, 10)
    return value if after == at + size else NOWHERE


@checked_helper
def _fraction(data: Array, at: int, end: int) -> tuple[int, int]:
    fraction, unit = 0, SECOND
    if at < end and u8(data, at) == DOT:
        at += 1
        while at < end and text.is_digit(data, at):
            unit //= 10
            fraction, at = fraction + (u8(data, at) & 15) * unit, at + 1
    return fraction, at


@checked_routine
def _seconds(year: int, month: int, day: int, data: Array, at: int) -> int:
    """The time of day is at `at`."""
    hour, minute, second = _digits(data, at, 2), _digits(data, at + 3, 2), _digits(data, at + 6, 2)
    if min(year, month - 1, day, hour, minute, second) < 0:
        return -_FAR
    # With March first, a leap day comes last.
    year, month = year - (month < 3), (month + 9) % 12
    days = year * 365 + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 1
    return (((days - _DAYS_BEFORE_1970) * 24 + hour) * 60 + minute) * 60 + second


@checked_routine
def _zone(data: Array, at: int, end: int) -> int:
    """How many seconds it is ahead."""
    if end - at == 1 and u8(data, at) == _ZULU:
        return 0
    if end - at < 5 or end - at != 5 + (u8(data, at + 3) == COLON) or u8(data, at) not in (_MINUS, _PLUS):
        return _FAR
    hours, minutes = _digits(data, at + 1, 2), _digits(data, end - 2, 2)
    if min(hours, minutes) == NOWHERE:
        return _FAR
    return (hours * 60 + minutes) * (-60 if u8(data, at) == _MINUS else 60)


@checked_helper
def _in_range(seconds: int, fraction: int) -> int:
    return seconds * SECOND + fraction if 0 <= seconds < END_OF_TIME // SECOND else NOWHERE
