"""Caddy's JSON is read where it lies, and must come out as a JSON library would give it."""

import json
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloudidsd.host.logs import caddy
from cloudidsd.host.logs import requests as r
from cloudidsd.protocols import exchanges as x
from cloudidsd.units import SECOND
from tests.seeded import seeded

TEXT = st.text(st.characters(codec="utf-8") | st.sampled_from('"\\{}[],:\n\t\0u'), max_size=12)
KNOWN = st.sampled_from(["ts", "uri", "status", "request", "headers", "remote_ip", "X-Forwarded-For"])
VALUE = st.recursive(
    st.none() | st.booleans() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KNOWN | TEXT, inner, max_size=3),
    max_leaves=6,
)


def entry(asked=(), request=(), **more):
    sent = {"remote_ip": "192.0.2.1", "remote_port": "4000", "method": "GET", "uri": "/"}
    sent |= {"headers": dict(asked), **dict(request)}
    return {"level": "info", "ts": 1.7e9, "logger": "http.log.access.log0", "request": sent, **more}


def split(*lines):
    data, fields, unreadable = caddy.split("".join(f"{line}\n" for line in lines).encode())
    texts = [[data[at:end].tobytes().decode() for at, end in spans] for spans in fields["spans"]]
    return [dict(zip(r.TEXTS, each, strict=True)) for each in texts], fields, unreadable


def read(written):
    (texts,), (fields,), _ = split(json.dumps(written))
    return texts, fields


@seeded(200)
@given(
    st.lists(TEXT, min_size=4, max_size=4), st.lists(TEXT, max_size=3), VALUE, st.booleans(), st.booleans()
)
def test_texts_are_unescaped_and_nothing_else_passes_for_them(texts, hops, other, is_ascii, is_spaced):
    user, target, agent, location = texts
    written = entry(
        {"Accept": other, "User-Agent": [agent, "another"], "X-Forwarded-For": hops, "Uri": ["/forged"]},
        {"uri": target, "tls": other},
        **{"user_id": user, "size": 7, "extra": other, "status": 302},
        resp_headers={"Location": [location], "Status": ["404"], "User-Agent": ["forged"]},
    )
    line = json.dumps(written, ensure_ascii=is_ascii, separators=(" , ", " : ") if is_spaced else (",", ":"))
    (found,), (fields,), unreadable = split(line)
    expected = ("192.0.2.1", ",".join(hops), user, "GET", target, agent, location)
    assert found == dict(zip(r.TEXTS, expected, strict=True)) and not unreadable
    assert fields[["status", "reply_bytes", "src_port"]].item() == (302, 7, 4000)


@pytest.mark.parametrize(
    "stamp",
    [
        "2024-02-29T23:30:00Z",
        "2024-02-29T23:30:00.25-01:30",
        "2025-01-01T02:00:00.500+0200",
        1.7e9 + 0.125,
        17,
    ],
)
def test_times(stamp):
    seconds = datetime.fromisoformat(stamp).timestamp() if isinstance(stamp, str) else stamp
    assert read(entry(ts=stamp))[1]["time"] == int(seconds * 1000) * (SECOND // 1000)


def test_a_line_that_is_cut_anywhere_is_unreadable_and_so_is_the_one_that_was_joined_to_it():
    line = json.dumps(entry({"User-Agent": ['a "b" c']}, status=200), separators=(",", ":"))
    cut = [line[:size] for size in range(1, len(line))]
    for damaged in (cut, [each + line for each in cut if not each.endswith(":")]):
        texts, _, unreadable = split(*damaged, line)
        assert (len(texts), unreadable) == (1, len(damaged))


@pytest.mark.parametrize(
    "fault", [{"ts": -1}, {"ts": 1e30}, {"ts": "today"}, {"status": 1000}, {"status": "200"}, {"size": -1}]
)
def test_impossible_values_are_unreadable(fault):
    texts, _, unreadable = split(json.dumps(entry(**fault)))
    assert (texts, unreadable) == ([], 1)


def test_other_loggers_are_passed_over():
    texts, _, unreadable = split(json.dumps(entry(logger="http.log.error")), '{"level":"info","ts":1.5}', "")
    assert (texts, unreadable) == ([], 0)


@pytest.mark.parametrize(
    ("client", "peer", "port"), [("192.0.2.1", "192.0.2.1", 4000), ("192.0.2.9", "192.0.2.9", 0)]
)
def test_caddys_own_word_for_the_client_counts(client, peer, port):
    texts, fields = read(entry(request={"client_ip": client}))
    assert (texts["peer"], fields["src_port"], fields["is_proxied"]) == (peer, port, not port)


@pytest.mark.parametrize(
    ("asked", "more", "authentication"),
    [
        ({}, {"user_id": "anna"}, x.ANONYMOUS),
        ({"Authorization": []}, {"user_id": "anna"}, x.BASIC),
        (
            {"Authorization": ["REDACTED"]},
            {"resp_headers": {"Www-Authenticate": ["NTLM", "Basic a"]}},
            x.BASIC,
        ),
        ({"Authorization": ["REDACTED"]}, {"resp_headers": {"Www-Authenticate": ["Bearer"]}}, x.TOKEN),
    ],
)
def test_authentication(asked, more, authentication):
    assert read(entry(asked, **more))[1]["authentication"] == authentication


def test_blanked_headers_still_count_and_none_is_left_over_for_the_next_line():
    answered = {"Set-Cookie": [], "Content-Type": ["text/html; charset=utf-8"]}
    full = entry({"Cookie": [], "Referer": ["/"]}, resp_headers=answered, status=1000)
    _, fields, _ = split(*map(json.dumps, (full, entry(), full | {"status": 0})))
    flags = fields[["has_cookie", "has_referrer", "sets_cookie", "is_html", "status"]].tolist()
    assert flags == [(*[False] * 4, 200), (*[True] * 4, 200)]
