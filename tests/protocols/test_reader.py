"""What holds for every reader, and the exchanges that need none."""

import os
import random
import subprocess
import sys

import numpy as np
import pytest

from cloudidsd.connections.tracker import Tracker
from cloudidsd.decode.decoder import Decoder
from cloudidsd.protocols import exchanges as x
from cloudidsd.protocols.drafts import MAX_DRAFTS
from cloudidsd.protocols.reader import FORGEABLE_RATE, MAX_DIALOGUES, ProtocolReader
from cloudidsd.protocols.traffic import read_packets
from tests.conftest import ROOT
from tests.protocols.reading import columns, datagrams, read, said
from tests.protocols.samples import CONVERSATIONS, LOGINS, MINER, dns, form, lines, reply, request, traces_in
from tests.traffic import ATTACKER, CLIENT, HANDSHAKE, SERVER, Traffic, icmp, ip, tcp, udp

DIGESTS = ("query", "redirect", "account_digest", "credential")


def everything():
    traffic = Traffic()
    for number, steps in enumerate(steps for each in CONVERSATIONS.values() for steps in each):
        traffic.talk(*steps, port=53, at=number / 1000, gap=0.11)
    return traffic


def test_services_are_known_by_content_and_no_secret_is_kept():
    records, rows = read(everything())
    assert {x.SERVICES[each] for each in records["service"]} == set(x.SERVICES[1:])
    assert len(rows) > 25 and not traces_in(records.tobytes() + rows.tobytes())


@pytest.mark.parametrize("bursts", [False, True])
def test_batches_make_no_difference(bursts):
    names = [name for name in x.EXCHANGE.names if name not in DIGESTS]
    whole, single = (read(everything(), batch_size=size, bursts=bursts)[1] for size in (8192, 1))
    assert len(whole) and all((whole[name] == single[name]).all() for name in names)


def test_the_readers_also_run_as_the_guided_fuzzer_runs_them():
    code = "from tests.protocols.interpreted import *; print(*map(read_strictly, seeds('http')))"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=environment) == b"5 1\n"


def test_a_readers_mistake_costs_only_its_connection(caplog):
    frames = Traffic().talk(*LOGINS["ftp"]).talk(*LOGINS["imap"]).whole()
    decoder, tracker = Decoder(()), Tracker(64, every_end=True)
    reader, (packets,) = ProtocolReader(decoder.heads), decoder.decode(frames)
    packets["header_at"][np.flatnonzero(packets["payload"])[3]] = len(frames.data)
    (reading,) = read_packets(tracker, reader, frames.data, packets, is_last=True)
    assert reading.exchanges["service"].tolist() == [x.IMAP] * 2 and len(reading.records) == 2
    assert reader.faults == 1 and "reader failed" in caplog.text


def test_segments_from_before_a_connections_first_byte_are_not_read(caplog):
    traffic = Traffic().add(ip(CLIENT, SERVER, tcp(999, 80, "A", seq=100_000)))
    for seq in (60_000, 100_000, 1, 100_003):
        traffic.add(ip(CLIENT, SERVER, tcp(999, 80, "PA", b"GET", seq=seq)))
    assert not len(read(traffic)[1]) and not caplog.text


def test_damaged_conversations_break_nothing(caplog):
    chance, traffic = random.Random(0), Traffic()
    for steps in [steps for each in CONVERSATIONS.values() for steps in each] * 40:
        damaged = [bytearray(step) for step in steps if isinstance(step, bytes)]
        for step in chance.choices(damaged, k=3):
            step[chance.randrange(2, len(step))] = chance.choice(b"\0\xff\n :9")
            del step[chance.randrange(3, 2 * len(step)) :]
        traffic.talk(*map(bytes, damaged))
    for snap in (60, 70, 96, 65_535):
        records, rows = read(traffic, snap=snap)
        assert not caplog.text
        assert set(rows["id"]) <= set(records["id"]) and not any(rows[rows["outcome"] == x.FAILED]["account"])


@pytest.mark.parametrize("steps", [[request(b"/.env")], lines(b"> AUTH guess"), MINER[:1]])
@pytest.mark.parametrize("opening", ["", "> S, < SA"])
def test_a_blind_forger_says_nothing_in_another_name(opening, steps):
    traffic = Traffic().dialogue(opening, client_port=999, first_numbers=[0, 1 << 30])
    traffic.add(ip(CLIENT, SERVER, tcp(999, 80, "PA", steps[0][2:], seq=1, ack=12_345)))
    assert not len(read(traffic.add(ip(SERVER, CLIENT, tcp(80, 999, "R", seq=12_345))))[1])


@pytest.mark.parametrize("opening", [HANDSHAKE, ""])
@pytest.mark.parametrize("seq", [1 << 24, -(1 << 24)])
def test_a_blind_forger_cannot_add_to_a_real_connection(opening, seq):
    steps = request(b"/1"), reply(), "wait 1", request(b"/2"), reply(404)
    traffic = Traffic().talk(*steps, opening=opening, client_port=999, first_numbers=[0, 0])
    traffic.add(ip(CLIENT, SERVER, tcp(999, 80, "PA", request(b"/.env")[2:], seq=seq, ack=1 << 29)), at=0.5)
    paths = read(traffic)[1]["path"].tolist()
    assert paths == [b"/1", b"/2"] if opening else set(paths) <= {b"/1", b"/2"}


