"""For each host and peer, the echoes that say something new.

Only what our host sends is evidence. Anyone can send it odd pings, and its kernel repeats them.
"""

from cloudidsd.detect.icmp_tunnel import MESSAGES
from cloudidsd.features.catalog import Feature
from cloudidsd.incidents import home
from cloudidsd.incidents.counting import tables as t
from cloudidsd.incidents.counting.detector import Counting
from cloudidsd.jit import Array, Record, helper, kernel
from cloudidsd.protocols.exchanges import ECHO
from cloudidsd.tables import mix
from cloudidsd.units import HOUR

FEATURES = (
    Feature("echo_messages", "the host sent {} echoes lately, each with a payload of its own"),
    Feature("echo_bytes", "a payload had {} bytes on average"),
    Feature("echo_sizes", "they came in {} sizes"),
    Feature("echo_turn_share", "at {%} of them, their size turned from growing to shrinking or back"),
    Feature("echo_text_share", "{%} of them were text"),
    Feature("echo_own_replies", "for each, there were {} replies that repeated no request"),
    Feature("echo_pace", "it sent {} of them a second"),
)
SENT, BYTES, SIZES, TURNS, TEXT, OWN_REPLIES, _COUNTS = range(7)
ROW = t.row_type(
    _COUNTS, *((name, "i8") for name in ("messages", "payload", "own_replies", "requests", "size", "trend"))
)

HALF_LIFE, PAUSE = HOUR, HOUR
_SIZE = 1


def is_enough(rows: Array, least: int) -> Array:
    enough: Array = rows["messages"] >= least
    return enough


def columns(rows: Array) -> list[Array]:
    counts = rows["counts"].T
    sent = counts[SENT]
    shares = t.share(counts[[TURNS, TEXT, OWN_REPLIES]], sent)
    return [sent, t.share(counts[BYTES], sent), counts[SIZES], *shares, t.pace(sent, rows)]


@kernel
def _count(exchanges: Array, until: int, least: int, table: t.Table, out: Array, zones: Array) -> int:
    count = 0
    for number in range(len(exchanges)):
        echo = exchanges[number]
        sides = home.sides_of(echo, zones) if echo.kind == ECHO else 0
        if not sides & (home.FROM_US | home.TO_US):
            continue
        count = t.hand_out(table, echo.clock, out, count)
        slot = t.slot_of_run(table, mix(t.SALT, echo.dst_high, echo.dst_low), echo, PAUSE, HALF_LIFE)
        row, is_reply, size = table.rows[slot], echo.server_first, echo.request_bytes + echo.reply_bytes
        row.requests += not is_reply
        # Where requests are not seen, no reply can be told from an echo.
        if not (t.mark_as_new(table.marks, row.run + size, echo.query) and row.requests):
            continue
        row.counts[OWN_REPLIES] += is_reply
        row.own_replies += is_reply
        we_ask = sides & home.FROM_US != 0
        if is_reply != we_ask:
            _note(row, echo, size, table.marks)
            if not we_ask:
                row.src_high, row.src_low, row.dst_high, row.dst_low = (
                    row.dst_high,
                    row.dst_low,
                    row.src_high,
                    row.src_low,
                )
                row.src_bytes, row.dst_bytes = row.dst_bytes, row.src_bytes
            if row.messages >= least:
                t.schedule(table, slot, echo.clock)
    return t.hand_out(table, until, out, count)


@helper
def _note(row: Record, echo: Record, size: int, marks: Array) -> None:
    counts, trend = row.counts, min(max(size - row.size, -1), 1)
    counts[SENT] += 1
    counts[BYTES] += size
    counts[SIZES] += t.mark_as_new(marks, row.run - _SIZE, size)
    counts[TURNS] += trend * row.trend < 0
    counts[TEXT] += echo.is_text
    row.messages, row.payload, row.size, row.trend = (
        row.messages + 1,
        row.payload + size,
        size,
        trend or row.trend,
    )
    t.keep_example(row, echo)


COUNTING = Counting("icmp_tunnel", FEATURES, MESSAGES, ROW, 4096, _count, is_enough, columns)
