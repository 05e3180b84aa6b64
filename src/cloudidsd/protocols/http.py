"""HTTP/1: each request of a connection, and its reply. Bodies are skipped, but for the start of a form."""

from cloudidsd.decode.fields import u8
from cloudidsd.decode.trust import is_among
from cloudidsd.jit import Array, Record, checked_helper, checked_routine
from cloudidsd.protocols import content, forms, logins, proxies, stratum, text
from cloudidsd.protocols import exchanges as x
from cloudidsd.protocols.dialogues import CLIENT, SERVER
from cloudidsd.protocols.text import COLON, NOWHERE, SLASH, SPACE
from cloudidsd.units import SECOND

PATIENCE = 30 * SECOND
FORM_BYTES = 1024
_BODY_PATIENCE = SECOND // 2  # for a reply that does not state its size
_START, _HEADERS, _BODY = range(3)  # a request's body is a form, and a reply's is chunked
_NO_LENGTH, _CHUNKED = -1, -2
_LONGEST_METHOD = 16

_VERSION = text.words(b"http/1.")
_LINE_END = text.words(b" http/1.1", b" http/1.0")
_METHODS = text.words(
    b"get /", b"post /", b"head /", b"put /", b"delete /", b"options /", b"patch /", b"get http"
)
_SCHEMES = text.words(b"http://", b"https://", b"ftp://", b"//")
_BODILESS, _TUNNEL = text.words(b"head"), text.words(b"connect")
_FIELDS = text.words(
    *(b"content-length:", b"transfer-encoding:", b"content-type:", b"host:", b"user-agent:", b"cookie:"),
    *(b"referer:", b"authorization:", b"x-forwarded-for:", b"set-cookie:", b"location:"),
)
_LENGTH, _ENCODING, _TYPE, _HOST, _AGENT, _COOKIE, _REFERRER, _AUTH, _FORWARDED, _SET_COOKIE, _LOCATION = (
    range(11)
)
_FORMS, _HTML = text.words(b"form", b"json", b"xml"), text.words(b"text/html")
_BASIC, _CHUNKS = text.words(b"basic "), text.words(b"chunked")
_QUESTION, _HASH, _SEMICOLON, _EQUALS, _AT, _BRACKET, _HYPHEN, _UNDERSCORE = b"?#;=@]-_"


@checked_routine
def is_request(data: Array, at: int, end: int) -> bool:
    target, stop = _target_of(data, at, end), text.find(data, at, end, text.LF)
    if target == NOWHERE or stop == end:
        return text.begins(data, at, end, _METHODS)
    return text.ends_with(data, target, text.trim(data, at, stop)[1], _LINE_END)[0] != NOWHERE


@checked_helper
def is_reply(data: Array, at: int, end: int) -> bool:
    return at + 12 <= end and text.begins(data, at, end, _VERSION) and text.is_digit(data, at + 9)


@checked_helper
def _target_of(data: Array, at: int, end: int) -> int:
    position = at
    while position < min(end, at + _LONGEST_METHOD) and (
        text.is_letter(data, position) or u8(data, position) in (_HYPHEN, _UNDERSCORE)
    ):
        position += 1
    return position + 1 if at < position < end and u8(data, position) == SPACE else NOWHERE


@checked_routine
def read_request(dialogue: Record, draft: Record, data: Array, at: int, span: Record, trusted: Array) -> int:
    row = draft.row
    if dialogue.stage[CLIENT] != _START and (span.is_adrift or not row.kind):
        dialogue.stage[CLIENT] = _START
        if row.kind:
            return _leave(dialogue, draft, at)
    if dialogue.stage[CLIENT] == _START:
        if u8(data, at) in (text.CR, text.LF):
            return at + 1
        end, after = text.line(data, at, span)
        if after == at and (_target_of(data, at, span.end) != NOWHERE or span.end - at < _LONGEST_METHOD):
            return at
        if after == at or not is_request(data, at, after):
            return int(span.stop)
        _read_request_line(dialogue, draft, data, at, end, span)
        row.was_cut, at = end == after, after
    if dialogue.stage[CLIENT] == _HEADERS:
        at = _read_request_headers(dialogue, draft, data, at, span, trusted)
    if dialogue.stage[CLIENT] == _BODY:
        return _read_form(dialogue, draft, data, at, span)
    return at


@checked_helper
def _leave(dialogue: Record, draft: Record, at: int) -> int:
    """No more of this request will be seen."""
    dialogue.stage[CLIENT], draft.is_open = _START, False
    dialogue.was_cut = draft.row.was_cut = True
    return at