def test_a_connection_that_began_unseen_is_read_from_its_next_request():
    steps = b"< the end of a page", request(b"/next"), reply(404)
    rows = read(Traffic().talk(*steps, opening="", port=7777))[1]
    assert columns(rows, "path", "status", "dst_port", "proven") == [(b"/next", 404, 7777, False)]


def test_forged_floods_are_read_within_a_budget_and_hide_nothing_else():
    traffic, count = Traffic(), 4 * MAX_DIALOGUES
    for segment in (udp(1, 53, dns(b"flood.test")), tcp(1, 80, "PA", request()[2:])):
        traffic.flood(ip(ATTACKER, SERVER, segment), count, at=0, rate=count, src="32.0.0.0/3")
    traffic.talk(*LOGINS["ftp"], at=0.1, gap=0.05)
    traffic.add(ip(SERVER, "10.0.0.2", udp(999, 53, dns(b"own.test"))), at=0.9)
    rows = read(traffic)[1]
    assert np.count_nonzero(rows["name"] == b"flood.test") <= 2 * FORGEABLE_RATE
    assert b"own.test" in rows["name"] and b"alice" in rows["account"] and x.REQUEST not in rows["kind"]


def test_requests_are_given_out_early_when_too_many_wait():
    traffic = Traffic()
    for number in range(MAX_DRAFTS + 100):
        traffic.talk(request(b"/%d" % number), ending="", gap=1e-5)
    assert len(set(read(traffic)[1]["path"])) == MAX_DRAFTS + 100


def test_requests_that_all_fall_due_at_once_are_all_given_out_then():
    traffic = Traffic()
    for number in range(MAX_DRAFTS - 1):
        traffic.talk(request(b"/%d" % number), ending="", at=number * 1e-6, gap=1e-5)
    _, rows = read(traffic.add(ip(CLIENT, SERVER, udp(1, 2)), at=100))
    assert len(set(rows["path"])) == len(rows) == MAX_DRAFTS - 1 and len(set(rows["clock"])) == 1


@pytest.mark.parametrize(
    ("line", "agent"),
    [
        (MINER[0], b"XMRig/6.21"),
        (b'> {"id": 1, "method": "mining.subscribe", "params": ["cpuminer/2.5"]}\n', b"cpuminer/2.5"),
        (b'> {"params":[],"method":"mining.subscribe","id":"1"}\n', b""),
        (b'> {"id":1,"method":"eth_submitLogin","params":["0xwallet"]}\n', b""),
        (form(b'{"method": "getwork", "params": []}', b"application/json"), b""),
        (b'> {"id":1,"method":"login","params":{"user":"a","pass":"b"}}\n', None),
        (b'> {"id":1,"method":"note","params":["mining.subscribe"]}\n', None),
    ],
)
def test_a_miner_is_known_by_its_login(line, agent):
    rows = said(line, line)[1]
    assert rows[rows["kind"] == x.MINING]["agent"].tolist() == ([] if agent is None else [agent])


def test_only_echoes_that_are_no_pings_are_exchanges():
    stamp, noise = random.Random(0).randbytes(16), random.Random(1).randbytes(60)
    pings = (
        stamp + bytes(range(16, 256)) * 2,
        b"abcdefghijklmnopqrstuvwabcdefghi",
        stamp + bytes(40),
        stamp,
        b"",
    )
    traffic = Traffic().add(*(ip(CLIENT, SERVER, icmp(8, 0, each)) for each in (*pings, noise)))
    records, rows = read(traffic.add(ip(SERVER, CLIENT, icmp(0, 0, b"whoami\n"))))
    fields = "kind", "request_bytes", "reply_bytes", "server_first", "is_text"
    assert columns(rows, *fields) == [(x.ECHO, 60, 0, False, False), (x.ECHO, 0, 7, True, True)]
    assert set(rows["id"]) == set(records["id"]) and len(set(rows["src_low"])) == 1


def test_each_run_of_talk_after_a_pause_is_a_burst():
    steps = (
        b"> $ ",
        "wait 5",
        b"< id\n",
        b"> uid=0\n",
        b"> $ ",
        "wait 2, > A, wait 2",
        b"> \x01\x02",
        "wait 9, < A",
    )
    rows = said(*steps, bursts=True)[1]
    fields = "request_bytes", "reply_bytes", "turns", "server_first", "is_text"
    assert columns(rows, *fields) == [(8, 3, 2, True, True), (2, 0, 1, False, False)]
    assert (rows["pause"] / 1e9).round(1).tolist() == [5, 4] and (rows["time"] - rows["last"] <= 0.4e9).all()


def test_questions_to_the_whole_link_are_no_lookups():
    assert not len(read(datagrams(Traffic(), b"> " + dns(b"xqzvhw"), server="224.0.0.252"))[1])
