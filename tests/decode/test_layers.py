"""Link layers, IP, tunnels and transport headers."""

import logging
from ipaddress import ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.layers import inet, inet6
from scapy.layers.l2 import CookedLinux, CookedLinuxV2, Ether

from cloudidsd.decode import packets as p
from cloudidsd.decode.ip import MAX_EXTENSION_HEADERS
from cloudidsd.decode.links import MAX_LINK_HEADERS, READABLE_LINK_TYPES
from cloudidsd.decode.tunnels import MAX_TUNNEL_DEPTH
from cloudidsd.incidents.site import PRIVATE_NETWORKS
from tests.decode.reading import LINKS, RAW, TUNNELS, Decoded, tunnelled
from tests.seeded import seeded
from tests.traffic import ATTACKER, CLIENT, SERVER, Segment, ethernet, frames_of, icmp, ip, tcp, udp, vxlan

CLIENT6, SERVER6 = "2001:db8::10", "2001:db8:1::1"
PACKETS = {
    (CLIENT, 40_000, SERVER, 443, 7): ip(CLIENT, SERVER, tcp(40_000, 443, "PA", 7)),
    (CLIENT6, 40_000, SERVER6, 53, 9): ip(CLIENT6, SERVER6, udp(40_000, 53, 9)),
}
V4, V6 = PACKETS.values()


