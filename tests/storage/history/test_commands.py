import gzip
import socket
from ipaddress import ip_network

import pytest

from cloudidsd.errors import InputError
from cloudidsd.host.logs.merging import with_logs
from cloudidsd.host.logs.parser import LogParser
from cloudidsd.host.logs.reading import read_logs
from cloudidsd.host.programs.listeners import Listener
from cloudidsd.incidents.incident import Program
from cloudidsd.recording.recorder import Recorder
from cloudidsd.replaying import replay_frames
from cloudidsd.storage.history.exposure import exposure
from cloudidsd.storage.layout import StateDirectory
from tests.host.lines import syslog
from tests.protocols.samples import LOGINS, hello, ssh, traces_in
from tests.storage.history.stores import HOME, ask, lines
from tests.traffic import ATTACKER, CLIENT, PAGE_LOAD, SERVER, Traffic, default_bundle, ip, udp


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    traffic, directory = Traffic(), tmp_path_factory.mktemp("state")
    traffic.scan(range(1, 1001), open_ports=[22, 445], at=0)
    traffic.talk(*ssh(">44 <44 >68 <52 >140 <52 >148 +2 <52 >148 <28"), client=ATTACKER, port=22)
    traffic.talk(*LOGINS["redis"], client=ATTACKER, port=7000)
    traffic.talk(b"> " + hello(b"drop.example.org"), client=SERVER, server=ATTACKER, port=443)
    traffic.talk(b"> " + hello(b"our.name.test"), port=443)
    traffic.dialogue(PAGE_LOAD, "192.168.1.9", port=5432).dialogue("> PA 9, < PA 9", port=50_000)
    traffic.add(ip(CLIENT, SERVER, udp(40_000, 161, 40)))
    log = directory / "auth.log"
    log.write_text(syslog(3, f"Accepted password for pi from {ATTACKER} port 32769 ssh2"))
    batches = with_logs(traffic.frames(), read_logs([log], HOME, LogParser()))
    replay_frames(batches, default_bundle(), HOME, directory)
    return directory


def test_one_screen_says_all_that_is_known_of_a_peer(state, tmp_path):
    (listed := tmp_path / "bad.txt").write_text("203.0.113.0/25\n")
    (owners := tmp_path / "asn.tsv.gz").write_bytes(
        gzip.compress(b"203.0.113.0\t203.0.113.255\t64500\tNL\tHOST\n")
    )
    screen = ask(state, "history", ATTACKER, "--list", listed, "--owners", owners)
    assert len(screen.splitlines()) < 40
    for words in (
        *(
            "AS64500 HOST",
            "NL",
            "2023-11-14 22:13:20",
            "1,003 connections (1,000 failed)",
            "drop.example.org",
        ),
        *("tcp/22 ssh: 1 succeeded as pi", "tcp/7000 redis: 1 succeeded as alice", "999 other ports"),
        *("port_scan", "Trust", f"on bad.txt ({ATTACKER})"),
    ):
        assert words in screen


def test_a_name_leads_to_its_addresses_and_their_incidents(state, tmp_path):
    (listed := tmp_path / "bad.txt").write_text("drop.example.org\n")
    screen = ask(state, "history", "example[.]org", "--list", listed)
    assert all(
        words in screen for words in (ATTACKER, "1 connection;", "port_scan", "bad.txt (drop.example.org)")
    )
    assert "none is stored" in ask(state, "history", "our.name.test")


def test_json_has_the_fixed_keys(state):
    assert lines(state, "history", "192.168.1.9")[0].keys() >= {
        *("peer", "direction", "proto", "port", "connections", "bytes_in", "bytes_out"),
        *("first_seen", "last_seen"),
    }


@pytest.mark.parametrize("typed", ["", "1.2.3", "1.2.3.4/33", "300.1.1.1", "a b", "x'%", "2001:db8:::1"])
def test_what_is_no_peer_is_refused(state, typed):
    with pytest.raises(InputError, match="is not an address"):
        ask(state, "history", typed)


def test_no_secret_is_stored(state):
    import pyarrow.parquet as pq

    tables = [pq.read_table(file).to_pylist() for file in state.glob("history/*/*.parquet")]
    assert "alice" in repr(tables)
    assert not traces_in(repr(tables).encode())


def test_a_replay_shows_the_ports_that_answered_with_the_risky_first(state):
    found = [(each["port"], each["risk"], each["public_logins"]) for each in lines(state, "exposure")]
    assert found == [
        (7000, "high", 1),
        (445, "high", 0),
        (22, "medium", 1),
        (443, "low", 0),
        (5432, "none", 0),
    ]
    assert "A database that public addresses have logged in to. Accounts: alice." in ask(state, "exposure")
    assert lines(state, "exposure", "--since", "1h") == []


def test_listeners_give_their_programs_only_to_our_own_addresses(state):
    listeners = [
        Listener("::", "tcp", 443, Program(process="mongod")),
        Listener("0.0.0.0", "tcp", 6379, Program()),
        Listener("127.0.0.1", "tcp", 22, Program(process="other")),
    ]
    found = exposure(StateDirectory(state), listeners, own=(ip_network(SERVER),))
    ports = {(each.address, each.port): (each.risk, each.listening) for each in found}
    assert ports[SERVER, 443] == ("high", True)
    assert ports[SERVER, 22] == ("medium", False)
    assert (ports["0.0.0.0", 6379], ports["127.0.0.1", 22]) == (("low", True), ("none", True))
    elsewhere = exposure(StateDirectory(state), listeners, own=(ip_network("10.9.9.9"),))
    assert {each.program for each in elsewhere if each.address == SERVER} == {None}


def test_the_state_of_this_machines_daemon_shows_what_listens(tmp_path):
    Recorder(tmp_path, live=True).close()
    with socket.create_server(("127.0.0.1", 0)) as server:
        (found,) = [each for each in lines(tmp_path, "exposure") if each["port"] == server.getsockname()[1]]
    assert (found["address"], found["proto"], found["listening"]) == ("127.0.0.1", "tcp", True)


def test_a_released_state_directory_answers_with_its_incidents(released):
    (directory,) = (file.parent for file in released.glob("*/incidents.db") if "fleet" not in str(file))
    assert "PRIORITY" in ask(directory, "history", "0.0.0.0/0")
    assert lines(directory, "exposure") == []
