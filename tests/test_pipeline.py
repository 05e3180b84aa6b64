"""The whole pipeline: the same result however the input is cut, and the faults that similar tools have."""

import itertools

import numpy as np
import pytest

from cloudidsd import tables
from cloudidsd.capture.files import read_captures
from cloudidsd.capture.frames import Frames
from cloudidsd.connections.reports import TICK_LENGTH
from cloudidsd.features.catalog import COLUMN
from cloudidsd.features.snapshots import join
from cloudidsd.incidents.incident import Change
from cloudidsd.incidents.site import Site
from cloudidsd.pipeline import Pipeline
from cloudidsd.replaying import replay_frames
from cloudidsd.units import SECOND
from tests.conftest import ROOT
from tests.decode.reading import ETHERNETS, tunnelled
from tests.hostile.mutation import mutated
from tests.traffic import (
    ATTACKER,
    GOODBYE,
    HANDSHAKE,
    PAGE_LOAD,
    SERVER,
    START,
    Traffic,
    batches,
    default_bundle,
    frames_of,
    ip,
    rows,
    udp,
)


def busy_day():
    traffic = Traffic().scan(range(1, 1001), at=1, open_ports=[22, 80]).syn_flood(20_000, at=3, rate=8000)
    for number in range(200):
        traffic.dialogue(PAGE_LOAD, f"192.0.2.{1 + number % 50}", at=number / 20)
        traffic.dialogue(HANDSHAKE, "203.0.113.9", "198.51.100.2", at=2 + number / 100)
    return traffic.scan(range(2000, 2300), at=900).whole()


def mixed():
    parts = [
        (frames.data.copy(), frames.index.copy()) for frames in read_captures([ROOT / "pcaps/mixed.pcap.gz"])
    ]
    for (_, index), before in zip(parts, np.cumsum([0, *(len(data) for data, _ in parts)]), strict=False):
        index["offset"] += before
    return Frames(*map(np.concatenate, zip(*parts, strict=True)))


INPUTS = {"busy day": busy_day, "mixed": mixed, "mutated": lambda: next(mutated(8192, seed=7))}


def everything(stream, *, at_once=True):
    pipeline = Pipeline(default_bundle(), max_connections=2048)
    fed = map(pipeline.feed, stream) if at_once else itertools.chain(*map(pipeline.feed_in_parts, stream))
    found = [*fed, pipeline.finish()]
    verdicts = [each for findings in found for each in findings.verdicts]
    snapshots = join([each.snapshots for each in verdicts])
    return {
        "updates": [update for findings in found for update in findings.updates],
        "statistics": pipeline.statistics(),
        "features": snapshots.features.tobytes(),
        "subjects": [snapshots.subjects[name].tobytes() for name in snapshots.subjects.dtype.names],
        "verdicts": [category for each in verdicts for category in each.category.tolist()],
    }


def differing(first, second):
    return [name for name in first if first[name] != second[name]]


@pytest.mark.parametrize("name", INPUTS)
def test_findings_are_the_same_whatever_the_batch_size_and_hash_seed(name, monkeypatch):
    frames, seeds = INPUTS[name](), []
    monkeypatch.setattr(tables.secrets, "randbits", lambda bits: draw(seeds, bits))
    usual = everything(batches(frames))
    assert usual["updates"] and usual["verdicts"]
    for size in (1, 37, 1000):
        assert (size, differing(usual, everything(batches(frames, size)))) == (size, [])
    assert len(set(seeds)) == len(seeds) >= 8


@pytest.mark.parametrize("has_more", [False, True])
@pytest.mark.parametrize("name", INPUTS)
def test_findings_are_the_same_when_judging_waits(name, has_more):
    frames = INPUTS[name]()
    small = [Frames(each.data, each.index, has_more=has_more) for each in batches(frames, 37)]
    assert differing(everything(batches(frames)), everything(small, at_once=False)) == []


def test_judging_waits_no_longer_than_the_tick():
    eager, patient = Pipeline(default_bundle()), Pipeline(default_bundle())
    delays, opened_at = [], {}
    for frames in batches(busy_day(), 5):
        now = int(frames.index["time"][-1])
        opened_at |= {u.incident.id: now for u in eager.feed(frames).updates if u.change is Change.OPENED}
        updates = [update for found in patient.feed_in_parts(frames) for update in found.updates]
        delays += [now - opened_at[u.incident.id] for u in updates if u.change is Change.OPENED]
    assert len(delays) == len(opened_at) >= 2 and max(delays) <= TICK_LENGTH


def test_an_incident_keeps_its_first_packets_though_a_file_always_has_more():
    traffic = Traffic().scan(range(1, 101), at=1)
    there, back = (
        ip("192.0.2.1", "198.51.100.2", udp(5000, 5001, 20)),
        ip("198.51.100.2", "192.0.2.1", udp(5001, 5000, 20)),
    )
    traffic.add(*[there, back] * 10_000, at=3, gap=1e-4)  # more than the recent headers hold
    pipeline = Pipeline(default_bundle(), keep_evidence=True)
    stream = (Frames(each.data, each.index, has_more=True) for each in traffic.frames(500))
    found = [each for frames in stream for each in pipeline.feed_in_parts(frames)]
    first = next(u for each in found for u in each.updates if u.incident.attacker == ATTACKER)
    assert first.change is Change.OPENED and first.evidence


