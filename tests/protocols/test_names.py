import hashlib
import random

import numpy as np
import pytest

from cloudidsd.decode.addresses import address_text
from cloudidsd.protocols import exchanges as x
from tests.protocols.reading import columns, datagrams, read, said
from tests.protocols.samples import CONVERSATIONS, codes, dns, hello, vector
from tests.traffic import ATTACKER, CLIENT, SERVER, Traffic, fragments, udp

RESOLVER = "10.0.0.2"


def looked_up(traffic, name, *answers, **options):
    return datagrams(
        traffic, b"> " + dns(name), b"< " + dns(name, answers=answers), server=RESOLVER, **options
    )


def test_answers_find_their_queries_and_an_unanswered_one_is_given_out_in_time():
    traffic = datagrams(
        Traffic(),
        *(b"> " + dns(b"WWW.Example.org"), b"> " + dns(b"www.example.org", 28, ident=8)),
        *(
            b"> " + dns(b"lost.test"),
            b"> " + dns(b"lost.test"),
            b"< " + dns(b"lost.test", answers=[], ident=9),
        ),
        b"< " + dns(b"www.example.org", 28, answers=[], result=3, ident=8),
        b"< " + dns(b"www.example.org", answers=[b"12345", "192.0.2.1", "2001:db8::1"]),
    )
    records, rows = read(traffic.dialogue("wait 60, > S"))
    assert columns(rows, "name", "query_type", "status", "answer_count", "answer_bytes") == [
        (b"www.example.org", 28, 3, 0, 0),
        (b"www.example.org", 1, 0, 3, 25),
        (b"lost.test", 1, x.NO_REPLY, 0, 0),
    ]
    addresses = rows[1]["addresses"][: rows[1]["address_count"]]
    assert [address_text(*each) for each in addresses] == ["192.0.2.1", "2001:db8::1"]
    assert 2e9 <= rows[2]["time"] - rows[2]["asked_at"] <= 2.1e9
    assert set(rows["id"]) == set(records[records["service"] == x.DNS]["id"])


def test_fragments_hide_no_query():
    pieces = fragments(CLIENT, RESOLVER, udp(999, 53, dns(b"in.pieces.test") + bytes(2000)), 16 * 20)
    assert read(Traffic().add(*reversed(pieces)))[1]["name"].tolist() == [b"in.pieces.test"]


def test_dns_is_read_over_tcp():
    assert columns(said(*CONVERSATIONS["dns"][0])[1], "name", "address_count") == [(b"a.test", 2)]


def test_a_connection_has_the_name_that_its_own_host_looked_up():
    traffic = looked_up(Traffic(), b"one.test", SERVER, "2001:db8::1")
    looked_up(traffic, b"two.test", SERVER)
    traffic.dialogue("> S, < RA", port=1)
    traffic.talk(b"> " + hello(b"one.test"), port=2)
    traffic.talk(b"> " + hello(b"fronted.test"), port=3)
    traffic.talk(b"> " + hello(b"claimed.test"), client=ATTACKER, port=4)
    traffic.dialogue("> S", "2001:db8::2", "2001:db8::1", 5)
    records = np.sort(read(traffic)[0], order="dst_port")[:5]
    names = [b"two.test", b"one.test", b"two.test", b"claimed.test", b"one.test"]
    assert records["name"].tolist() == names and records["was_looked_up"].tolist() == [1, 1, 1, 0, 1]


def test_an_answer_that_nobody_asked_for_names_nothing():
    traffic = datagrams(
        Traffic(), b"> " + dns(b"a.test"), b"< " + dns(b"b.test", answers=[SERVER]), server=RESOLVER
    )
    assert not any(read(traffic.dialogue("> S", CLIENT, SERVER))[0]["name"])


@pytest.mark.parametrize("cut", [3, 100, 1400, 9999])
def test_a_hello_gives_the_fingerprint_of_the_specification(cut):
    message = hello(padding=1500)
    record, _ = said(*(b"> " + part for part in (message[:cut], message[cut:]) if part))
    assert (record["service"], record["name"], record["alpn"]) == (x.TLS, b"example.org", b"h2")
    assert record["ja4"] == b"t13d1516h2_8daaf6152771_e5627efa2ab1"


def test_ja4_agrees_with_hashlib_on_lists_of_every_length():
    traffic, expected = Traffic(), []
    for count in range(1, 120):
        ciphers = random.Random(count).sample(range(0x0A00), count)
        body = b"\3\1" + bytes(33) + vector(codes(*ciphers)) + b"\1\0"
        traffic.talk(b"> \x16\3\1" + vector(b"\1" + vector(body, 3)))
        hashed = hashlib.sha256(",".join(f"{each:04x}" for each in sorted(ciphers)).encode()).hexdigest()
        expected.append(f"t10i{min(count, 99):02}0000_{hashed[:12]}_000000000000".encode())
    assert read(traffic)[0]["ja4"].tolist() == expected


def test_half_a_hello_has_no_fingerprint():
    record, _ = said(b"> " + hello(padding=1500), snap=256)
    assert (record["service"], record["ja4"], record["was_cut"]) == (x.TLS, b"", True)
