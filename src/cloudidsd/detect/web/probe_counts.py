"""For each client of a site, the paths that it asked for in vain. A path counts once."""

from cloudidsd.detect.web import PROBED_PATHS, paths, views
from cloudidsd.features.catalog import Feature
from cloudidsd.incidents.counting import tables as t
from cloudidsd.incidents.counting.detector import Counting
from cloudidsd.jit import Array, Record, helper, kernel
from cloudidsd.protocols import exchanges as x
from cloudidsd.protocols import text

FEATURES = (
    Feature("probe_paths", "the client asked in vain for {} different paths"),
    Feature("probe_vain_share", "{%} of the client's different paths were asked in vain"),
    Feature("probe_pace", "it asked in vain for {} new paths a second"),
    Feature("probe_refused_share", "{%} of those paths were answered with an error"),
    Feature("probe_referred_share", "{%} of those requests had a referrer"),
    Feature("probe_known_share", "{%} of those requests had credentials or a cookie"),
    Feature("probe_write_share", "{%} of those requests were not GET, HEAD or POST"),
    Feature("probe_robot_share", "{%} of those requests came from a declared crawler"),
    Feature("probe_asset_share", "{%} of those paths were of images, styles or the like"),
    Feature("probe_script_share", "{%} of those paths were of server-side scripts"),
    Feature("probe_hidden_share", "{%} of those paths were of hidden files, archives or settings"),
    Feature("probe_hidden_paths", "{} of those paths were of hidden files, archives or settings"),
    Feature("probe_admin_share", "{%} of those paths had a word such as admin, backup or test"),
    Feature("probe_numbered_share", "{%} of those paths had three digits or more"),
    Feature("probe_slug_share", "{%} of those paths ended in three words or more"),
    Feature("probe_depth", "those paths were {} names deep on average"),
    Feature("probe_name_length", "their last names were {} characters long on average"),
    Feature("probe_extensions", "they had {} different extensions"),
    Feature("probe_served_assets", "the client was served {} images, styles or the like"),
)
(
    PATHS, VAIN, REFUSED, REFERRED, KNOWN, WRITES, ROBOT, ASSETS, SCRIPTS, HIDDEN, SECRETS, ADMIN,
    NUMBERED, SLUGS, DEPTH, NAME_LENGTH, EXTENSIONS, SERVED_ASSETS, REDIRECTED, _COUNTS,
) = range(20)  # fmt: skip
ROW = t.row_type(
    _COUNTS,
    *(("vain", "i8"), ("refused", "i8"), ("last_size", "i8"), ("last_length", "i8")),
    *(("secret_size", "i8"), ("secret_length", "i8"), ("secret", "S64")),  # a sensitive file that was served
)
_SECRET_WEIGHT = 2  # besides counting as a path
_ORDINARY, _GET = text.words(b"get", b"head", b"post"), text.words(b"get")
_ROBOTS = text.words(b"bot", b"spider", b"crawl")
_SIZE, _EXTENSION = 1, 2
_LEEWAY = 64  # a page with a nonce or a time in it varies by this part of its size


def is_enough(rows: Array, least: int) -> Array:
    enough: Array = rows["counts"][:, VAIN] + _SECRET_WEIGHT * rows["counts"][:, SECRETS] >= least
    return enough


def columns(rows: Array) -> list[Array]:
    counts = rows["counts"].T
    vain = counts[VAIN]
    return [
        *(vain, t.share(vain, counts[PATHS]), t.pace(vain, rows)),
        *t.share(counts[[REFUSED, REFERRED, KNOWN, WRITES, ROBOT, ASSETS, SCRIPTS, HIDDEN]], vain),
        counts[HIDDEN],
        *t.share(counts[[ADMIN, NUMBERED, SLUGS, DEPTH, NAME_LENGTH]], vain),
        *counts[[EXTENSIONS, SERVED_ASSETS]],
    ]


