"""Every safeguard, against the real firewall of a test host."""

import itertools
import json
import socket
import time
from ipaddress import ip_network

import msgspec
import pytest

from cloudidsd.errors import InputError
from cloudidsd.host.addresses import look_up_machine
from cloudidsd.incidents.findings import Findings
from cloudidsd.incidents.site import Site
from cloudidsd.recording.recorder import Recorder
from cloudidsd.response import firewall
from cloudidsd.response.blocker import Blocker
from cloudidsd.response.responder import Responder
from cloudidsd.response.sessions import ssh_ports
from cloudidsd.response.settings import ResponseSettings
from cloudidsd.storage.incidents import open_central_log
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.search import Mark
from cloudidsd.units import SECOND
from lab import servers
from lab.network import wait_until
from tests.daemon.running import COMMAND
from tests.findings import closed, incident, opened, verdicts, whole_lives

pytestmark = [pytest.mark.response, pytest.mark.network]

STRANGER = "203.0.113.9"
numbers = itertools.count(1)


def guessing(attacker=STRANGER, **fields):
    usual = {"kind": "brute_force", "proven": True, "attacker": attacker, "last_seen": time.time_ns()}
    return incident(next(numbers), time.time_ns(), **usual | fields)


def blocked():
    return {block.address: block.seconds_left for block in firewall.read().blocks}


@pytest.fixture
def make(server, tmp_path):
    with server.enter():
        yield lambda **keys: Blocker(ResponseSettings(**{"mode": "block"} | keys), StateDirectory(tmp_path))


def test_who_is_protected(server, make, tmp_path):
    server.own("198.19.0.0/16")
    server.ip(
        "route add default via 198.18.0.250",
        "route add 192.0.2.0/24 nexthop via 198.18.0.251 nexthop via 198.18.0.252",
        "route add default via 198.18.0.253 table 7",
        "route add 192.0.3.0/24 via inet6 2001:db8::fe dev eth0",
        "route add ::/0 via 2001:db8::ff",
        "route add local default dev lo table 8",
    )
    resolvers = tmp_path / "resolv.conf"
    resolvers.write_text(
        "# nameserver 203.0.113.9\nnameserver 203.0.113.53\r\nnameserver 2001:db8:53::1%eth0\n"
    )
    site = Site(home_networks=(ip_network("203.0.113.128/25"),), proxies=(ip_network("203.0.113.80"),))
    settings = ResponseSettings(allow=("203.0.113.1", "::ffff:203.0.113.4/126"))
    expected = {
        "allowed": ["203.0.113.1", "203.0.113.7"],
        "own": [server.ipv4, server.ipv6, "198.19.3.4", "127.0.0.1", "::1"],
        "gateway": [*(f"198.18.0.{last}" for last in range(250, 254)), "2001:db8::fe", "2001:db8::ff"],
        "resolver": ["203.0.113.53", "2001:db8:53::1"],
        "proxy": ["203.0.113.80"],
        "link_local": ["169.254.1.1", "fe80::1234"],
        "platform": [
            "35.191.0.1",
            "209.85.152.9",
            "209.85.204.9",
            "2600:2d00:1:b029::9",
            "2600:1901:8001::9",
        ],
        "home": ["203.0.113.200"],
        "private": ["10.1.2.3", "172.31.0.1", "192.168.0.1", "100.64.0.1", "fd12::1"],
        "": [STRANGER, "198.18.0.2", "2001:db8:bad::1"],
    }
    machine = look_up_machine([resolvers, tmp_path / "missing"])
    for reason, addresses in expected.items():
        assert {settings.guard(site, machine).protection(address) for address in addresses} == {reason}, (
            addresses
        )
    assert not ResponseSettings(block_private=True).guard(site, machine).protection("10.1.2.3")
    with pytest.raises(InputError):
        look_up_machine([tmp_path])

    blocker = make()
    blocker.review([guessing(address) for address in ("198.18.0.250", "10.1.2.3", *expected[""])], site)
    assert sorted(blocked()) == sorted(expected[""]) and sum(blocker.spared.values()) == 2


def test_only_a_proven_lone_source_of_an_open_incident_is_blocked(make, tmp_path):
    responder = Responder(ResponseSettings(mode="block"), StateDirectory(tmp_path), Site)
    doubtful = [{"proven": False}, {"attackers": 2}, {"via_proxy": True}, {"kind": "anomaly"}]
    updates = [opened(guessing(f"203.0.113.{20 + n}", **fields)) for n, fields in enumerate(doubtful)]
    responder.record(Findings([*updates, closed(guessing("203.0.113.30")), opened(guessing())], []))
    wait_until(blocked, "a block")
    responder.close()
    assert list(blocked()) == [STRANGER]


