"""Numbers as an explanation says them."""

from collections.abc import Sequence

from cloudidsd.units import HOUR, MINUTE, SECOND

_MOST_LISTED = 12
_PROTOCOL_NAMES = {1: "ICMP", 6: "TCP", 17: "UDP", 47: "GRE", 50: "ESP", 58: "ICMPv6", 132: "SCTP"}


def protocol_name(number: int) -> str:
    return _PROTOCOL_NAMES.get(number, f"IP protocol {number}")


def protocol_keyword(number: int) -> str:
    """As it is stored and typed: tcp, udp, icmp, or else its number."""
    return _PROTOCOL_NAMES.get(number, str(number)).lower()


def counted(number: float, noun: str) -> str:
    return f"{round(number):,} {noun}" + ("" if round(number) == 1 else "s")


def span(nanoseconds: float) -> str:
    if nanoseconds >= 2 * HOUR:
        return f"{nanoseconds / HOUR:.1f} h"
    if nanoseconds >= 2 * MINUTE:
        return f"{nanoseconds / MINUTE:.0f} min"
    seconds = nanoseconds / SECOND
    return f"{seconds:.0f} s" if seconds >= 10 else f"{max(seconds, 0.01):.2g} s"


def share(fraction: float) -> str:
    return f"{min(max(fraction, 0), 1):.0%}"


def size(count: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return counted(count, "byte")


def listed(values: Sequence[int]) -> str:
    rest = len(values) - _MOST_LISTED
    return ", ".join(map(str, values[:_MOST_LISTED])) + (f" and {rest:,} more" if rest > 0 else "")


def quoted(text: bytes) -> str:
    """Text that an attacker chose, with what cannot be printed as escapes."""
    return repr(text.decode(errors="replace"))[1:-1]
