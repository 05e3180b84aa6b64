import fcntl
import itertools
import os
import socket
import struct
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from ipaddress import ip_network

import pytest

from cloudidsd.capture.filters import SNAP_LENGTH, compile_filter
from cloudidsd.capture.live import LiveCapture, Watch
from cloudidsd.errors import InputError
from lab.network import Namespace, Network, wait_until
from lab.wire import TUNSETIFF

pytestmark = pytest.mark.network
PORT = 9999
MARK = b"marked"


@pytest.fixture
def network():
    with Network() as network:
        yield network


@pytest.fixture
def hosts(network):
    return network.host("sensor"), network.host("peer")


@contextmanager
def capturing(host, *interfaces, expression="", size=16 << 20, **options):
    with host.enter(), LiveCapture(Watch(interfaces, compile_filter(expression), **options), size) as capture:
        capture.start()
        yield capture


def udp(host, address, port=0):
    with host.enter():
        sender = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM)
    sender.bind((address if port else "", port))
    return sender


def send(host, address, count, port=PORT, size=0):
    with udp(host, address) as sender:
        for _ in range(count):
            sender.sendto(MARK + bytes(size), (address, port))


def marked(batches):
    """The test's own datagrams, without the ICMP errors that quote them."""
    found = []
    for frames in batches:
        for when, offset, captured, length, link_type in frames.index.tolist():
            data = frames.data[offset : offset + captured].tobytes()
            if 0 < data.find(MARK) <= (62 if link_type == 1 else 28):
                found.append((when, data, length, link_type))
    return found


def rest(capture, batches=None):
    capture.stop()
    return marked(batches or capture)


@pytest.mark.parametrize("name", ["lo", "any"])
def test_loopback_counts_a_datagram_once(hosts, name):
    with capturing(hosts[0], name) as capture:
        send(hosts[0], "127.0.0.1", 100)
        assert len(rest(capture)) == 100


def test_both_directions_come_with_their_times_and_cut_short(hosts):
    sensor, peer = hosts
    with capturing(sensor, "eth0") as capture:
        began = time.time_ns()
        send(peer, sensor.ipv4, 3, size=1000)
        send(sensor, peer.ipv6, 2, size=1000)
        send(sensor, "127.0.0.1", 7)
        found = rest(capture)
    assert Counter((len(data), length) for _, data, length, _ in found) == {
        (SNAP_LENGTH, 1048): 3,
        (SNAP_LENGTH, 1068): 2,
    }
    assert all(began <= when <= time.time_ns() for when, *_ in found)
    assert ip_network(sensor.ipv4) in capture.coverage.home


@pytest.mark.parametrize("version", [4, 6])
def test_the_start_of_a_message_is_copied_whole_and_bulk_is_not(hosts, version):
    sensor, peer = hosts
    noise = b"\xaa" * 1000
    whole = [b"GET /" + noise, b"HTTP/1.1" + noise, b"\x16\3\1\4\0\1" + noise, noise]
    short = [b"\x17\3\3" + noise, b"\x16\3\3\4\0\2" + noise, noise * 6]
    family = socket.AF_INET if version == 4 else socket.AF_INET6
    with sensor.enter():
        listener = socket.create_server((sensor.address(version), PORT), family=family)
    with listener, capturing(sensor, "eth0", expression=f"tcp dst port {PORT}") as capture:
        with peer.enter():
            client = socket.create_connection(listener.getsockname()[:2])
        with client, listener.accept()[0] as server:
            for message in whole + short:
                client.sendall(message)
                server.recv(len(message), socket.MSG_WAITALL)
        capture.stop()
        sizes = [pair for frames in capture for pair in frames.index[["captured", "length"]].tolist()]
    sizes = [(captured, length) for captured, length in sizes if length > SNAP_LENGTH]
    assert [captured for captured, _ in sizes] == [length for _, length in sizes[:4]] + [SNAP_LENGTH] * 3


def test_several_interfaces_come_in_order_of_time(hosts):
    sensor, peer = hosts
    with capturing(sensor, "eth0", "lo", expression=f"udp port {PORT}") as capture:
        for _ in range(50):
            send(sensor, "127.0.0.1", 1)
            send(sensor, peer.ipv4, 1)
            send(sensor, peer.ipv4, 1, port=PORT + 1)
        times = [when for when, *_ in rest(capture)]
    assert len(times) == 100 and times == sorted(times)


