"""For each site, the requests that it usually gets in a second, and what a surge of them is made of."""

import math

import numpy as np

from cloudidsd.detect.web import FLOOD_REQUESTS, paths, views
from cloudidsd.features.catalog import Feature
from cloudidsd.incidents.counting import tables as t
from cloudidsd.incidents.counting.detector import Counting
from cloudidsd.jit import Array, Record, helper, kernel
from cloudidsd.protocols import exchanges as x
from cloudidsd.protocols import text
from cloudidsd.tables import claim, mix
from cloudidsd.units import DAY, HOUR, SECOND

FEATURES = (
    Feature("surge_rate", "the site got {} requests in a second"),
    Feature("surge_factor", "that is {} times its usual peak"),
    Feature("surge_seconds", "the surge has lasted {} s"),
    Feature("surge_client_rate", "a client sent {} requests a second on average"),
    Feature("surge_top_share", "the busiest client sent {%} of the requests"),
    Feature(
        "surge_repeat_share", "{%} of the requests were for a path that their client had already asked for"
    ),
    Feature(
        "surge_asset_share", "{%} of the requests were for images, styles or the like, or for parts of a file"
    ),
    Feature("surge_referred_share", "{%} of the requests had a referrer"),
    Feature("surge_known_share", "{%} of the requests had credentials or a cookie"),
    Feature("surge_write_share", "{%} of the requests were not GET or HEAD"),
)
REQUESTS, CLIENT_SECONDS, TOP, REPEATS, ASSETS, REFERRED, KNOWN, WRITES, FAILED, _COUNTS = range(10)
ROW = t.row_type(
    _COUNTS,
    *(("known_since", "i8"), ("second", "i8"), ("in_second", "i8"), ("rate", "i8"), ("usual", "f8")),
    *(("seconds", "i8"), ("surged_in", "i8"), ("requests", "i8"), ("clients", "i8")),  # of the surge
    *(("lead", "i8"), ("top_high", "i8"), ("top_low", "i8")),  # a majority vote for the busiest client
)
SURGE_FACTOR, _LEAST_SECONDS = 5, 3
# In seconds. A site's first requests are usual. Then its peak follows a rise, but hardly a surge.
_ACQUAINTANCE, _RISE, _RISE_IN_A_SURGE, _FALL = 20, 300, 3600, 6 * 3600
_LULL, _LATE, _HALF_LIFE = 3, 10, 8
_READS = text.words(b"get", b"head")
_CLIENT, _CLIENT_SECOND = 1, 2


def is_enough(rows: Array, least: int) -> Array:
    enough: Array = (rows["seconds"] >= _LEAST_SECONDS) & (rows["counts"][:, REQUESTS] > 0)
    return enough


def columns(rows: Array) -> list[Array]:
    counts = rows["counts"].T
    return [
        *(rows["rate"], rows["rate"] / np.maximum(rows["usual"], 1), rows["seconds"]),
        t.share(counts[REQUESTS], counts[CLIENT_SECONDS]),
        *t.share(counts[[TOP, REPEATS, ASSETS, REFERRED, KNOWN, WRITES]], counts[REQUESTS]),
    ]


@kernel
def _count(exchanges: Array, until: int, least: int, table: t.Table, out: Array) -> int:
    count = 0
    for number in range(len(exchanges)):
        request = exchanges[number]
        if request.kind != x.REQUEST:
            continue
        count = t.hand_out(table, request.clock, out, count)
        slot, is_new = claim(
            table.cache, mix(table.state[0].seed, views.site_of(request), 0), request.clock, DAY
        )
        row, second = table.rows[slot], request.asked_at // SECOND
        if is_new or second < row.second - HOUR // SECOND:
            views.begin_run(table.rows, slot, request)
            row.known_since = row.second = second
        if second > row.second:
            _end_second(row, second, least)
        if row.seconds:
            row.counts[FAILED] += request.status >= 499 or request.status == x.NO_REPLY
        if second >= row.second - _LATE:  # else it is from a log that was written late
            row.in_second += 1
            if row.seconds and _note(row, request, table.marks) and row.seconds >= _LEAST_SECONDS:
                t.schedule(table, slot, request.clock)
    return t.hand_out(table, until, out, count)


@helper
def _end_second(row: Record, second: int, least: int) -> None:
    rate, is_known = row.in_second, row.second - row.known_since >= _ACQUAINTANCE
    is_surge = is_known and rate >= max(least, SURGE_FACTOR * row.usual)
    if is_surge:
        if not row.seconds:
            row.run, row.first_asked = mix(row.run, row.second, 0), row.second * SECOND
            row.requests, row.clients, row.lead, row.is_unproven = rate, 0, 0, False
            for count in range(_COUNTS):
                row.counts[count] = 0
        row.seconds, row.surged_in, row.rate = row.seconds + 1, row.second, rate
        row.usual += max(row.usual, 1) / _RISE_IN_A_SURGE
        if row.seconds % _HALF_LIFE == 0:
            t.halve(row)
    elif rate > row.usual:
        row.usual += (rate - row.usual) / (_RISE if is_known else 1)
    row.usual *= math.exp((row.second - second) / _FALL)
    row.second, row.in_second = second, 0
    if second - row.surged_in > _LULL:
        row.seconds = 0


@helper
def _note(row: Record, request: Record, marks: Array) -> bool:
    """Returns whether the request is the busiest client's."""
    counts, client = row.counts, mix(row.run, request.src_high, request.src_low)
    if not row.lead:
        row.top_high, row.top_low = request.src_high, request.src_low
    is_top: bool = request.src_high == row.top_high and request.src_low == row.top_low
    row.lead += 1 if is_top else -1
    row.requests, row.last_asked = row.requests + 1, max(row.last_asked, request.asked_at)
    row.clients += t.mark_as_new(marks, client + _CLIENT, 0)
    counts[REQUESTS] += 1
    counts[CLIENT_SECONDS] += t.mark_as_new(marks, client + _CLIENT_SECOND, row.second)
    counts[TOP] += is_top and row.lead > 1
    counts[REPEATS] += not t.mark_as_new(marks, client, paths.digest_of(request.path[:]))
    counts[ASSETS] += request.status == 206 or paths.describe(request.path[:])[0] & paths.ASSET != 0
    counts[REFERRED] += request.has_referrer
    counts[KNOWN] += request.has_cookie or request.authentication != x.ANONYMOUS
    counts[WRITES] += not paths.method_is(request, _READS)
    if is_top:
        t.keep_example(row, request)
    return is_top


COUNTING = Counting("http_flood", FEATURES, FLOOD_REQUESTS, ROW, 4096, _count, is_enough, columns)
