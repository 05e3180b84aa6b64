"""Real programs on a test host, which have ended when their incident is drawn up."""

import socket
import sys
import threading
import time
from contextlib import closing, contextmanager

import pytest

from cloudidsd.host.programs import namer, watcher
from cloudidsd.host.programs.sockets import LISTENING, TCP, Diagnostics
from cloudidsd.incidents.incident import Program
from cloudidsd.units import SECOND
from lab import attribution as lab
from lab.attribution import BOX, BOX_ID
from lab.guests import GATEWAY, container, control_group
from lab.network import Network, wait_until
from tests.findings import closed, example, incident, opened

pytestmark = pytest.mark.network
NMAP = (
    "nmap",
    "-n",
    "-Pn",
    "--max-retries=0",
    "--initial-rtt-timeout=300ms",
    "--min-parallelism=20",
    "-p1-20",
)


@pytest.fixture
def hosts(needs):
    needs("nmap", "nft", "setpriv")
    with Network() as network:
        sensor, peer = network.host("sensor"), network.host("peer")
        peer.firewall("tcp dport 1-20 drop")
        yield sensor, peer


@contextmanager
def watching(sensor):
    """Yields the function that tells the program of an incident from the sensor."""
    with lab.watching(sensor) as attribution:
        began = time.time_ns()

        def program_of(**fields):
            attack = incident(at=began, last_seen=time.time_ns(), **{"attacker": sensor.ipv4} | fields)
            program = attribution.annotate(opened(attack)).incident.program
            assert attribution.annotate(closed(attack)).incident.program == program
            return program

        program_of.watcher = attribution.watcher
        yield program_of


@pytest.mark.parametrize(
    ("how", "user", "version"), [("-sT", "nobody", 4), ("-sT", "root", 6), ("-sS", "root", 4)]
)
def test_a_scan_by_a_unit(hosts, how, user, version):
    sensor, peer = hosts
    with watching(sensor) as program_of:
        with control_group(sensor, "job.service") as in_unit:
            scan = ("setpriv", f"--reuid={user}", *NMAP, f"-{version}", how, peer.address(version))
            in_unit(sensor, *scan).wait(60)
        found = program_of(
            kind="port_scan", ports=20, attacker=sensor.address(version), target=peer.address(version)
        )
    assert (found.user, found.unit, found.process, found.container) == (user, "job.service", "nmap", "")


@pytest.mark.parametrize("how", ["-sT", "-sS"])
def test_a_scan_by_a_container_whose_ports_are_translated_too(hosts, how):
    sensor, peer = hosts
    with container(sensor, BOX, "masquerade fully-random") as box, watching(sensor) as program_of:
        with control_group(sensor, f"docker-{BOX_ID}.scope") as in_container:
            in_container(box, *NMAP, how, peer.ipv4).wait(60)
        with control_group(sensor, f"docker-{'cd' * 32}.scope") as in_successor:
            time.sleep(0.05)  # a process's age is known to a hundredth of a second
            in_successor(box, "sleep", 60)
            found = program_of(kind="port_scan", ports=20, target=peer.ipv4)
    assert (found.container, found.container_ip, found.process) == (BOX_ID[:12], BOX, "nmap")


def test_a_scan_that_is_refused_at_once_beside_a_server_that_is_called(hosts):
    sensor, peer = hosts
    # It holds each dead socket for long, so that a busy machine does not keep the watcher from seeing it.
    attempt = f"s = socket.socket(); s.connect_ex(({peer.ipv4!r}, port))"
    scan = f"for port in range(100, 160): {attempt}; time.sleep(0.02)"
    serve = "server = socket.create_server(('', 80))\nwhile True: s = server.accept()"
    with watching(sensor) as program_of, control_group(sensor, "job.service") as in_unit:
        sensor.spawn(sys.executable, "-c", f"import socket\n{serve}")
        sensor.wait_for_port(80)
        peer.spawn(sys.executable, "-c", lab.CALLER, sensor.ipv4, 0.005, 5)
        in_unit(sensor, sys.executable, "-c", f"import socket, time\n{scan}").wait(60)
        assert program_of(kind="port_scan", ports=60, target=peer.ipv4).unit == "job.service"


