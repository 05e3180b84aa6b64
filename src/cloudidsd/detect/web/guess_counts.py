"""For each client of a site, its tries to log in, and whether one of them was answered unlike the rest."""

import numpy as np

from cloudidsd.detect.web import WEB_GUESSES, paths, views
from cloudidsd.features.catalog import Feature
from cloudidsd.incidents.counting import tables as t
from cloudidsd.incidents.counting.detector import Counting
from cloudidsd.jit import Array, Record, helper, kernel
from cloudidsd.protocols import exchanges as x
from cloudidsd.protocols import text
from cloudidsd.tables import ABSENT, find

FEATURES = (
    Feature("guess_tries", "the client tried to log in {} times, not counting repeats of one password"),
    Feature("guess_pace", "it tried {} times a second"),
    Feature("guess_passwords", "it was seen to send {} different passwords"),
    Feature("guess_accounts", "it was seen to name {} different accounts"),
    Feature("guess_passwords_per_account", "it was seen to send {} passwords for each account"),
    Feature("guess_refused_share", "{%} of its tries were answered 401 or 403"),
    Feature("guess_alike_share", "{%} of its tries got the same reply as the one before"),
    Feature("guess_same_path_share", "{%} of its tries were at the same path as the one before"),
    Feature("guess_same_agent_share", "{%} of its tries named the same program as the one before"),
    Feature("guess_basic_share", "{%} of its tries were by Basic authentication"),
    Feature("guess_field_share", "{%} of its tries were seen to hold a password field"),
    Feature("guess_post_share", "{%} of its tries were POSTs"),
    Feature("guess_login_share", "{%} of its tries were at a path such as /login"),
    Feature("guess_session_share", "{%} of its tries were at a path such as /session or /token"),
    Feature("guess_other_paths", "it was served {} other pages for each try"),
    Feature("guess_admitted", "its Basic credentials were accepted {} times before"),
)
(
    TRIES, GUESSES, PASSWORDS, ACCOUNTS, REFUSED, ALIKE, SAME_PATH, SAME_AGENT, BASIC, FIELD, POSTS,
    LOGIN, SESSION, OTHER_PATHS, _COUNTS,
) = range(15)  # fmt: skip
ROW = t.row_type(
    _COUNTS,
    *(("tries", "i8"), ("refused", "i8"), ("admitted", "i8")),
    # The reply that its tries keep getting, and how many in a row have got it.
    *(("path", "S64"), ("path_digest", "i8"), ("agent", "i8"), ("streak", "i8")),
    *(("status", "i2"), ("size", "i8"), ("redirect", "i8"), ("sets_cookie", "?")),
    # Tries that were redirected instead, and the signs since then that the first of them had logged in.
    *(("odd", "i8"), ("odd_at", "i8"), ("signs", "i8")),
    *(("entered_at", "i8"), ("entered_status", "i2"), ("account", "S64")),
)
_POST = text.words(b"post")
_ACCOUNT, _PASSWORD, _PAGE = range(3)
_SIGNS = 2
_LEEWAY = 32  # bytes: a refusal may repeat the account's name
_LEAST_STREAK = 5


def is_enough(rows: Array, least: int) -> Array:
    enough: Array = rows["counts"][:, GUESSES] >= least
    return enough


def columns(rows: Array) -> list[Array]:
    counts = rows["counts"].T
    shares = [REFUSED, ALIKE, SAME_PATH, SAME_AGENT, BASIC, FIELD, POSTS, LOGIN, SESSION, OTHER_PATHS]
    return [
        *(counts[GUESSES], t.pace(counts[TRIES], rows), counts[PASSWORDS], counts[ACCOUNTS]),
        counts[PASSWORDS] / np.maximum(counts[ACCOUNTS], 1),
        *t.share(counts[shares], counts[TRIES]),
        rows["admitted"],
    ]


@kernel
def _count(exchanges: Array, until: int, least: int, table: t.Table, out: Array) -> int:
    count = 0
    for number in range(len(exchanges)):
        request = exchanges[number]
        if request.kind != x.REQUEST or request.status < 200:
            continue
        count = t.hand_out(table, request.clock, out, count)
        is_post, way = paths.method_is(request, _POST), request.authentication
        traits = paths.describe(request.path[:])[0] if is_post or way != x.ANONYMOUS else 0
        is_refused = request.status in (401, 403) and (is_post or way != x.ANONYMOUS)
        is_try = (
            is_refused or way == x.PASSWORD_FIELD or (is_post and traits & (paths.LOGIN | paths.SESSION) != 0)
        )
        client = views.client_of(request, table.state[0].seed)
        if not (is_try or way == x.BASIC or find(table.cache.lookup, table.cache.keys, client) != ABSENT):
            continue
        slot = _slot(table, request, is_try)
        row, path = table.rows[slot], paths.digest_of(request.path[:])
        is_turned_away = request.status == 429 or request.status >= 500
        may_be_let_in = (is_try or is_post or way != x.ANONYMOUS) and path == row.path_digest
        is_served = request.status < (400 if way == x.BASIC else 300)
        if may_be_let_in and is_served and 400 <= row.status < 500:
            if row.counts[GUESSES] < least:  # a mistake, now mended
                admitted = row.admitted
                views.begin_run(table.rows, slot, request)
                row.last_asked, row.admitted = request.asked_at, admitted
            is_news = _enter(row, request)
        elif is_try:
            _note_try(row, request, traits, path, is_turned_away, table.marks)
            is_news = True
        else:
            is_news = _note_other(row, request, path, table.marks)
        if is_news and row.counts[GUESSES] >= least:
            t.keep_example(row, request)
            t.schedule(table, slot, request.clock)
    return t.hand_out(table, until, out, count)