def draw(seeds, bits):
    seeds.append(int(np.random.default_rng(len(seeds)).integers(1 << bits)))
    return seeds[-1]


@pytest.mark.parametrize("layout", ["csv", "kdd", "zeek"])
def test_rows_are_the_same_whatever_the_batch_size(layout):
    frames = INPUTS["mutated"]()
    assert rows(batches(frames, 13), layout) == rows(batches(frames), layout)


def test_a_live_sources_ticks_change_nothing():
    frames = busy_day()
    ticking = [
        Frames(batch.data, batch.index, int(batch.index["time"][-1])) for batch in batches(frames, 100)
    ]
    assert differing(everything(batches(frames)), everything(ticking)) == []


@pytest.mark.parametrize(
    "wrap",
    [ETHERNETS["vlan"], lambda packet: ETHERNETS["qinq"](tunnelled(packet, "vxlan"))],
    ids=["vlan", "mirror"],
)
def test_tags_and_mirrors_change_no_row(wrap):
    plain = Traffic().scan(range(20, 25), open_ports=[22]).dialogue(PAGE_LOAD).whole()
    packets = [plain.data[at + 14 : at + size].tobytes() for _, at, size, _, _ in plain.index.tolist()]
    # In one direction only, as when the kernel strips the tag of what it receives.
    wrapped = [bytes((wrap if packet[12] == 198 else ETHERNETS["plain"])(packet)) for packet in packets]
    assert rows([frames_of(wrapped, 1, plain.index["time"])], "csv") == rows([plain], "csv")


def test_offloads_change_no_feature_of_a_session_but_its_packet_counts():
    merged, cut = (
        Traffic().dialogue(f"{HANDSHAKE}, > PA 300, {reply}, > A, {GOODBYE}", gap=1e-6).rows("csv")
        for reply in ("< PA 14000", ",".join(["< A 1400"] * 10))
    )
    assert merged == cut


def test_an_attack_that_holds_its_connections_is_reported_while_they_are_open():
    traffic, pipeline = Traffic(), Pipeline(default_bundle())
    for number in range(500):
        traffic.dialogue(HANDSHAKE + ", > PA 200" + ", wait 10, > PA 20, < A" * 3, ATTACKER, at=number / 200)
    first, *_ = (update for frames in traffic.frames() for update in pipeline.feed(frames).updates)
    assert (first.change, first.incident.attacker, first.incident.target) == (Change.OPENED, ATTACKER, SERVER)


def test_an_interrupted_replay_writes_out_what_is_open(tmp_path):
    def interrupted():
        yield from Traffic().scan(range(1, 1001), rate=10_000).frames()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        replay_frames(interrupted(), default_bundle(), state_dir=tmp_path / "state")
    assert '"state":["closed"]' in (tmp_path / "state/eve.json").read_text()


@pytest.mark.parametrize(("pause", "counts"), [(60, [2000]), (3600, [1000, 1000]), (86_400, [1000, 1000])])
def test_an_attacker_that_returns_grows_its_incident_or_opens_another(pause, counts):
    incidents = Traffic().scan(range(1, 1001), at=0).scan(range(1, 1001), at=pause).replay().incidents
    assert [incident.connections for incident in incidents] == counts
    assert {(incident.ports, incident.targets) for incident in incidents} == {(1000, 1)}
    assert incidents[-1].first_seen - START == pytest.approx((len(counts) - 1) * pause * SECOND, abs=SECOND)
    assert incidents[-1].last_seen - START > pause * SECOND
    assert len({incident.id for incident in incidents}) == len(counts)


def test_a_burst_of_page_loads_over_https_raises_no_alarm():
    traffic = Traffic()
    script = f"{HANDSHAKE}, > PA 517, < PA 3900, > PA 80, > PA {{}}, < PA {{}}, > A, wait 1, {GOODBYE}"
    for visitor, _ in itertools.product(range(150), range(6)):
        sizes = traffic.random.integers((300, 500), (900, 60_000))
        traffic.dialogue(script.format(*sizes), f"192.0.2.{1 + visitor}", port=443, at=visitor / 30, gap=0.01)
    assert traffic.replay().incidents == []


def test_kdds_windows_are_kept_only_for_a_bundle_that_reads_them():
    def counts(pipeline, at):
        verdicts = pipeline.feed(Traffic().syn_flood(5000, at=at).whole()).verdicts
        return set(join([each.snapshots for each in verdicts]).features[:, COLUMN["count"]].tolist())

    pipeline, usual = Pipeline(default_bundle()), default_bundle()
    assert counts(pipeline, 0) == {0}
    pipeline.reconfigure(usual.replace(features=(*usual.features, "count"), sample=None), Site())
    assert 511 in counts(pipeline, 200)
    pipeline.reconfigure(usual, Site())
    assert counts(pipeline, 400) == {0}
