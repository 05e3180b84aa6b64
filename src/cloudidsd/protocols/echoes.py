"""ICMP echoes whose payload is not a ping's."""

from cloudidsd.decode.fields import u8
from cloudidsd.jit import Array, Record, checked_helper, checked_routine
from cloudidsd.protocols import text
from cloudidsd.protocols.exchanges import ECHO

_STAMP = 24  # pings begin with a time and an id, of at most this many bytes
_LOOKED_AT, _LEAST_FILL, _SHORTEST_TEXT = 96, 4, 3
_WINDOWS_WRAP = ord("a") - ord("w") & 0xFF


@checked_helper
def _is_fill(data: Array, at: int, end: int) -> bool:
    """One byte over and over, or counting up."""
    for position in range(at + 1, end):
        step = u8(data, position) - u8(data, position - 1) & 0xFF
        if step > 1 and step != _WINDOWS_WRAP:
            return False
    return True


@checked_routine
def is_ping(data: Array, at: int, end: int, stop: int) -> bool:
    """True also if too little was captured to tell."""
    end = min(end, at + _LOOKED_AT)
    if end - at >= _STAMP + _LEAST_FILL:
        return _is_fill(data, at + _STAMP, end)
    return (
        end < stop or end - at < _SHORTEST_TEXT or not text.is_text(data, at, end) or _is_fill(data, at, end)
    )


@checked_routine
def read(draft: Record, data: Array, at: int, span: Record, is_reply: bool) -> None:
    row, size, end = draft.row, span.stop - at, min(span.end, at + _LOOKED_AT)
    row.kind, row.server_first, row.server_last, draft.is_done = ECHO, is_reply, is_reply, True
    row.request_bytes, row.reply_bytes = (0, size) if is_reply else (size, 0)
    row.query, row.is_text = text.digest(span.seed, data, at, end), text.is_text(data, at, end)