def test_changing_the_interfaces_neither_loses_nor_repeats_a_packet(hosts):
    sensor, peer = hosts
    enough, sent = threading.Event(), itertools.count()

    def keep_sending(sender):
        while not enough.wait(0.002) and (number := next(sent)) < 40_000:
            sender.sendto(MARK + number.to_bytes(4), (sensor.ipv4, PORT))

    with capturing(sensor, "eth0") as capture, udp(peer, sensor.ipv4) as sender:
        thread = threading.Thread(target=keep_sending, args=(sender,))
        thread.start()
        batches, found = iter(capture), []
        for names in (("eth0", "lo"), ("eth0",), ("any",), ("eth0",)) * 2:
            capture.change(Watch(names))
            found += marked(itertools.islice(batches, 3))
        enough.set()
        thread.join()
        found += rest(capture, batches)
    assert sorted(int.from_bytes(data[-4:]) for _, data, *_ in found) == list(range(next(sent)))


def test_a_silent_link_ticks(hosts):
    with capturing(hosts[0], "lo") as capture:
        clocks = [frames.clock for frames, _ in zip(capture, range(3), strict=False)]
    assert 0 < clocks[0] < clocks[1] < clocks[2] < time.time_ns()


def test_a_burst_is_processed_or_counted_as_dropped(hosts):
    with capturing(hosts[0], "lo", expression="udp", size=1 << 20) as capture:
        batches, seen = iter(capture), 0
        for _ in range(3):
            send(hosts[0], "127.0.0.1", 10_000)
            seen += len(marked([next(batches)]))
        seen += len(rest(capture, batches))
    assert capture.dropped > 0 and seen + capture.dropped == 30_000


def test_a_full_batch_is_told_from_less_wherever_it_lies_in_the_ring(hosts):
    with capturing(hosts[0], "lo", expression="udp", size=4 << 20) as capture:
        ring = capture._ring
        for _ in range(6):  # more than once round
            send(hosts[0], "127.0.0.1", 1)
            ring.wait(1)
            assert not ring.has_full_batch()
            send(hosts[0], "127.0.0.1", 4000)
            assert ring.has_full_batch()
            time.sleep(0.2)
            while len(ring.take()[0]):
                ring.release()


def test_a_link_without_ethernet_headers(hosts):
    from scapy.layers.inet import IP, UDP

    sensor = hosts[0]
    with sensor.enter():
        tun = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH22x", b"tun0", 0x1001))
    sensor.ip("link set tun0 up", "address add 198.19.0.1/24 dev tun0")
    packet = bytes(IP(src="198.19.0.2", dst="198.19.0.1") / UDP(sport=1, dport=PORT) / MARK)
    with capturing(sensor, "tun0", expression=f"udp dst port {PORT}") as capture:
        os.write(tun, packet)
        send(sensor, "198.19.0.2", 1)
        send(sensor, "198.19.0.2", 1, port=PORT + 1)
        found = rest(capture)
    os.close(tun)
    assert [link_type for *_, link_type in found] == [101, 101] and found[0][1] == packet


def test_a_tagged_frame_passes_the_filter_without_its_tag(hosts):
    from scapy.layers.inet import IP, UDP
    from scapy.layers.l2 import Dot1Q, Ether

    sensor, peer = hosts
    link = Ether(src=peer.mac, dst=sensor.mac)
    packet = IP(src=peer.ipv4, dst=sensor.ipv4) / UDP(sport=1, dport=PORT) / MARK
    with capturing(sensor, "eth0", expression="udp") as capture:
        with peer.enter(), socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as raw:
            raw.sendto(bytes(link / Dot1Q(vlan=7) / packet), ("eth0", 0))
        assert [data for _, data, *_ in rest(capture)] == [bytes(link / packet)]