@helper
def _slot(table: t.Table, request: Record, is_try: bool) -> int:
    """The run begins with its first try."""
    slot = views.slot_of_client(table, request)
    if is_try and not table.rows[slot].tries:
        table.rows[slot].first_asked = request.asked_at
    return slot


@helper
def _enter(row: Record, request: Record) -> bool:
    """Behind one address, another program's login is no guesser's."""
    is_entry: bool = row.streak >= _LEAST_STREAK and paths.digest_of(request.agent[:]) == row.agent
    row.streak = 0
    if is_entry:
        row.entered_at, row.entered_status = request.clock, request.status
        text.copy(request.account[:], 0, text.length(request.account[:]), row.account[:])
    return is_entry


@helper
def _note_try(
    row: Record, request: Record, traits: int, path: int, is_turned_away: bool, marks: Array
) -> None:
    counts, status, agent = row.counts, request.status, paths.digest_of(request.agent[:])
    is_new_password = request.credential != 0 and t.mark_as_new(
        marks, row.run + _PASSWORD, request.credential
    )
    is_usual = status == row.status and request.redirect == row.redirect
    is_first = row.tries == 0
    row.tries, row.refused = row.tries + 1, row.refused + (status in (401, 403))
    row.is_unproven |= not request.proven
    counts[TRIES] += 1
    counts[GUESSES] += is_new_password or not request.credential
    counts[PASSWORDS] += is_new_password and request.authentication != x.TOKEN
    counts[ACCOUNTS] += request.account_digest != 0 and t.mark_as_new(
        marks, row.run + _ACCOUNT, request.account_digest
    )
    counts[REFUSED] += status in (401, 403)
    counts[ALIKE] += (
        is_first or is_turned_away or (is_usual and abs(request.reply_bytes - row.size) <= _LEEWAY)
    )
    counts[SAME_PATH] += is_first or path == row.path_digest
    counts[SAME_AGENT] += is_first or agent == row.agent
    counts[BASIC] += request.authentication == x.BASIC
    counts[FIELD] += request.authentication == x.PASSWORD_FIELD
    counts[POSTS] += paths.method_is(request, _POST)
    counts[LOGIN] += traits & paths.LOGIN != 0
    counts[SESSION] += traits & paths.SESSION != 0
    if is_turned_away and not is_first:
        return
    is_same_door = path == row.path_digest and agent == row.agent
    if is_same_door and is_usual:
        row.streak += 1
        _note_signs(row, request, _SIGNS)  # a lock-out would have lasted
    elif is_same_door and 300 <= status < 400 and row.streak >= _LEAST_STREAK and row.odd < _LEAST_STREAK:
        row.odd, row.odd_at, row.entered_status = row.odd + 1, request.clock, status
        row.signs, row.held_until = request.sets_cookie and not row.sets_cookie, request.clock + t.DELAY
        return
    else:
        row.streak, row.odd, row.path_digest, row.agent = 1, 0, path, agent
        row.status, row.redirect, row.sets_cookie = status, request.redirect, request.sets_cookie
        text.copy(request.path[:], 0, text.length(request.path[:]), row.path[:])
    row.size = request.reply_bytes


@helper
def _note_other(row: Record, request: Record, path: int, marks: Array) -> bool:
    if request.status >= 300:
        return False
    row.admitted += request.authentication == x.BASIC and not row.tries
    if path == row.path_digest or not row.tries:
        return False
    row.counts[OTHER_PATHS] += 1
    return t.mark_as_new(marks, row.run + _PAGE + row.odd_at, path) and _note_signs(row, request, 1)


@helper
def _note_signs(row: Record, request: Record, signs: int) -> bool:
    row.signs += signs
    if row.odd != 1 or row.signs < _SIGNS:
        return False
    row.entered_at, row.odd = request.clock, 0
    return True


COUNTING = Counting("web_guessing", FEATURES, WEB_GUESSES, ROW, 8192, _count, is_enough, columns)
