"""For each host and domain, what the names that were never asked before have carried.

A label counts once for each place in the domain's tree, so a name adds only what no earlier one has said.
"""

from cloudidsd.decode.fields import u8
from cloudidsd.detect.dns_tunnel import NAMES
from cloudidsd.features.catalog import Feature
from cloudidsd.incidents.counting import tables as t
from cloudidsd.incidents.counting.detector import Counting
from cloudidsd.incidents.counting.lookups import is_our_lookup
from cloudidsd.jit import Array, Record, checked_helper, checked_kernel, checked_routine
from cloudidsd.protocols import domains, spelling, suffixes, text
from cloudidsd.protocols import exchanges as x
from cloudidsd.protocols.text import DOT
from cloudidsd.units import HOUR

FEATURES = (
    Feature("dns_names", "the host asked for {} new names under the domain lately"),
    Feature("dns_bytes", "those names held {} new characters"),
    Feature("dns_name_bytes", "a name held {} new characters on average"),
    Feature("dns_label_bytes", "a name's longest new label had {} characters on average"),
    Feature("dns_pace", "it asked for {} new names a second"),
    Feature("dns_odd_share", "{%} of the pairs of characters are rare in words"),
    Feature("dns_digit_share", "{%} of the characters are digits"),
    Feature("dns_hyphens", "a name had {} hyphens on average"),
    Feature("dns_repeat_share", "{%} of the look-ups were for a name that it had asked for before"),
    Feature("dns_spelled_share", "{%} of the names spell an address"),
    Feature("dns_nested_share", "{%} of the names hold another domain, or a label such as _domainkey"),
    Feature("dns_rare_type_share", "{%} of the look-ups were for records other than addresses, such as TXT"),
    Feature("dns_missing_share", "{%} of the names did not exist"),
    Feature("dns_address_share", "{%} of the names led to an address that no earlier one did"),
    Feature("dns_alias_share", "{%} of the names led to addresses through an alias"),
    Feature("dns_labels", "a name had {} new labels on average"),
    Feature("dns_zone_share", "{%} of the look-ups were for NS or SOA records"),
    Feature("dns_answer_bytes", "an answer held {} bytes on average"),
)
NEW, BYTES, LONGEST, ODD, DIGITS, JOINTS, REPEATS, SPELLED, NESTED, RARE, MISSING, ADDRESSES = range(12)
ALIASES, LABELS, ZONE, ANSWER_BYTES, _COUNTS = range(12, 17)
ROW = t.row_type(_COUNTS, ("names", "i8"), ("characters", "i8"), ("answered", "i8"), ("domain", "S127"))

HALF_LIFE, PAUSE = HOUR, 2 * HOUR
_SHORTEST = 4  # before the domain; `www` carries nothing
_LONGEST_SUFFIX = 16  # of a private network's names
_ADDRESS_TYPES = (1, 12, 28, 64, 65)  # A, PTR, AAAA, SVCB, HTTPS
_ZONE_TYPES = (2, 6)  # NS, SOA
_NO_SUCH_NAME = 3
_NIBBLES, _DASH, _UNDERSCORE = 24, ord("-"), ord("_")
_GENERIC = text.words(b"com.", b"net.", b"org.", b"io.", b"co.")
_LABEL, _TYPE, _ADDRESS = 1, 2, 3


def is_enough(rows: Array, least: int) -> Array:
    enough: Array = rows["names"] >= least
    return enough


def columns(rows: Array) -> list[Array]:
    counts = rows["counts"].T
    return [
        *(counts[NEW], counts[BYTES], *t.share(counts[[BYTES, LONGEST]], counts[NEW])),
        t.pace(counts[NEW], rows),
        *t.share(counts[[ODD, DIGITS]], counts[BYTES]),
        t.share(counts[JOINTS], counts[NEW]),
        t.share(counts[REPEATS], counts[REPEATS] + counts[NEW]),
        *t.share(
            counts[[SPELLED, NESTED, RARE, MISSING, ADDRESSES, ALIASES, LABELS, ZONE, ANSWER_BYTES]],
            counts[NEW],
        ),
    ]


