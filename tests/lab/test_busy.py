from collections import Counter
from dataclasses import replace
from ipaddress import ip_address
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from cloudidsd.decode.packets import UDP
from cloudidsd.units import SECOND
from lab.busy import measure, protocols
from lab.busy.__main__ import app
from lab.busy.addresses import FRIENDS
from lab.busy.attacks import ATTACKS
from lab.busy.backgrounds import BACKGROUNDS
from lab.busy.clips import QUIET, crowded, failing, harmless, mixed
from lab.busy.failures import FAILURES
from lab.busy.host import Host
from lab.busy.load import Span, load
from lab.busy.packets import EPOCH, Activity, merge
from lab.busy.takes import recorded
from lab.busy.talk import CLIENT, SERVER
from tests.traffic import default_bundle, rows

ROOT = Path(__file__).parents[2]
SMALL = 20_000


@pytest.fixture(params=[False, True], ids=["ipv4", "ipv6"])
def host(request):
    return Host(np.random.default_rng(1), request.param)


def visits(host, count=200, *options):
    return host.inbound(
        np.arange(count) / 100, host.strangers(FRIENDS, count), 443, host.far(count), *options
    )


def extracted(talk):
    return rows(merge([Activity("", iter([talk.packets()]))], 1e6))


def sent(clip, label):
    """The times of the frames from the attacker to the victim, read without the simulation's help."""
    size, source = (4, 12) if label.attacker.version == 4 else (16, 8)
    times = []
    for frames in clip.frames():
        index = frames.index[frames.data[frames.index["offset"]] >> 4 == label.attacker.version]
        inside = np.ones(len(index), bool)
        for at, network in ((source, label.attacker), (source + size, label.victim)):
            mask, wanted = (
                np.frombuffer(a.packed, np.uint8) for a in (network.netmask, network.network_address)
            )
            inside &= (frames.data[index["offset"][:, None] + at + np.arange(size)] & mask == wanted).all(1)
        times.append(index["time"][inside])
    return (np.concatenate(times) - EPOCH) / SECOND


@pytest.mark.parametrize("offload", [1, 46])
def test_transfers_keep_their_byte_counts_through_loss(host, offload):
    host.loss, host.offload = 0.05, offload
    talk = visits(host)
    answers = talk.between(1, 3e6).astype(int)
    protocols.ask(talk.connect(), 3000, answers).close(CLIENT)
    found = extracted(talk)
    assert {(row["conn_state"], row["orig_bytes"], row["resp_p"]) for row in found} == {("SF", "3000", "443")}
    assert sorted(int(row["resp_bytes"]) for row in found) == sorted(answers)


def test_failures_have_the_intended_states(host):
    host.loss = 0
    talk = visits(host, 40)
    talk[:10].fail(False)
    talk[10:20].fail(True, 2)
    talk[20:30].connect().send(CLIENT, "RA")
    talk[30:].connect().say(SERVER, 10)
    found = Counter((row["conn_state"], row["orig_pkts"], row["resp_pkts"]) for row in extracted(talk))
    assert found == {
        ("REJ", "1", "1"): 10,
        ("S0", "3", "0"): 10,
        ("RSTO", "3", "1"): 10,
        ("S1", "2", "2"): 10,
    }


def test_a_syn_is_repeated_with_back_off_and_the_same_options_and_number(host):
    packets = visits(host, 1).fail(True, 3).packets()
    assert np.diff(packets.time) == pytest.approx([1, 2, 4], rel=0.05)
    assert (packets.slots == packets.slots[0]).all()
    assert packets.slots[0, 13] >> 28 == 10  # words of TCP header


def test_datagrams_and_their_errors(host):
    talk = visits(host, 30, UDP).send(CLIENT, size=40)
    talk[:20].send(SERVER, size=100)
    talk[20:].bounce("port")
    found = Counter((row["proto"], row["conn_state"], row["resp_bytes"]) for row in extracted(talk))
    assert found["udp", "SF", "100"] == 20
    assert found["udp", "S0", "-"] == 10
    assert sum(count for (protocol, *_), count in found.items() if protocol == "icmp") == 10


def test_a_peak_is_at_full_rate_and_the_rest_fits_the_budget():
    rng = np.random.default_rng(0)
    at = np.concatenate(list(load(rng, Span(86_400, 2e6, busy_at=5000), 1000, 10).arrivals(rng)))
    assert np.count_nonzero(abs(at - 5005) < 5) == pytest.approx(10_000, rel=0.25)
    assert 100_000 < len(at) < 250_000
    assert at[0] < 0