def test_capture_outlives_its_link(hosts):
    sensor = hosts[0]
    make = ("link add near type veth peer far", "link set far up", "address add 198.19.0.1/24 dev near")
    up = ("link set near up", "neighbour replace 198.19.0.2 lladdr 02:00:00:00:01:01 dev near")
    sensor.ip(*make, *up)
    with capturing(sensor, "near", promiscuous=True) as capture:
        batches, found = iter(capture), []

        def becomes(state):
            wait_until(
                lambda: found.extend(marked([next(batches)])) or capture.coverage.up["near"] == state, "link"
            )

        for away, back in ((["link set near down"], up), (["link delete near"], make + up)):
            sensor.ip(*away)
            becomes(False)
            began = time.monotonic()
            for _ in range(4):
                next(batches)
            assert time.monotonic() - began > 0.15, "it spins while the link is away"
            sensor.ip(*back)
            becomes(True)
            send(sensor, "198.19.0.2", 10)
            wait_until(lambda: found.extend(marked([next(batches)])) or len(found) == 10, "the datagrams")
            found.clear()
        assert "promiscuity 1" in sensor.run("ip", "-d", "link", "show", "near").stdout


def test_without_a_name_capture_follows_the_default_route(hosts):
    sensor, peer = hosts
    with capturing(sensor) as capture:
        assert capture.coverage.up == {"any": True}
        sensor.ip(f"route add default via {peer.ipv4}")
        batches = iter(capture)
        wait_until(lambda: next(batches) and capture.coverage.up == {"eth0": True}, "the route")


def test_bad_names_and_filters_are_refused_and_change_nothing(hosts):
    with capturing(hosts[0], "lo") as capture:
        with pytest.raises(InputError, match="no interface is named 'eth9'; there are 'lo', 'eth0'"):
            capture.change(Watch(("eth9",)))
        for expression, cause in (("prot 80", "syntax error"), ("vlan 5", "removes the tag")):
            with pytest.raises(InputError, match=cause):
                compile_filter(expression)
        send(hosts[0], "127.0.0.1", 5)
        assert len(rest(capture)) == 5


@pytest.mark.parametrize("bridged", [True, False], ids=["bridge", "routed"])
def test_any_counts_a_containers_packets_once_and_on_one_side_of_the_translation(
    network, hosts, bridged, needs
):
    needs("nft")
    sensor, peer = hosts
    sensor.sysctl({"ipv4.ip_forward": 1})
    sensor.run("nft", "add table ip nat; add chain ip nat out { type nat hook postrouting priority 0; }")
    sensor.run("nft", "add rule ip nat out oifname eth0 masquerade")
    if bridged:
        sensor.ip("link add docker0 up type bridge", "address add 198.19.0.1/24 dev docker0")
    with ExitStack() as stack:
        boxes = {}
        for number in (2, 3):
            address, link = f"198.19.0.{number}", f"veth{number}"
            box = boxes[address] = Namespace(f"{network.name}-box{number}", network.folder / link)
            stack.callback(box.close)
            sensor.ip(f"link add {link} up type veth peer eth0 netns {box.namespace}")
            sensor.ip(f"link set {link} master docker0" if bridged else f"route add {address} dev {link}")
            gateway = "198.19.0.1" if bridged else sensor.ipv4
            box.ip("link set eth0 up", f"address add {address}/{24 if bridged else 32} dev eth0")
            box.ip(f"route add 198.18.0.0/15 via {gateway} dev eth0 onlink")
        capture = stack.enter_context(capturing(sensor, "any"))
        servers = {peer.ipv4: peer, sensor.ipv4: sensor, "198.19.0.3": boxes["198.19.0.3"]}
        for address, host in servers.items():
            with udp(boxes["198.19.0.2"], address) as client, udp(host, address, PORT) as server:
                server.settimeout(60)
                client.settimeout(60)
                for _ in range(10):
                    client.sendto(MARK, (address, PORT))
                    server.sendto(*server.recvfrom(99))
                    client.recv(99)
        pairs = Counter(
            (socket.inet_ntoa(d[26:30]), socket.inet_ntoa(d[30:34])) for _, d, *_ in rest(capture)
        )
    conversations = [(sensor.ipv4, peer.ipv4), ("198.19.0.2", sensor.ipv4), ("198.19.0.2", "198.19.0.3")]
    assert pairs == {pair: 10 for one, other in conversations for pair in ((one, other), (other, one))}


def test_any_on_a_switch_counts_each_frame_once(network, hosts):
    with capturing(network.switch, "any") as capture:
        send(hosts[0], hosts[1].ipv4, 10)
        send(hosts[1], hosts[0].ipv6, 10)
        assert len(rest(capture)) == 20