@checked_routine
def _read_request_line(dialogue: Record, draft: Record, data: Array, at: int, end: int, span: Record) -> None:
    row, target = draft.row, _target_of(data, at, end)
    row.kind, row.status, row.reply_bytes = x.REQUEST, x.NO_REPLY, _NO_LENGTH
    draft.is_open, draft.due = True, span.clock + PATIENCE
    dialogue.stage[CLIENT], dialogue.count[CLIENT] = _HEADERS, 0
    text.copy(data, at, target - 1, row.method[:])
    is_whole, end = end < span.end, text.ends_with(data, target, end, _LINE_END)[1]
    path, path_end = path_in(data, target, end)
    if path > target and u8(data, target) != SLASH:
        _name_host(row, data, text.match(data, target, end, _SCHEMES)[1], path, span)
    else:
        path = target
    text.copy(data, path, path_end, row.path[:])
    content.note_path(dialogue, data, path, path_end)
    query = text.find(data, path_end, end, _QUESTION) + 1
    if query < end:
        row.query = text.digest(span.seed, data, query, end)
        _note_form(row, data, query, end, is_whole, span)


@checked_routine
def path_in(data: Array, at: int, end: int) -> tuple[int, int]:
    """Of a URL. It ends before a query, and before a parameter's value, which is often a session's token."""
    scheme, start = text.match(data, at, end, _SCHEMES)
    stop, has_parameter = start, False
    while (
        stop < end
        and u8(data, stop) not in (_QUESTION, _HASH)
        and not (has_parameter and u8(data, stop) == _EQUALS)
    ):
        has_parameter |= u8(data, stop) == _SEMICOLON
        stop += 1
    return at if scheme == NOWHERE else text.find(data, start, stop, SLASH), stop


@checked_routine
def _name_host(row: Record, data: Array, at: int, end: int, span: Record) -> None:
    while text.find(data, at, end, _AT) < end:  # a password may come before it
        at = text.find(data, at, end, _AT) + 1
    bracket = text.find(data, at, end, _BRACKET)
    port = text.find(data, bracket if bracket < end else at, end, COLON)
    text.copy_name(data, at, port, row.name[:])
    span.claims_name = True


@checked_helper
def _note_form(row: Record, data: Array, at: int, end: int, is_whole: bool, span: Record) -> None:
    account, credential = forms.credentials(span.seed, data, at, end)
    if credential:
        row.authentication, row.account_digest = x.PASSWORD_FIELD, account
        row.credential = credential if is_whole else 0
        text.copy(data, at, at, row.account[:])


@checked_routine
def _read_request_headers(
    dialogue: Record, draft: Record, data: Array, at: int, span: Record, trusted: Array
) -> int:
    row = draft.row
    while at < span.end:
        end, after = text.line(data, at, span)
        if after == at:
            return at
        if end == at:
            return _end_request_headers(dialogue, draft, after)
        field, value = text.match(data, at, end, _FIELDS)
        row.was_cut, at = row.was_cut or end == after, after
        if field == NOWHERE:
            continue
        row.has_cookie |= field == _COOKIE
        row.has_referrer |= field == _REFERRER
        is_whole = end < after
        value, end = text.trim(data, value, end)
        if field == _AGENT:
            text.copy(data, value, end, row.agent[:])
        elif field == _TYPE:
            row.has_form = text.holds(data, value, end, _FORMS)
        elif field == _AUTH:
            _note_authorization(draft, data, value, end, is_whole, span)
        elif not is_whole:
            continue
        elif field == _HOST and not row.name[0]:
            _name_host(row, data, value, end, span)
        elif field == _FORWARDED:
            _note_forwarding(dialogue, draft, data, value, end, span, trusted)
        elif field in (_LENGTH, _ENCODING):
            dialogue.count[CLIENT] = _body_size(dialogue.count[CLIENT], field, data, value, end)
            row.request_bytes = max(dialogue.count[CLIENT], _NO_LENGTH)
    return _leave(dialogue, draft, at) if span.end < span.stop else at


@checked_helper
def _end_request_headers(dialogue: Record, draft: Record, at: int) -> int:
    size = max(dialogue.count[CLIENT], 0)
    # A list that was not seen to its end may be the client's own.
    draft.row.is_proxied = not draft.row.was_cut and (draft.client_high | draft.client_low) != 0
    draft.is_open = size > 0 and draft.row.has_form
    dialogue.stage[CLIENT] = _BODY if draft.is_open else _START
    return at if draft.is_open else at + size


@checked_routine
def _note_authorization(draft: Record, data: Array, at: int, end: int, is_whole: bool, span: Record) -> None:
    row, (scheme, secret) = draft.row, text.match(data, at, end, _BASIC)
    row.authentication = x.TOKEN if scheme == NOWHERE else x.BASIC
    row.credential = text.digest(span.seed, data, at, end) if is_whole else 0
    if scheme != NOWHERE and not logins.name_encoded_account(draft, data, secret, end, COLON, 0, span):
        text.copy(data, at, at, row.account[:])  # with no password beside it, the name is itself the secret


@checked_routine
def _note_forwarding(
    dialogue: Record, draft: Record, data: Array, at: int, end: int, span: Record, trusted: Array
) -> None:
    if not span.is_from_proxy:
        return
    if dialogue.is_proxied and not is_among(dialogue.client_high, dialogue.client_low, trusted):
        return
    is_address, high, low = proxies.forwarded_for(data, at, end, trusted)
    if not is_address:
        draft.client_high = draft.client_low = 0
    elif not (is_among(high, low, trusted) and draft.client_high | draft.client_low):
        draft.client_high, draft.client_low = high, low


