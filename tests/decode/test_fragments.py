from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.layers.inet import IP, UDP, fragment
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrFragment, fragment6

from cloudidsd.decode import packets as p
from cloudidsd.decode.fragments import MAX_DATAGRAMS, MAX_PIECES, PATIENCE
from cloudidsd.decode.tunnels import MAX_TUNNEL_DEPTH
from tests.decode.reading import RAW, Decoded
from tests.seeded import seeded
from tests.traffic import CLIENT, SERVER, START, Segment, fragments, frames_of, icmp, ip, tcp, udp, vxlan

ENDS = {4: (CLIENT, SERVER), 6: ("2001:db8::1", "2001:db8::2"), "loopback": ("::1", "::1")}


def wholes(decoded):
    return [packet.summary for packet in decoded if not packet.marks & p.PIECE]


def wrong(decoded):
    return sum(bool(packet.marks & p.WRONG_FRAGMENT) for packet in decoded)


def piece(start, stop, *, more=True):
    return ip(CLIENT, SERVER, Segment(p.UDP, bytes(stop - start)), ident=1, offset=start, more=more)


@seeded(60)
@given(st.sampled_from(list(ENDS)), st.integers(600, 3000), st.integers(120, 500), st.randoms())
def test_scapys_fragments_in_any_order_and_with_copies_make_one_packet(version, size, mtu, random):
    (src, dst), datagram = ENDS[version], UDP(sport=5, dport=6) / bytes(size)
    if version == 4:
        pieces = fragment(IP(src=src, dst=dst) / datagram, mtu)
    else:
        pieces = fragment6(
            IPv6(src=src, dst=dst) / IPv6ExtHdrFragment(id=9) / IPv6ExtHdrDestOpt() / datagram, mtu
        )
    random.shuffle(pieces)
    decoded = Decoded([random.choice(pieces[:-1]), *pieces])
    assert (wholes(decoded), wrong(decoded), decoded.skipped) == ([(src, 5, dst, 6, size)], 0, {})
    assert len(decoded) == len(pieces) + 2


def test_a_tcp_header_cut_into_eight_byte_pieces_is_read():
    *_, packet = Decoded(fragments(CLIENT, SERVER, tcp(5, 22, "S"), 8))
    assert (packet.dst_port, packet.tcp_flags, packet.length) == (22, p.SYN, 40)


def test_datagrams_that_interleave_stay_apart():
    senders = [(CLIENT, 1), (CLIENT, 2), ("192.0.2.11", 1)]
    cut = [fragments(src, SERVER, udp(ident, 6, 100), 64, ident) for src, ident in senders]
    decoded = Decoded([each for round_ in zip(*cut, strict=True) for each in round_])
    assert wholes(decoded) == [(src, ident, SERVER, 6, 100) for src, ident in senders]


@pytest.mark.parametrize(
    "pieces",
    [
        [piece(0, 36), piece(24, 28, more=False)],  # teardrop
        [piece(800, 1600), piece(0, 808)],
        [piece(0, 16), piece(0, 24)],
        [piece(65_512, 65_600, more=False)],  # ping of death
    ],
)
def test_overlapping_and_oversized_fragments_are_evidence(pieces):
    decoded = Decoded(pieces)
    assert (wholes(decoded), wrong(decoded)) == ([], 1)


@pytest.mark.parametrize(("first", "second"), [(2000, 2500), (2500, 2000), (2000, 4000), (4000, 2000)])
def test_an_id_used_again_after_a_loss_is_no_attack(first, second):
    stale, fresh = (fragments(CLIENT, SERVER, udp(5, 6, size), 1480) for size in (first, second))
    for left in permutations(stale, len(stale) - 1):
        for order in permutations(fresh):
            assert wrong(Decoded([*left, *order])) == 0


def test_pieces_too_far_apart_make_nothing():
    pieces = fragments(CLIENT, SERVER, udp(5, 6, 100), 64)
    for gap, made in ((PATIENCE, 1), (PATIENCE + 1, 0)):
        assert len(wholes(Decoded(frames_of(pieces, RAW, [START, START + gap])))) == made


def test_the_limit_on_pieces():
    within, past = (
        Decoded(fragments(CLIENT, SERVER, udp(5, 6, 8 * (MAX_PIECES + more)), 8)) for more in (-1, 0)
    )
    assert (len(wholes(within)), within.skipped) == (1, {})
    assert (len(past), wholes(past), past.skipped) == (MAX_PIECES + 1, [], {"too_many_fragments": 1})


def test_the_largest_datagram_over_the_smallest_usual_mtu_is_within_the_limit():
    assert wholes(Decoded(fragments(CLIENT, SERVER, udp(5, 6, 65_507), 552))) == [
        (CLIENT, 5, SERVER, 6, 65_507)
    ]


def test_the_limit_on_unfinished_datagrams():
    first, last = fragments(CLIENT, SERVER, udp(5, 6, 100), 64, ident=0)
    junk = [ip(CLIENT, SERVER, udp(1, 1), ident=1 + number, more=True) for number in range(MAX_DATAGRAMS)]
    assert wholes(Decoded([*junk, first, *junk[:-1], last]))
    assert not wholes(Decoded([first, *junk, last]))


def test_a_fragment_inside_a_fragment_is_broken():
    src, dst = ENDS[6]
    inner = Segment(44, ip(src, dst, udp(5, 6, 100), offset=8)[40:])
    decoded = Decoded(fragments(src, dst, inner, 64))
    assert (wholes(decoded), decoded.skipped) == ([], {"bad_header": 1})


def test_fragments_of_a_tunnel_and_in_a_tunnel():
    inner = ip(CLIENT, SERVER, udp(5, 6, 2000))
    outside = fragments("10.0.0.1", "10.0.0.2", Segment(p.UDP, vxlan(CLIENT, SERVER, inner)[20:]), 1480)
    inside = [
        vxlan("10.0.0.1", "10.0.0.2", each) for each in fragments(CLIENT, SERVER, udp(5, 6, 2000), 1200)
    ]
    assert wholes(Decoded(outside + inside)) == [(CLIENT, 5, SERVER, 6, 2000)] * 2


def test_one_frame_may_finish_a_datagram_at_every_depth_at_the_end_of_a_batch():
    filler = ip(CLIENT, SERVER, udp(1, 2))
    frames = fragments(CLIENT, SERVER, icmp(3, 3, filler), 32)[::-1]
    for depth in range(MAX_TUNNEL_DEPTH):
        *early, last = frames
        start, end = fragments(
            "10.0.0.1", "10.0.0.2", Segment(p.IPIP, last.ljust(len(last) + 8)), len(last) + 4 & ~7, depth
        )
        frames = [*(ip("10.0.0.1", "10.0.0.2", Segment(p.IPIP, each)) for each in early), end, start]
    before = len(Decoded(frames[:-1]))
    decoded = Decoded([*[filler] * (8191 - before), *frames])
    assert len(decoded) == 8191 + MAX_TUNNEL_DEPTH + 3
    assert decoded[-1].summary[:4] == (CLIENT, 3, SERVER, 3)
