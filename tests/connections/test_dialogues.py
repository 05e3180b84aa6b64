"""TCP states, byte counts, directions and timers, against the rules of Zeek's conn.log."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloudidsd.connections.reports import STATES
from cloudidsd.decode.packets import ICMPV6
from tests.seeded import seeded
from tests.traffic import CLIENT, GOODBYE, HANDSHAKE, SERVER, Segment, Traffic, fragments, icmp, ip, udp

OPEN, TALK = HANDSHAKE, f"{HANDSHAKE}, > PA 100, < PA 2000"
DIALOGUES = {
    "S0": ["> S", "> S, wait 1, > S again, wait 2, > S again"],
    "S1": [OPEN, TALK, "> S, < SA", "< SA, > A, > PA 10", "> S, < S, > SA again, < SA again, > A"],
    "S2": [f"{TALK}, > FA", f"{TALK}, > FA, < A, < PA 50", f"{OPEN}, > FA, wait 1, > FA again"],
    "S3": [f"{TALK}, < FA", f"{TALK}, < FA, > A, > PA 50", f"{OPEN}, < FPA 20, < FPA 20 again"],
    "SF": [
        f"{TALK}, {GOODBYE}",
        f"{TALK}, < FA, > FA, < A",
        f"{TALK}, {GOODBYE}, < R",
        f"{TALK}, > FA, < FA, > R",
        f"> PA 10, < PA 10, {GOODBYE}",
    ],
    "REJ": ["> S, < RA", "> S, < R", "> S, wait 1, > S again, < RA", "> S, < SA, < R", f"{OPEN}, > R, < R"],
    "RSTO": [f"{TALK}, > R", "> S, < SA, > R", f"{TALK}, < FA, > RA", f"{TALK}, > FA, > R"],
    "RSTR": [f"{OPEN}, < R", f"{TALK}, < RA", f"{TALK}, > FA, < R", f"{TALK}, > R, < R"],
    "RSTOS0": ["> S, > R"],
    "RSTRH": ["< SA, < R", "< R", "> A, < R"],
    "SH": ["> S, > F", "> F", "> S, > A, > PA 10, > FA"],
    "SHR": ["< SA, < FA", "< FA", "> PA 10, < FA"],
    "OTH": ["> A", "> PA 10, < PA 10", "< SA", "> R", "> -", "> S, > A, > R"],
}


def only(rows, *columns):
    (row,) = rows
    return " ".join(row[column] for column in columns)


def states(script, **options):
    rows = Traffic().dialogue(script, **options).rows()
    return sorted((row["conn_state"], int(row["orig_pkts"]) + int(row["resp_pkts"])) for row in rows)


def test_every_state_has_a_dialogue():
    assert set(DIALOGUES) == set(STATES)


@pytest.mark.parametrize(
    ("state", "script"), [(state, one) for state in DIALOGUES for one in DIALOGUES[state]]
)
def test_states(state, script):
    row = only(Traffic().dialogue(script).rows(), "conn_state", "orig_h", "resp_p", "orig_pkts", "resp_pkts")
    assert row == f"{state} {CLIENT} 80 {script.count('>')} {script.count('<')}"


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("> S", "- - -"),
        ("> S, < RA", "0.001000 0 0"),
        (f"{TALK}, {GOODBYE}", "0.006000 100 2000"),  # the last ACK adds no time
        (f"{TALK}, < PA 2000 again, < PA 500 again", "0.006000 100 2000"),
        (f"{TALK}, < PA 700 lost, < PA 300", "0.006000 100 3000"),
        (f"{TALK}, < PA 700 lost, > A", "0.006000 100 2700"),
        (f"{TALK}, < PA 700 lost", "0.004000 100 2000"),
        (f"{TALK}, > FPA 11", "0.005000 111 2000"),
        (f"{TALK}, > RA 30", "0.005000 100 2000"),  # a reset's text is not data
        ("> S 40, < SA, > A", "0.002000 40 0"),
        ("> PA 10, < PA 20, > PA 5", "0.002000 15 20"),
    ],
)
@pytest.mark.parametrize("first_number", [1, 2**31 - 50, 2**32 - 50])
def test_durations_and_byte_counts(script, expected, first_number):
    rows = Traffic().dialogue(script, first_numbers=[first_number] * 2).rows()
    assert only(rows, "duration", "orig_bytes", "resp_bytes") == expected


def test_byte_counts_pass_four_gigabytes_exactly():
    script = OPEN + ", < PA 1000000001 lost, > A" * 9
    assert only(Traffic().dialogue(script).rows(), "resp_bytes") == "9000000009"


@seeded(100)
@given(st.lists(st.tuples(st.sampled_from("<>"), st.integers(1, 1460), st.integers(0, 2), st.floats(0, 200))))
def test_losses_and_repeats_leave_the_counts_as_sent(segments):
    steps = [OPEN]
    for arrow, size, copies, pause in segments:
        steps += [
            f"{arrow} PA {size}{'' if copies else ' lost'}",
            *[f"{arrow} PA {size} again"] * (copies > 1),
        ]
        steps += [f"wait {pause:.3f}"] * (copies > 0)
    rows = Traffic().dialogue(",".join([*steps, GOODBYE])).rows()
    sent = [sum(size for side, size, _, _ in segments if side == arrow) for arrow in "><"]
    assert only(rows, "conn_state", "orig_bytes", "resp_bytes") == f"SF {sent[0]} {sent[1]}"


@pytest.mark.parametrize(
    ("before", "limit", "after", "port"),
    [
        ("> S", 5, "> S again", 80),
        ("> S", 5, "< SA", 80),
        ("> S, < RA", 5, "< RA", 80),
        (f"{TALK}, {GOODBYE}", 5, "> A", 80),
        ("> FA", 5, "> A", 80),
        (TALK, 300, "> A", 80),
        (f"{TALK}, > FA", 300, "< A", 80),
        (TALK, 3600, "> A", 22),
    ],
)
def test_tcp_timers(before, limit, after, port):
    assert len(states(f"{before}, wait {limit - 0.01}, {after}", port=port)) == 1
    assert len(states(f"{before}, wait {limit + 0.01}, {after}", port=port)) == 2


def test_an_unanswered_syn_ends_five_seconds_after_the_first():
    assert states("> S, wait 1, > S again, wait 2, > S again, wait 4, > S again") == [("S0", 1), ("S0", 3)]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("> S, < RA, > S again, < RA, > S again, < RA", [("REJ", 2)] * 3),
        (f"{TALK}, {GOODBYE}, {OPEN}", [("S1", 3), ("SF", 8)]),
        (f"{TALK}, > FA, > S", [("S0", 1), ("S2", 6)]),
        ("> S, > S", [("S0", 1)] * 2),
    ],
)
def test_a_syn_after_a_close_or_with_a_new_number_starts_another_record(script, expected):
    assert states(script) == expected


@pytest.mark.parametrize(
    ("packet", "limit"),
    [(udp(40_000, 123), 60), (udp(40_000, 53), 10), (icmp(8), 60), (Segment(50, bytes(16)), 60)],
)
def test_datagram_timers(packet, limit):
    for gap, records in ((limit - 0.01, 1), (limit + 0.01, 3)):
        assert len(Traffic().add(*[ip(CLIENT, SERVER, packet)] * 3, gap=gap).rows()) == records


@pytest.mark.parametrize(
    ("script", "client_port", "port", "originator"),
    [
        ("< PA 10", 40_000, 443, CLIENT),
        ("< PA 10", 40_000, 444, SERVER),
        ("< S", 40_000, 443, SERVER),
        ("< PA 10", 8080, 443, CLIENT),
        ("> PA 10", 8080, 443, CLIENT),
        ("< SA", 40_000, 444, SERVER),
        ("< SA, > A", 40_000, 444, CLIENT),
        ("< SA, < PA 10", 40_000, 444, CLIENT),
    ],
)
def test_who_is_the_originator(script, client_port, port, originator):
    assert only(Traffic().dialogue(script, client_port=client_port, port=port).rows(), "orig_h") == originator


QUERY, REPLY = ip(CLIENT, SERVER, udp(40_000, 53, 30)), ip(SERVER, CLIENT, udp(53, 40_000, 90))
PING6 = ip("2001:db8::1", "2001:db8::2", icmp(128, 0, 56, protocol=ICMPV6))


@pytest.mark.parametrize(
    ("packets", "expected"),
    [
        ([QUERY, REPLY], f"{CLIENT} 40000 53 udp SF 30 90"),
        ([QUERY, QUERY], f"{CLIENT} 40000 53 udp S0 60 0"),
        ([REPLY, REPLY], f"{CLIENT} 40000 53 udp SHR 0 180"),
        ([REPLY, QUERY], f"{CLIENT} 40000 53 udp SF 30 90"),
        ([ip(SERVER, "255.255.255.255", udp(67, 68, 5))] * 2, f"{SERVER} 67 68 udp S0 10 0"),
        (
            [ip(CLIENT, SERVER, icmp(8, 0, 56)), ip(SERVER, CLIENT, icmp(0, 0, 56))],
            f"{CLIENT} 8 0 icmp OTH 56 56",
        ),
        ([PING6] * 2, "2001:db8::1 128 129 icmp OTH 112 0"),
        ([ip(CLIENT, SERVER, Segment(50, bytes(16)))] * 2, f"{CLIENT} 0 0 unknown_transport OTH 0 0"),
        (
            [*fragments(CLIENT, SERVER, udp(40_000, 53, 3000), 1480), REPLY],
            f"{CLIENT} 40000 53 udp SF 3000 90",
        ),
        ([ip("127.0.0.1", "127.0.0.1", udp(5, 6, 1))] * 100, "127.0.0.1 5 6 udp S0 100 0"),
    ],
)
def test_datagrams(packets, expected):
    columns = ("orig_h", "orig_p", "resp_p", "proto", "conn_state", "orig_bytes", "resp_bytes")
    assert only(Traffic().add(*packets).rows(), *columns) == expected


def test_an_incomplete_datagram_makes_no_record():
    assert Traffic().add(*fragments(CLIENT, SERVER, udp(5, 6, 3000), 1480)[:-1]).rows() == []


def test_checksums_change_nothing():
    def with_checksums(packet):
        return packet[:10] + b"\x12\x34" + packet[12:36] + b"\x56\x78" + packet[38:]

    unfinished, filled = (Traffic().dialogue(TALK, wrap=wrap).rows("csv") for wrap in (bytes, with_checksums))
    assert unfinished == filled != []