@checked_kernel
def _count(
    exchanges: Array, until: int, least: int, table: t.Table, out: Array, zones: Array, public: Array
) -> int:
    count = 0
    for number in range(len(exchanges)):
        lookup = exchanges[number]
        if not is_our_lookup(lookup, zones):
            continue
        name, size = lookup.name[:], text.length(lookup.name[:])
        domain = _domain_start(name, size, public)
        if domain - 1 < _SHORTEST:
            continue
        count = t.hand_out(table, lookup.clock, out, count)
        digest = domains.digest_of(name, min(domain, size), size)
        slot = t.slot_of_run(table, digest, lookup, PAUSE, HALF_LIFE)
        row = table.rows[slot]
        if not row.names:
            text.copy(name, max(domain, size - len(row.domain)), size, row.domain[:])
        if _note_name(row, lookup, domain - 1, table.marks):
            _note_answer(row, lookup, table.marks)
            t.keep_example(row, lookup)
            if row.names >= least:
                t.schedule(table, slot, lookup.clock)
    return t.hand_out(table, until, out, count)


@checked_helper
def _domain_start(name: Array, size: int, public: Array) -> int:
    """A tunnel that talks straight to its server may use no domain at all. Then it is past the name's end."""
    domain, suffix, is_public = suffixes.split(name, size, public)
    if is_public or (size - suffix <= _LONGEST_SUFFIX and not spelling.describe(name, suffix, size)[0]):
        return domain
    return size + 1


@checked_routine
def _note_name(row: Record, lookup: Record, end: int, marks: Array) -> bool:
    """Whether it is new. A resolver library asks for each name in several types, which is no repeat."""
    name, counts, place, stop, longest = lookup.name[:], row.counts, row.run, end, 0
    is_new = is_nested = False
    while stop > 0:
        start = suffixes.label_before(name, stop)
        place = text.digest(place, name, start, stop)
        is_nested |= u8(name, start) == _UNDERSCORE or (
            start > 0 and text.begins(name, start, stop + 1, _GENERIC)
        )
        is_new = t.mark_as_new(marks, place, _LABEL)
        if is_new:
            digits, joints, odd = spelling.describe(name, start, stop)
            counts[BYTES] += stop - start
            counts[LABELS] += 1
            counts[DIGITS] += digits
            counts[JOINTS] += joints
            counts[ODD] += odd
            row.characters, longest = row.characters + stop - start, max(longest, stop - start)
        stop = start - 1
    counts[REPEATS] += not t.mark_as_new(marks, place + _TYPE, lookup.query_type) and not is_new
    if is_new:
        row.names += 1
        counts[NEW] += 1
        counts[LONGEST] += longest
        counts[NESTED] += is_nested
        counts[SPELLED] += _spells_an_address(name, end)
    return is_new


@checked_routine
def _spells_an_address(name: Array, end: int) -> bool:
    """As blocklists, reverse zones and clouds do: three or four small numbers in a row, or IPv6's nibbles."""
    start = numbers = most = nibbles = 0
    for position in range(end + 1):
        if position == end or u8(name, position) == DOT or u8(name, position) == _DASH:
            value, after = text.number(name, start, position, 10)
            numbers = numbers + 1 if after == position and 0 <= value <= 255 else 0
            most, nibbles, start = max(most, numbers), nibbles + (position - start == 1), position + 1
    return 3 <= most <= 5 or _NIBBLES <= nibbles <= 36


@checked_helper
def _note_answer(row: Record, lookup: Record, marks: Array) -> None:
    counts = row.counts
    counts[RARE] += lookup.query_type not in _ADDRESS_TYPES
    counts[ZONE] += lookup.query_type in _ZONE_TYPES
    counts[MISSING] += lookup.status == _NO_SUCH_NAME
    counts[ANSWER_BYTES] += lookup.answer_bytes
    row.answered += lookup.status != x.NO_REPLY and lookup.answer_count > 0
    if lookup.address_count:
        counts[ALIASES] += lookup.answer_count > lookup.address_count
        counts[ADDRESSES] += t.mark_as_new(
            marks, row.run + _ADDRESS + lookup.addresses[0, 0], lookup.addresses[0, 1]
        )


COUNTING = Counting("dns_tunnel", FEATURES, NAMES, ROW, 8192, _count, is_enough, columns)