def with_extensions(segment, count, size=8):
    for _ in range(count):
        segment = Segment(60, bytes([segment.protocol, size // 8 - 1]).ljust(size, b"\0") + segment.data)
    return segment


def snapped(frames, length, link_type=RAW):
    batch = frames_of(frames, link_type)
    batch.index["captured"] = batch.index["captured"].clip(max=length)
    return batch


@pytest.mark.parametrize("link", LINKS)
def test_link_layers(link):
    link_type, wrap = LINKS[link]
    decoded = Decoded([wrap(packet) for packet in PACKETS.values()], link_type)
    assert [packet.summary for packet in decoded] == list(PACKETS)
    assert not decoded.skipped


@pytest.mark.parametrize(
    ("link_type", "header", "is_broadcast"),
    [
        (1, Ether(dst="ff:ff:ff:ff:ff:ff", src="02:00:00:00:00:01", type=0x800), True),
        (1, Ether(dst="02:00:00:00:00:02", src="02:00:00:00:00:01", type=0x800), False),
        *((113, CookedLinux(pkttype=kind, proto=0x800), kind == 1) for kind in (0, 1)),
        *((276, CookedLinuxV2(pkttype=kind, proto=0x800), kind == 1) for kind in (0, 1)),
    ],
)
def test_the_link_tells_a_subnets_broadcast(link_type, header, is_broadcast):
    frames = [bytes(header) + ip(CLIENT, far, udp(137, 137)) for far in ("192.0.2.255", SERVER, "224.0.0.1")]
    assert [packet.marks == p.TO_GROUP for packet in Decoded(frames, link_type)] == [
        is_broadcast,
        False,
        True,
    ]


def test_every_readable_link_type_is_tested():
    assert {link_type for link_type, _ in LINKS.values()} == READABLE_LINK_TYPES


@pytest.mark.parametrize("tunnel", TUNNELS)
@pytest.mark.parametrize("outer", [4, 6])
def test_tunnels(tunnel, outer):
    decoded = Decoded([tunnelled(packet, tunnel, outer) for packet in PACKETS.values()])
    assert [packet.summary for packet in decoded] == list(PACKETS)
    assert {packet.marks for packet in decoded} == {p.TUNNELLED}
    assert (decoded.ip_packets, decoded.skipped) == (len(PACKETS), {})


ports, words = st.integers(0, 65535), st.integers(0, 2**32 - 1)
_OPTIONS = st.lists(st.sampled_from([("MSS", 1460), ("Timestamp", (1, 2)), ("NOP", None)]), max_size=3)
_EXTENSIONS = st.sampled_from(
    [
        inet6.IPv6ExtHdrHopByHop(options=[inet6.RouterAlert()]),
        inet6.IPv6ExtHdrDestOpt(options=[inet6.PadN(optdata=bytes(20))]),
        inet6.IPv6ExtHdrSegmentRouting(addresses=["2001:db8::5"]),
        inet6.IPv6ExtHdrFragment(id=5),  # the only fragment of its datagram
    ]
)


@st.composite
def scapy_packets(draw):
    if draw(st.booleans()):
        src, dst = (str(draw(st.ip_addresses(v=4))) for _ in range(2))
        options = [inet.IPOption_Router_Alert()] * draw(st.integers(0, 10))
        packet = inet.IP(
            src=src, dst=dst, id=draw(ports), flags=draw(st.sampled_from([0, 2])), options=options
        )
        message = inet.ICMP(type=draw(st.sampled_from([0, 8])), code=draw(st.integers(0, 255)))
    else:
        src, dst = (
            str(draw(st.ip_addresses(v=6).filter(lambda each: not each.ipv4_mapped))) for _ in range(2)
        )
        packet, message = inet6.IPv6(src=src, dst=dst, fl=draw(ports)), inet6.ICMPv6EchoRequest()
        for extension in draw(st.lists(_EXTENSIONS, max_size=3)):
            packet /= extension
    segments = st.builds(
        inet.TCP, sport=ports, dport=ports, seq=words, ack=words, flags=st.integers(0, 255), options=_OPTIONS
    )
    datagrams = st.builds(inet.UDP, sport=st.integers(20_000, 65535), dport=st.integers(20_000, 65535))
    return packet / draw(segments | datagrams | st.just(message)), draw(st.binary(max_size=40))


@seeded(200)
@given(
    scapy_packets(),
    st.lists(st.tuples(st.sampled_from(list(TUNNELS)), st.sampled_from([4, 6])), max_size=4),
    st.sampled_from(list(LINKS.values())),
)
def test_fields_are_scapys_under_any_nesting(made, tunnels, link):
    (theirs, payload), (link_type, wrap) = made, link
    packet = inner = bytes(theirs / payload)
    for tunnel, version in tunnels:
        packet = tunnelled(packet, tunnel, version)
    frame = bytes(wrap(packet))
    (ours,) = Decoded([frame], link_type)

    assert (ours.src, ours.dst) == (theirs.src, theirs.dst)
    assert (ours.length, ours.payload, bool(ours.marks & p.TUNNELLED)) == (
        len(inner),
        len(payload),
        bool(tunnels),
    )
    assert frame[ours.header_at :][: ours.header_length] == inner[: len(inner) - len(payload)]
    last = theirs.lastlayer()
    if isinstance(last, inet.TCP | inet.UDP):
        assert (ours.src_port, ours.dst_port) == (last.sport, last.dport)
    else:
        assert (ours.src_port, ours.dst_port) == (last.type, last.code)
    if isinstance(last, inet.TCP):
        assert (ours.seq % 2**32, ours.ack % 2**32, ours.tcp_flags) == (last.seq, last.ack, int(last.flags))
        assert bool(ours.marks & p.HAS_OPTIONS) == bool(last.options)


@pytest.mark.parametrize("link", LINKS)
def test_a_frame_cut_at_any_offset_is_read_or_counted_and_never_reads_its_neighbour(link):
    link_type, wrap = LINKS[link]
    for packet in (V4, V6, tunnelled(V4, "geneve with options", 6), tunnelled(V6, "erspan 3")):
        frame = bytes(wrap(packet))
        whole = frames_of([frame] * len(frame), link_type)
        whole.index["captured"] = range(len(frame))
        blanked = frames_of([frame[:cut].ljust(len(frame), b"\xff") for cut in range(len(frame))], link_type)
        blanked.index["captured"] = range(len(frame))
        decoded = Decoded(whole)
        assert decoded == Decoded(blanked)
        assert set(decoded.skipped) == {"cut_short"}
        read = [each.summary for each in decoded if not each.marks & (p.CARRIER | p.PIECE)]
        assert len(read) + decoded.skipped["cut_short"] == len(frame)
        assert len(set(read)) == 1 and read[0] in PACKETS


def test_a_length_of_zero_under_offload_is_the_frames():
    zeroed = [V4[:2] + bytes(2) + V4[4:], V6[:4] + bytes(2) + V6[6:]]
    assert Decoded(zeroed) == Decoded([V4, V6])


def test_unknown_link_types_are_named_once_and_counted(caplog):
    batch = frames_of([V4] * 60, RAW)
    batch.index["link_type"][:50] = [105, 105, *range(300, 348)]
    with caplog.at_level(logging.WARNING):
        decoded = Decoded(batch)
    assert (len(decoded), decoded.skipped) == (10, {"unknown_link_type": 50})
    assert caplog.messages[0].startswith("link type 105 cannot be read")
    assert len(set(caplog.messages)) == len(caplog.messages) < 20


def test_other_ethertypes_are_not_ip():
    decoded = Decoded([bytes(12) + b"\x08\x06" + bytes(28)], 1)
    assert (decoded, decoded.ip_packets, decoded.skipped) == ([], 0, {"not_ip": 1})


def test_the_limit_on_link_headers():
    tagged = [bytes(12) + b"\x81\0\0\1" * (MAX_LINK_HEADERS + more) + ethernet(V4)[12:] for more in (-1, 0)]
    decoded = Decoded(tagged, 1)
    assert (len(decoded), decoded.skipped) == (1, {"too_deep": 1})


def test_past_the_limit_on_extension_headers_a_packet_still_counts_against_its_target():
    chains = [with_extensions(udp(1, 2), MAX_EXTENSION_HEADERS + more) for more in (0, 1)]
    within, past = decoded = Decoded([ip(CLIENT6, SERVER6, chain) for chain in chains])
    assert (within.dst_port, past.dst, past.marks) == (2, SERVER6, p.PIECE)
    assert decoded.skipped == {"too_deep": 1}


def test_past_the_limit_on_tunnels_the_carrier_stands():
    nested = [V4]
    for _ in range(MAX_TUNNEL_DEPTH + 1):
        nested.append(vxlan(ATTACKER, SERVER, nested[-1]))
    within, past = decoded = Decoded(nested[-2:])
    assert (within.src, past.src, past.marks) == (CLIENT, ATTACKER, p.TUNNELLED | p.CARRIER)
    assert decoded.skipped == {"too_deep": 1}


def test_padding_that_pushes_the_ports_past_the_snap_length_hides_no_packet():
    (packet,) = Decoded(snapped([ip(CLIENT6, SERVER6, with_extensions(udp(1, 2), 1, 400))], 256))
    assert (packet.dst, packet.marks) == (SERVER6, p.PIECE)


def test_a_short_snap_length_makes_no_broken_packets():
    decoded = Decoded(snapped([V4], 24))
    assert (decoded, decoded.skipped) == ([], {"cut_short": 1})


@pytest.mark.parametrize(
    "segment",
    [
        Segment(p.TCP, bytes(10)),
        Segment(p.TCP, bytes(20)),
        Segment(p.TCP, bytes(12) + b"\xf0" + bytes(7)),
        Segment(p.UDP, bytes(4)),
        Segment(p.ICMP, b""),
        Segment(60, b""),
        Segment(60, b"\x11\x09" + bytes(14)),
    ],
)
def test_a_broken_header_leaves_a_piece(segment):
    (packet,) = decoded = Decoded([ip(CLIENT6, SERVER6, segment)])
    assert (packet.dst, packet.marks, decoded.skipped) == (SERVER6, p.PIECE, {"bad_header": 1})


@pytest.mark.parametrize(
    "payload", [b"", b"hello, this is no tunnel", b"\x08" + bytes(7) + ethernet(V4)[:40]]
)
def test_what_does_not_decode_as_a_tunnel_is_plain_traffic(payload):
    (packet,) = Decoded([ip(ATTACKER, SERVER, udp(9, 4789, payload))])
    assert packet.summary == (ATTACKER, 9, SERVER, 4789, len(payload))


@pytest.mark.parametrize(
    ("trusted", "sender", "is_opened"),
    [
        (PRIVATE_NETWORKS, "172.31.255.255", True),
        (PRIVATE_NETWORKS, "172.32.0.0", False),
        (PRIVATE_NETWORKS, "fd00::1", True),
        (PRIVATE_NETWORKS, "fe00::1", False),
        (PRIVATE_NETWORKS, "::ffff:10.0.0.1", False),
        ([ip_network("::/0")], "10.0.0.1", False),
        ([ip_network("0.0.0.0/0")], "::1", False),
        ([ip_network("2001:db8::8000:0:0:0/65")], "2001:db8::8000:0:0:1", True),
        ([], "10.0.0.1", False),
    ],
)
def test_only_trusted_senders_tunnels_are_opened(trusted, sender, is_opened):
    (packet,) = Decoded([vxlan(sender, SERVER6 if ":" in sender else SERVER, V4)], trusted=trusted)
    assert packet.marks == (p.TUNNELLED if is_opened else p.CARRIER)


def test_a_mirror_does_not_vouch_for_a_tunnel_inside_it():
    (packet,) = Decoded(
        [vxlan("10.0.0.1", "10.0.0.2", vxlan(ATTACKER, SERVER, V4))], trusted=PRIVATE_NETWORKS
    )
    assert (packet.src, packet.dst_port) == (ATTACKER, 4789)


def test_an_ipv6_packet_cannot_pass_for_an_ipv4_hosts():
    (packet,) = Decoded([ip("::ffff:10.0.0.1", "::ffff:10.0.0.2", udp(1, 2))])
    assert (packet.src, packet.dst) == ("::ffff:0:a00:1", "::ffff:0:a00:2")


def test_only_trusted_senders_source_routes_name_the_target():
    route = inet6.IPv6ExtHdrRouting(addresses=["2001:db8::a", "2001:db8::b"]) / inet.UDP()
    routed = [inet6.IPv6(src=sender, dst=SERVER6) / route for sender in ("fd00::1", CLIENT6)]
    assert [packet.dst for packet in Decoded(routed, trusted=PRIVATE_NETWORKS)] == ["2001:db8::b", SERVER6]


def test_an_icmp_error_follows_the_packet_that_it_quotes():
    errors = [
        ip(SERVER, CLIENT, icmp(3, 3, V4[:28])),
        ip(SERVER6, CLIENT6, icmp(1, 4, V6, protocol=p.ICMPV6)),
    ]
    decoded = Decoded([*errors, ip(SERVER, CLIENT, icmp(3, 1, V4[:22]))])
    assert [(packet.marks, *packet.summary[:4]) for packet in decoded] == [
        (p.QUOTED, CLIENT, 40_000, SERVER, 443),
        (0, SERVER, 3, CLIENT, 3),
        (p.QUOTED, CLIENT6, 40_000, SERVER6, 53),
        (0, SERVER6, 1, CLIENT6, 4),
        (0, SERVER, 3, CLIENT, 1),
    ]


def test_a_batch_that_yields_more_packets_than_frames_loses_none():
    decoded = Decoded([V4, *[ip(SERVER, CLIENT, icmp(3, 3, V4))] * 8191])
    assert [packet.marks for packet in decoded] == [0, *[p.QUOTED, 0] * 8191]