@kernel
def _count(exchanges: Array, until: int, least: int, table: t.Table, out: Array) -> int:
    count = 0
    for number in range(len(exchanges)):
        request = exchanges[number]
        if request.kind != x.REQUEST or request.status < 200 or not request.path[0]:
            continue
        count = t.hand_out(table, request.clock, out, count)
        slot = views.slot_of_client(table, request)
        row = table.rows[slot]
        if t.mark_as_new(table.marks, row.run, paths.digest_of(request.path[:])) and _note(
            row, request, table.marks
        ):
            t.keep_example(row, request)
            if row.counts[VAIN] + _SECRET_WEIGHT * row.counts[SECRETS] >= least:
                t.schedule(table, slot, request.clock)
    return t.hand_out(table, until, out, count)


@helper
def _note(row: Record, request: Record, marks: Array) -> bool:
    """Takes a new path, and returns whether it is evidence."""
    traits, depth, name_length, extension = paths.describe(request.path[:])
    counts, status = row.counts, request.status
    counts[PATHS] += 1
    if (status < 300 or status == 304) and not _is_stock_reply(row, request, traits, marks):
        counts[SERVED_ASSETS] += traits & paths.ASSET != 0
        is_file = status in (200, 206) and request.reply_bytes != 0 and not request.is_html
        if not (is_file and traits & paths.SECRET and paths.method_is(request, _GET)) or row.secret[0]:
            return False
        row.secret_size, row.secret_length = request.reply_bytes, text.length(request.path[:])
        text.copy(request.path[:], 0, row.secret_length, row.secret[:])
        return True
    row.vain, row.refused = row.vain + 1, row.refused + (status >= 400)
    row.is_unproven |= not request.proven
    counts[VAIN] += 1
    counts[REFUSED] += status >= 400
    counts[REDIRECTED] += 300 <= status < 400
    counts[REFERRED] += request.has_referrer
    counts[KNOWN] += request.has_cookie or request.authentication != x.ANONYMOUS
    counts[WRITES] += not paths.method_is(request, _ORDINARY)
    counts[ROBOT] += text.holds(request.agent[:], 0, text.length(request.agent[:]), _ROBOTS)
    counts[ASSETS] += traits & paths.ASSET != 0
    counts[SCRIPTS] += traits & paths.SCRIPT != 0
    counts[HIDDEN] += traits & paths.HIDDEN != 0
    counts[SECRETS] += traits & paths.SECRET != 0
    counts[ADMIN] += traits & (paths.ADMIN | paths.LOGIN) != 0
    counts[NUMBERED] += traits & paths.NUMBERED != 0
    counts[SLUGS] += traits & paths.SLUG != 0
    counts[DEPTH] += depth
    counts[NAME_LENGTH] += name_length
    counts[EXTENSIONS] += extension != 0 and t.mark_as_new(marks, row.run + _EXTENSION, extension)
    return True


@helper
def _is_stock_reply(row: Record, request: Record, traits: int, marks: Array) -> bool:
    """Whether it is the page that the site gives for any path, as far as its size tells."""
    size, length = request.reply_bytes, text.length(request.path[:])
    if request.status != 200 or size <= 0 or traits & paths.ASSET:
        return False
    if row.secret[0] and _are_alike(size, length, row.secret_size, row.secret_length):
        row.secret[0] = 0
    is_stock = not t.mark_as_new(marks, row.run + _SIZE, size) or _are_alike(
        size, length, row.last_size, row.last_length
    )
    row.last_size, row.last_length = size, length
    if length == 1:
        t.mark_as_new(marks, views.site_of(request), size)
        return False
    return is_stock or t.is_marked(marks, views.site_of(request), size)


@helper
def _are_alike(size: int, length: int, other_size: int, other_length: int) -> bool:
    """A page may also repeat the path."""
    return abs(size - other_size) <= size // _LEEWAY or size - length == other_size - other_length


COUNTING = Counting("web_probe", FEATURES, PROBED_PATHS, ROW, 16_384, _count, is_enough, columns)