def test_forged_incidents_do_not_tip_the_scale_and_proven_ones_do(make, tmp_path):
    blocker = make(threshold=0.3)
    with Recorder(tmp_path) as recorder:
        recorder.record(whole_lives([guessing(proven=False) for _ in range(5)] + [guessing("203.0.113.10")]))
    blocker.review([guessing(), guessing("203.0.113.10")], Site())
    assert list(blocked()) == ["203.0.113.10"]


def test_a_false_alarm_blocks_nobody(make, tmp_path):
    with Recorder(tmp_path) as recorder:
        recorder.record(Findings([opened(mistake := guessing())], []))
    with open_central_log(StateDirectory(tmp_path), write=True) as log:
        log.mark(log.find(mistake.id), Mark.FALSE)
    make().review([mistake], Site())
    assert blocked() == {}


@pytest.mark.parametrize("restarts", [False, True])
def test_a_mark_of_false_lifts_the_block(make, tmp_path, restarts):
    blocker, both = make(), [mistake := guessing(), guessing("203.0.113.10")]
    with Recorder(tmp_path) as recorder:
        recorder.record(Findings(list(map(opened, both)), []))
    blocker.review(both, Site())
    with open_central_log(StateDirectory(tmp_path), write=True) as log:
        log.mark(log.find(mistake.id), Mark.FALSE)
    (make() if restarts else blocker).review([], Site())
    assert list(blocked()) == ["203.0.113.10"]


def test_the_number_of_blocks_is_capped_across_a_restart(make):
    make(max_blocks=3).review([guessing(f"203.0.113.{number}") for number in (1, 2)], Site())
    again = make(max_blocks=3)
    again.review([guessing(f"2001:db8:bad::{number}") for number in (1, 2, 3)], Site())
    assert (len(blocked()), again.in_force, again.spared["cap"]) == (3, 3, 2)


def test_a_dry_run_says_what_it_would_do_and_touches_nothing(server, make, caplog):
    blocker = make(mode="dry-run")
    for _ in range(2):
        blocker.review([guessing()], Site())
    assert caplog.text.count(f"dry run: would block {STRANGER} for 10 min") == 1
    assert server.run("nft", "list", "ruleset").stdout == ""


def test_a_block_expires_and_only_a_new_offence_brings_a_longer_one(make):
    blocker, first = make(block_seconds=2), guessing()
    blocker.review([first], Site())
    assert blocker.blocked == 1
    wait_until(lambda: blocker.review([], Site()) or not (blocker.in_force or blocked()), "the expiry")
    blocker.review([late := msgspec.structs.replace(first, connections=6000)], Site())
    blocker.review([msgspec.structs.replace(late, last_seen=time.time_ns())], Site())
    assert blocker.blocked == 1
    blocker.review([msgspec.structs.replace(late, last_seen=time.time_ns(), connections=6001)], Site())
    assert (blocker.blocked, blocker._sentences[STRANGER].seconds) == (2, 4)


def test_a_lifted_block_stays_lifted_and_a_flushed_one_comes_back(server, make):
    blocker, both = make(), [guessing(), guessing("2001:db8:bad::1")]
    blocker.review(both, Site())
    listed = [
        json.loads(line) for line in server.run(COMMAND, "blocks", "list", "--json").stdout.splitlines()
    ]
    assert {each["reason"] for each in listed} == {f"brute_force {each.id} trust 0.40" for each in both}
    assert server.run(COMMAND, "blocks", "lift", "203.0.113.0/24").stdout == f"Lifted {STRANGER}\n"
    assert server.run(COMMAND, "blocks", "lift", STRANGER, check=False).returncode == 2
    blocker.review([guessing()], Site())
    server.run("nft", "flush", "ruleset")
    blocker.review([guessing()], Site())
    assert list(blocked()) == ["2001:db8:bad::1"] and 500 < blocked()["2001:db8:bad::1"] <= 600
    server.run(COMMAND, "blocks", "lift", "--all")
    assert server.run(COMMAND, "blocks", "list").stdout == "Nobody is blocked.\n"


def test_a_reload_releases_the_newly_allowed_and_switching_off_removes_only_our_table(server, make):
    server.firewall("tcp dport 1 drop")
    blocker = make()
    blocker.review([guessing(), guessing("203.0.113.10")], Site())
    blocker.configure(ResponseSettings(mode="block", allow=(STRANGER,)))
    blocker.review([], Site())
    assert list(blocked()) == ["203.0.113.10"]
    blocker.configure(ResponseSettings())
    assert server.run("nft", "list", "tables").stdout == "table inet lab\n"


