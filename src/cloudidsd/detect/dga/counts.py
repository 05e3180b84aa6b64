"""For each host, the oddly spelled registered domains that it asks for, and how many of them do not exist.

Domains that are spelled like words are only counted, so they can neither hide the others nor add to them.
"""

from cloudidsd.detect.dga import DOMAINS
from cloudidsd.features.catalog import Feature
from cloudidsd.incidents.counting import tables as t
from cloudidsd.incidents.counting.detector import Counting
from cloudidsd.incidents.counting.lookups import is_our_lookup
from cloudidsd.jit import Array, Record, checked_helper, checked_kernel
from cloudidsd.protocols import domains, spelling, suffixes, text
from cloudidsd.units import HOUR

FEATURES = (
    Feature("dga_domains", "the host asked for {} oddly spelled domains lately that do not exist"),
    Feature("dga_missing_share", "{%} of the oddly spelled domains that it asked for do not exist"),
    Feature("dga_odd_share", "{%} of the domains that do not exist are oddly spelled"),
    Feature("dga_length", "their names have {} characters on average"),
    Feature("dga_odd_pairs", "{%} of their pairs of characters are rare in words"),
    Feature("dga_same_length_share", "{%} of them are as long as the one before"),
    Feature("dga_kin_share", "{%} of them have a hyphen, or begin as the one before"),
    Feature("dga_mail_share", "{%} of them were first asked for as a mail server does"),
    Feature("dga_pace", "it tried {} of them a second"),
)
MISSING, FOUND, PLAIN_MISSING, LENGTH, ODD, SAME_LENGTH, KIN, MAIL, _COUNTS = range(9)
ROW = t.row_type(_COUNTS, ("domains", "i8"), ("length", "i8"), ("example", "S63"))

HALF_LIFE, PAUSE = HOUR, 3 * HOUR
_SHORTEST, _ODD_SHARE = 6, 0.3
_NO_SUCH_NAME = 3
_MAIL_TYPES = (15, 16)  # MX, TXT
_INTERNATIONAL = text.words(b"xn--")


def is_enough(rows: Array, least: int) -> Array:
    enough: Array = rows["domains"] >= least
    return enough


def columns(rows: Array) -> list[Array]:
    counts = rows["counts"].T
    missing = counts[MISSING]
    return [
        missing,
        *t.share(missing, missing + counts[[FOUND, PLAIN_MISSING]]),
        t.share(counts[LENGTH], missing),
        t.share(counts[ODD], counts[LENGTH]),
        *t.share(counts[[SAME_LENGTH, KIN, MAIL]], missing),
        t.pace(missing, rows),
    ]


@checked_kernel
def _count(
    exchanges: Array, until: int, least: int, table: t.Table, out: Array, zones: Array, public: Array
) -> int:
    count = 0
    for number in range(len(exchanges)):
        lookup = exchanges[number]
        if not is_our_lookup(lookup, zones) or lookup.status not in (0, _NO_SUCH_NAME):
            continue
        name, size = lookup.name[:], text.length(lookup.name[:])
        domain, suffix, is_public = suffixes.split(name, size, public)
        length, is_missing = suffix - 1 - domain, lookup.status == _NO_SUCH_NAME
        # That a name deep within a domain is missing says nothing of the domain.
        is_deep = suffixes.label_before(name, domain - 1) > 0
        if not is_public or length < _SHORTEST or (is_missing and is_deep):
            continue
        _, joints, odd = spelling.describe(name, domain, suffix - 1)
        is_odd = odd >= _ODD_SHARE * (length - 1) and not text.begins(name, domain, size, _INTERNATIONAL)
        if not (is_odd or is_missing):
            continue
        count = t.hand_out(table, lookup.clock, out, count)
        slot = t.slot_of_run(table, t.SALT, lookup, PAUSE, HALF_LIFE)
        row = table.rows[slot]
        if not t.mark_as_new(table.marks, row.run, domains.digest_of(name, domain, size)):
            continue
        row.counts[PLAIN_MISSING if not is_odd else MISSING if is_missing else FOUND] += 1
        if is_odd and is_missing:
            _note(row, lookup, length, odd)
            row.counts[KIN] += joints > 0 or (
                name[domain] == row.example[0] and name[domain + 1] == row.example[1]
            )
            text.copy(name, domain, size, row.example[:])
            if row.domains >= least:
                t.schedule(table, slot, lookup.clock)
    return t.hand_out(table, until, out, count)


@checked_helper
def _note(row: Record, lookup: Record, length: int, odd: int) -> None:
    row.counts[LENGTH] += length
    row.counts[ODD] += odd
    row.counts[SAME_LENGTH] += length == row.length
    row.counts[MAIL] += lookup.query_type in _MAIL_TYPES
    if not row.domains:
        row.first_asked = lookup.asked_at
    row.domains, row.length = row.domains + 1, length
    t.keep_example(row, lookup)


COUNTING = Counting("dga", FEATURES, DOMAINS, ROW, 4096, _count, is_enough, columns)