@checked_routine
def _body_size(so_far: int, field: int, data: Array, at: int, end: int) -> int:
    if so_far == _CHUNKED or field == _ENCODING:
        return _CHUNKED if text.holds(data, at, end, _CHUNKS) else so_far
    return text.number(data, at, end, 10)[0]


@checked_routine
def _read_form(dialogue: Record, draft: Record, data: Array, at: int, span: Record) -> int:
    size = int(dialogue.count[CLIENT])
    end = at + min(size, FORM_BYTES)
    if end > span.end and text.may_grow(at, span):
        return at
    _note_form(draft.row, data, at, min(end, span.end), end <= span.end, span)
    draft.row.was_cut |= end > span.end
    draft.is_getwork = stratum.is_getwork(data, at, min(end, span.end))
    dialogue.stage[CLIENT], draft.is_open = _START, False
    return at + size


@checked_routine
def read_reply(dialogue: Record, draft: Record, data: Array, at: int, span: Record) -> int:
    row = draft.row
    if span.is_adrift:
        dialogue.stage[SERVER] = _START
    if dialogue.stage[SERVER] == _BODY:
        return _read_chunk(dialogue, draft, data, at, span)
    if dialogue.stage[SERVER] == _START:
        if not is_reply(data, at, span.end):
            if row.status > 0:
                row.reply_bytes = max(row.reply_bytes, 0) + span.stop - at
            is_early = row.status == x.NO_REPLY and span.end - at < 12 and not span.is_adrift
            return at if is_early and text.may_grow(at, span) else int(span.stop)
        if row.status > 0:  # so the reply before this one has ended
            draft.is_done = True
            return at
        status = text.number(data, at + 9, at + 12, 10)[0]
        dialogue.stage[SERVER], dialogue.count[SERVER], dialogue.notes[0] = _HEADERS, _NO_LENGTH, status
        if not row.kind and status >= 200 and span.is_proven:  # its request was malformed, or was missed
            row.kind, row.was_cut = x.REQUEST, True
        if row.kind and (status >= 200 or status == 101):
            row.status, draft.due = status, span.clock + _BODY_PATIENCE
            row.outcome = x.SUCCEEDED if row.authentication == x.BASIC and status < 400 else x.UNKNOWN
            content.note_service(dialogue, status < 400)
    return _read_reply_headers(dialogue, draft, data, at, span)


@checked_routine
def _read_reply_headers(dialogue: Record, draft: Record, data: Array, at: int, span: Record) -> int:
    row = draft.row
    while at < span.end:
        end, after = text.line(data, at, span)
        if after == at:
            return at
        if end == at:
            return _end_reply_headers(dialogue, draft, after)
        field, value = text.match(data, at, end, _FIELDS)
        at = after
        if field == NOWHERE or end == after:
            continue
        value, end = text.trim(data, value, end)
        if field in (_LENGTH, _ENCODING):
            dialogue.count[SERVER] = _body_size(dialogue.count[SERVER], field, data, value, end)
        elif row.status > 0:
            row.sets_cookie |= field == _SET_COOKIE
            row.is_html |= field == _TYPE and text.begins(data, value, end, _HTML)
            if field == _LOCATION:
                path, path_end = path_in(data, value, end)
                row.redirect = text.digest(span.seed, data, path, path_end)
    if span.end < span.stop and row.status > 0:
        row.reply_bytes, row.was_cut, draft.is_done = max(dialogue.count[SERVER], _NO_LENGTH), True, True
    return at


@checked_routine
def _end_reply_headers(dialogue: Record, draft: Record, at: int) -> int:
    row, status, size = draft.row, dialogue.notes[0], int(dialogue.count[SERVER])
    if status == 101 or (status // 100 == 2 and text.begins(row.method[:], 0, _LONGEST_METHOD, _TUNNEL)):
        dialogue.reader, size = x.UNRECOGNISED, 0
    elif status < 200 or status in (204, 304) or text.begins(row.method[:], 0, _LONGEST_METHOD, _BODILESS):
        size = 0
    dialogue.stage[SERVER] = _BODY if size == _CHUNKED else _START
    if row.status > 0:
        row.reply_bytes, draft.is_done = max(size, 0), size >= 0
    return at + max(size, 0)


@checked_routine
def _read_chunk(dialogue: Record, draft: Record, data: Array, at: int, span: Record) -> int:
    end, after = text.line(data, at, span)
    if after == at:
        return at
    is_past_last = dialogue.count[SERVER] == 0
    size = NOWHERE if is_past_last else text.number(data, at, end, 16)[0]
    if end == at or (size == NOWHERE and not is_past_last):
        dialogue.stage[SERVER] = _START
    if size == 0:
        dialogue.count[SERVER] = 0
    if draft.row.status > 0:
        draft.row.reply_bytes += max(size, 0)
        draft.is_done = size == 0
    return after + size + 2 if size > 0 else after