def test_a_long_ssh_session_protects_its_peer_and_a_young_one_does_not(network, server, make):
    early, late = network.host("early"), network.host("late")
    with socket.create_server(("", 2222), family=socket.AF_INET6, dualstack_ipv6=True):
        with early.enter():
            before_the_start = socket.create_connection((server.ipv4, 2222))
        blocker = make(ssh_ports=(2222,))
        with late.enter():
            young = [socket.create_connection((address, 2222)) for address in (server.ipv4, server.ipv6)]
        blocker.review([guessing(early.ipv4), guessing(late.ipv4)], Site())
        assert list(blocked()) == [late.ipv4] and blocker.spared["ssh_session"] == 1

        blocker.configure(ResponseSettings(mode="block", ssh_ports=(2222,), ssh_seconds=1))
        wait_until(lambda: blocker.sessions.protects(late.ipv6), "the session to age")
        blocker.review([guessing(late.ipv6)], Site())
        assert list(blocked()) == [late.ipv4]  # nor does a session that ages behind a block lift it
        for each in (before_the_start, *young):
            each.close()


def test_a_long_forwarded_ssh_session_protects_its_peer(make):
    blocker, sessions = (
        make(),
        {"203.0.113.1": (22, 200), "203.0.113.2": (22, 100), "203.0.113.3": (443, 200)},
    )
    for source, (port, seconds) in sessions.items():
        snapshots = verdicts(1, source=source, port=port).snapshots
        snapshots.subjects[["duration", "proven", "dst_bytes"]] = (seconds * SECOND, True, 5000)
        blocker.sessions.observe(snapshots)
    blocker.review(list(map(guessing, sessions)), Site())
    assert sorted(blocked()) == ["203.0.113.2", "203.0.113.3"]


def test_a_guesser_that_got_in_is_spared_only_for_a_session_from_before_its_guessing(make):
    blocker, sessions = make(), {"203.0.113.1": 500, "203.0.113.2": 900}
    for source, seconds in sessions.items():
        snapshots = verdicts(1, source=source, port=22).snapshots
        snapshots.subjects[["duration", "proven", "dst_bytes"]] = (seconds * SECOND, True, 5000)
        blocker.sessions.observe(snapshots)
    began = time.time_ns() - 600 * SECOND
    blocker.review([guessing(source, got_in=True, first_seen=began) for source in sessions], Site())
    assert list(blocked()) == ["203.0.113.1"]


def test_ssh_ports_come_from_sshds_configuration(tmp_path):
    (tmp_path / "sshd_config.d").mkdir()
    (tmp_path / "sshd_config").write_text(
        "#Port 1\n  port=2200 # ours\nListenAddress 2001:db8::5\nPort 99999\n"
    )
    (tmp_path / "sshd_config.d/a.conf").write_text(
        "ListenAddress [::1]:2201\r\nListenAddress 192.0.2.1:2202\n"
    )
    assert ssh_ports(ResponseSettings(ssh_ports=(7,)), tmp_path) == {7, 22, 2200, 2201, 2202}


@pytest.mark.parametrize("version", [4, 6])
def test_forwarded_traffic_is_blocked_too(network, server, make, version, needs):
    needs("nginx", "curl")
    guest, outsider = network.host("guest"), network.host("outsider")
    address, url = ("198.19.0.1", "198.19.0.1") if version == 4 else ("2001:db8:1::1", "[2001:db8:1::1]")
    guest.ip(f"address add {address} dev lo")
    servers.nginx(guest)
    server.sysctl({"ipv4.ip_forward": 1, "ipv6.conf.all.forwarding": 1})
    outsider.sysctl(
        {f"ipv{each}.conf.{link}.accept_redirects": 0 for each in (4, 6) for link in ("all", "eth0")}
    )
    server.ip(f"route add {address} via {guest.address(version)}")
    outsider.ip(f"route add {address} via {server.address(version)}")

    def reaches(seconds):
        return not outsider.run("curl", "-sm", seconds, f"http://{url}/health", check=False).returncode

    assert reaches(30)
    make().review([guessing(outsider.address(version))], Site())
    assert not reaches(1)
    firewall.lift([outsider.address(version)])
    assert reaches(30)


def test_without_the_right_the_message_says_how_to_get_it(server):
    done = server.run("setpriv", "--bounding-set=-net_admin", COMMAND, "blocks", "list", check=False)
    assert done.returncode == 2 and "CAP_NET_ADMIN" in done.stderr


def test_nobody_is_blocked_while_the_safeguards_cannot_be_looked_up(make, tmp_path, monkeypatch):
    responder = Responder(ResponseSettings(mode="block"), StateDirectory(tmp_path), Site)
    with monkeypatch.context() as patch:
        patch.setattr("cloudidsd.host.addresses.survey", lambda: 1 / 0)
        responder.record(Findings([opened(guessing())], []))
        wait_until(lambda: responder.error, "the fault")
    assert responder.alive and blocked() == {}
    responder.record(Findings([opened(guessing())], []))
    wait_until(blocked, "a block")
    responder.close()