def test_the_holder_of_an_old_raw_socket_is_not_blamed_for_frames_from_a_packet_socket(hosts):
    sensor, peer = hosts
    with (
        sensor.enter(),
        socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_RAW),
        watching(sensor) as program_of,
    ):
        sensor.run(*NMAP, "-sS", "--send-eth", peer.ipv4)
        assert len(program_of.watcher.sightings) >= 20
        assert program_of(kind="port_scan", ports=20, target=peer.ipv4) is None


def test_a_connection_that_is_older_than_the_daemon_and_a_new_listener(hosts):
    sensor, peer = hosts
    with (
        peer.enter(),
        socket.create_server(("", 4444)),
        sensor.enter(),
        socket.create_connection((peer.ipv4, 4444)) as shell,
        socket.create_server(("", 31337)),
        watching(sensor) as program_of,
    ):
        ends = {"src_ip": sensor.ipv4, "src_port": shell.getsockname()[1], "dest_ip": peer.ipv4}
        call = example(start=time.time_ns() - SECOND, dest_port=4444, **ends)
        assert program_of(kind="reverse_shell", target=peer.ipv4, target_port=4444, examples=(call,)).pid
        inbound = {"attacker": peer.ipv4, "target": sensor.ipv4, "target_port": 31337}
        assert program_of(number=2, kind="new_listener", **inbound).process
        assert program_of(number=3, kind="brute_force", **inbound) is None


def test_a_container_that_attacks_its_own_host_needs_a_socket_to_vouch_for_its_address(hosts):
    sensor, _ = hosts
    with (
        container(sensor, BOX) as box,
        watching(sensor) as program_of,
        socket.create_server(("", 22)) as server,
        control_group(sensor, "lxc.payload.shop") as in_container,
    ):
        call = f"import socket, time; time.sleep(0.1); socket.create_connection(({GATEWAY!r}, 22)).recv(1)"
        in_container(box, sys.executable, "-c", call)
        connection, (_, port) = server.accept()
        with connection:
            for number, source_port, named in ((1, port, "shop"), (2, port + 1, None)):
                ends = {"src_ip": BOX, "src_port": source_port, "dest_ip": GATEWAY, "dest_port": 22}
                found = program_of(
                    number=number,
                    kind="brute_force",
                    attacker=BOX,
                    target=GATEWAY,
                    first_seen=time.time_ns(),
                    examples=(example(**ends),),
                )
                assert (found and found.container) == named


def test_the_kernel_keeps_steady_traffic_and_attacks_on_us_from_the_watcher(hosts):
    sensor, peer = hosts
    with watching(sensor) as program_of, socket.socket(type=socket.SOCK_DGRAM) as client:
        peer.run("nmap", "-n", "-Pn", "-sS", "-p1-200", sensor.ipv4)
        assert not program_of.watcher.sightings
        for number in range(1000):
            client.sendto(b"%d" % number, (peer.ipv4, 8125))
            if number == watcher._ENOUGH_OF_A_SERVICE:
                wait_until(lambda: program_of.watcher._muted, "the muting")
                time.sleep(0.1)
        assert len(program_of.watcher.sightings) < 100


def test_the_namer_answers_and_its_absence_costs_only_the_process(hosts, monkeypatch):
    sensor, _ = hosts
    address, ready = str(sensor.folder / "socket"), threading.Event()
    with sensor.enter(), socket.create_server(("", 80)):
        sockets = Diagnostics().in_state(TCP, LISTENING)
        threading.Thread(target=namer.serve, args=("nobody", ready.set, address), daemon=True).start()
        ready.wait(60)
        monkeypatch.setattr("os.geteuid", lambda: 999)
        for path, expected in ((address, True), (f"{address}.not", False)):
            with closing(namer.Names(path)) as names:
                monkeypatch.setattr(names._processes, "programs", lambda *_: [Program(user="root")])
                (program,) = names.programs(sockets)
                assert (program.user, bool(program.executable)) == ("root", expected)
