import struct
from ipaddress import ip_address

import pytest

from cloudidsd.decode.addresses import address_text
from cloudidsd.protocols import exchanges as x
from tests.protocols.reading import columns, read, said
from tests.protocols.samples import BROWSING, basic, form, reply, request
from tests.traffic import CLIENT, Traffic

SEEN = [
    (b"GET", b"shop.test", b"/a;jsessionid", 302, 10, x.ANONYMOUS),
    (b"POST", b"shop.test", b"/login", 200, 13, x.PASSWORD_FIELD),
    (b"GET", b"proxied.test", b"/c", 401, 5, x.BASIC),
    (b"HEAD", b"shop.test", b"/d", 200, 0, x.BASIC),
    (b"GET", b"shop.test", b"/e", 404, 5, x.TOKEN),
]
FIELDS = ("method", "name", "path", "status", "reply_bytes", "authentication")


@pytest.mark.parametrize("size", [1, 7, 50, 1000])
def test_each_request_of_a_connection_is_read_however_it_is_cut_into_segments(size):
    steps = [step[:2] + step[at : at + size] for step in BROWSING for at in range(2, len(step), size)]
    record, rows = said(*steps)
    assert columns(rows, *FIELDS) == SEEN and (record["service"], record["name"]) == (x.HTTP, b"shop.test")
    first = rows[0]
    assert first["agent"] == b"curl/8" and first["has_cookie"] and first["sets_cookie"] and first["redirect"]
    assert first["query"] and rows[1]["is_html"] and rows[2]["has_referrer"] and not rows["was_cut"].any()


def test_pipelined_requests_get_their_own_replies_and_bodies_are_not_read():
    inside = request(b"/inside")[2:]
    asked = request(b"/1", method=b"PUT", body=inside) + request(b"/2")[2:] + request(b"/3")[2:]
    answered = b"< HTTP/1.1 100 Continue\r\n\r\n" + reply(201, body=reply(500)[2:])[2:] + reply(404)[2:]
    assert columns(said(asked, answered)[1], "path", "status") == [
        (b"/1", 201),
        (b"/2", 404),
        (b"/3", x.NO_REPLY),
    ]


def test_a_lost_reply_does_not_shift_the_later_ones():
    rows = said(request(b"/1"), "< PA 100 lost", request(b"/2"), reply(404), request(b"/3"), reply(200))[1]
    assert columns(rows, "path", "status") == [(b"/1", x.NO_REPLY), (b"/2", 404), (b"/3", 200)]


def test_the_reply_to_a_malformed_request_has_no_path():
    assert columns(said(b"> GET/HTTP/1.1\n\n", reply(400))[1], "path", "status", "was_cut") == [
        (b"", 400, True)
    ]
    assert not len(read(Traffic().talk(reply(400), opening="", ending=""))[1])


def test_a_cut_capture_gives_what_it_holds_and_says_so():
    rows = said(*[form(b"user=a&password=b"), reply(403, b"Server: " + b"x" * 99)] * 2, snap=96)[1]
    assert columns(rows, "method", "path", "status", "was_cut") == [(b"POST", b"/login", 403, True)] * 2


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (
            b"application/x-www-form-urlencoded",
            b"csrf=NONCE&user%5Blogin%5D=a&user%5Bpassword%5D=SECRET&go=1",
        ),
        (b"application/x-www-form-urlencoded", b"log=a&pwd=SECRET&t=NONCE"),
        (b"application/json", b'{"t": "NONCE", "email": "a", "password" : "\\"SECRET"}'),
        (
            b"multipart/form-data",
            b'--NONCE\r\nContent-Disposition: form-data; name="pass"\r\n\r\nSECRET\r\n--',
        ),
    ],
)
def test_only_the_credentials_in_a_form_make_its_digest(kind, body):
    tries = [(b"old", b"1"), (b"old", b"2"), (b"new", b"2")]
    steps = [form(body.replace(b"SECRET", secret).replace(b"NONCE", nonce), kind) for secret, nonce in tries]
    first, second, third = said(*steps)[1]["credential"]
    assert 0 != first == second != third


def test_a_query_may_hold_a_password_but_a_word_that_ends_like_one_is_none():
    rows = said(request(b"/?username=a&password=b"), request(b"/?bypass=1&compass=n&passenger=2&pass="))[1]
    assert rows["authentication"].tolist() == [x.PASSWORD_FIELD, x.ANONYMOUS]


def test_basic_names_the_account_only_if_it_was_let_in():
    rows = said(
        request(b"/", basic(b"alice", b"a")), reply(401), request(b"/", basic(b"alice", b"b")), reply()
    )[1]
    assert rows["account"].tolist() == [b"", b"alice"] and len(set(rows["account_digest"])) == 1


def client_of(*steps, proxies=(CLIENT, "10.0.0.0/8"), **options):
    (row,) = said(*steps, reply(), proxies=proxies, **options)[1]
    return address_text(row["src_high"], row["src_low"])


@pytest.mark.parametrize(
    ("lists", "client"),
    [
        (["203.0.113.5"], "203.0.113.5"),
        (["8.8.8.8, 203.0.113.5:4711 , 10.0.0.2"], "203.0.113.5"),
        (["8.8.8.8", "203.0.113.5", "10.0.0.2"], "203.0.113.5"),
        (["10.0.0.3, 10.0.0.2"], "10.0.0.3"),
        *(
            ([each], str(ip_address(each)))
            for each in ("2001:db8::7", "fe80::", "::1", "ff01:2:3:4:f005:6:7:8")
        ),
        (["[2001:DB8:0:1::7]:80"], "2001:db8:0:1::7"),
        (["::ffff:203.0.113.5"], "203.0.113.5"),
        *(
            (["8.8.8.8", each], CLIENT)
            for each in ("unknown", "1.2.3.256", "1.2.3", "1::2::3", "1:2", "", "1.2.3.4x")
        ),
    ],
)
def test_the_client_is_the_last_address_that_is_no_proxy(lists, client):
    headers = [b"X-Forwarded-For: " + each.encode() for each in lists]
    assert client_of(request(b"/", *headers)) == client
    assert client_of(request(b"/", *headers), proxies=["10.0.0.0/8"]) == CLIENT


def test_a_list_that_was_not_seen_to_its_end_blames_nobody():
    forged = request(
        b"/", b"X-Forwarded-For: 8.8.8.8", b"Pad: " + b"x" * 300, b"X-Forwarded-For: 203.0.113.5"
    )
    assert client_of(forged, snap=256) == CLIENT


@pytest.mark.parametrize(
    "header",
    [
        b"PROXY TCP4 203.0.113.5 10.0.0.1 4711 80\r\n",
        b"\r\n\r\n\0\r\nQUIT\n\x21\x11" + struct.pack("!H4B8x", 12, 203, 0, 113, 5),
    ],
)
def test_a_proxy_header_names_the_client_who_cannot_name_another(header):
    asked = request(b"/", b"X-Forwarded-For: 8.8.8.8")
    assert client_of(b"> " + header, asked) == client_of(b"> " + header + asked[2:]) == "203.0.113.5"
    assert client_of(b"> " + header, asked, proxies=()) == CLIENT