@pytest.mark.parametrize(
    "clip",
    [*(harmless(name, 0, 600, SMALL) for name in BACKGROUNDS), *(failing(name, 1) for name in FAILURES)],
    ids=lambda clip: clip.name,
)
def test_harmless_clips_are_ordered_repeatable_and_well_formed(clip):
    first, second = (np.concatenate([frames.index["time"] for frames in clip.frames()]) for _ in range(2))
    assert np.array_equal(first, second)
    assert (np.diff(first, prepend=EPOCH) >= 0).all()
    assert all(label.is_noise and label.expect == "low" for label in clip.labels)
    statistics = measure.replay_frames(clip.frames(), default_bundle(), clip.site).statistics
    assert statistics.ip_packets == len(first)
    assert not any(statistics.skipped.values())


def test_a_cold_start_meets_connections_under_way():
    states = Counter(row["conn_state"] for row in rows(failing("start_under_https", 0).frames()))
    assert states["SF"] > 1000
    assert states["OTH"] + states["SHR"] + states["SH"] > 0


@pytest.mark.parametrize(("number", "attack"), list(enumerate(ATTACKS)))
def test_a_label_covers_its_attacks_packets_and_no_others(number, attack):
    clip = mixed(attack, list(BACKGROUNDS)[number % len(BACKGROUNDS)], 0, SMALL)
    label = clip.labels[0]
    times = sent(clip, label)
    assert len(times) == label.packets
    assert (times[0], times[-1]) == pytest.approx((label.start, label.end), abs=1e-5)
    assert attack.endswith(".outbound") == any(label.attacker.overlaps(network) for network in clip.home)


@pytest.mark.parametrize(
    "attack", ["connect_scan", "ssh_guessing", "botnet_guessing", "slow_request", "break_in"]
)
def test_a_label_counts_the_connections_that_extract_finds(attack):
    clip = mixed(attack, QUIET, 2)
    (label,), found = clip.labels, rows(clip.frames())
    assert len(found) == label.connections
    assert all(ip_address(row["orig_h"]) in label.attacker for row in found)


def test_a_crowd_has_its_guessers_and_break_ins():
    clip = crowded(0, guessers=60, break_ins=4)
    assert len({row["orig_h"] for row in rows(clip.frames())}) == 60
    assert Counter(attack.cells["expect"] for attack in clip.capture.attacks) == {"escalate": 4, "low": 1}


def test_a_recorded_take_moves_to_the_busy_host():
    clip = next(c for c in recorded(ROOT / "pcaps/manifest.tsv", 0, SMALL) if c.group == "port-scan.pcap.gz")
    label = clip.labels[0]
    assert sent(clip, label)[0] == pytest.approx(label.start, abs=1e-3)
    assert any(label.victim.overlaps(network) for network in clip.home)
    assert measure.trial(clip, default_bundle()).outcomes[0].found


def test_faults_are_told_apart():
    (outcome,) = measure.trial(mixed("syn_scan", QUIET, 0), default_bundle()).outcomes
    label, incidents = outcome.label, outcome.incidents
    assert outcome.fault == ""
    assert replace(outcome, incidents=[]).fault == "missed"
    assert replace(outcome, incidents=incidents * 2).fault == "2 incidents"
    assert replace(outcome, label=replace(label, expect="escalate")).fault == "not escalated"
    assert replace(outcome, label=replace(label, connections=2 * label.connections)).fault.startswith(
        "counted"
    )


def test_an_incident_without_a_label_is_false_and_has_a_cause():
    clip = mixed("syn_scan.outbound", "internet_host", 0, SMALL)

    def unlabelled(scene):
        clip.stage(scene)
        del scene.labels[0]

    result = measure.trial(replace(clip, stage=unlabelled), default_bundle())
    assert ("port_scan", "syn_scan.outbound") in [(incident.kind, cause) for incident, cause in result.false]


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        ("mix --only syn_scan --background peer_node --packets 5000", 0, "right parties and count: 1 of 1"),
        ("days 0.002 --background internet_host", 0, "cold starts"),
        ("crowd --guessers 30", 0, " of 20"),
        ("mix --only nothing", 2, "matches none"),
        ("days --model nothing", 2, "--model"),
    ],
)
def test_commands(arguments, status, says):
    result = CliRunner().invoke(app, arguments.split())
    assert (result.exit_code, says in result.output) == (status, True), result.output


def test_the_manual_names_everything():
    manual = (ROOT / "docs/simulation.md").read_text()
    names = {name.removesuffix(".outbound") for name in (*ATTACKS, *BACKGROUNDS, *FAILURES)}
    assert not {name for name in names if f"`{name}`" not in manual}
