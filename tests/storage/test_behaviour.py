import dataclasses
import tracemalloc
from contextlib import closing

import numpy as np
import pytest

from cloudidsd.features import catalog
from cloudidsd.incidents.findings import Findings
from cloudidsd.recording.recorder import Recorder
from cloudidsd.storage import sampler
from cloudidsd.storage.behaviour import BEHAVIOUR_BASE, BehaviourBase
from cloudidsd.storage.experience import forget, read_experience
from cloudidsd.storage.incidents import Entry, open_central_log
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.profiles import read_profiles
from cloudidsd.storage.search import Mark
from cloudidsd.storage.settings import StorageSettings
from cloudidsd.storage.sqlite import Sqlite
from tests.findings import SECOND, START, closed, incident, opened, verdicts

MINUTE = 60 * SECOND
ATTACKER = incident().attacker


def sample_of(*batches):
    chooser = sampler.BehaviourSampler()
    for batch in batches:
        chooser.offer(batch)
    return chooser.take()


def ports(rows):
    return rows.snapshots.subjects["dst_port"]


@pytest.fixture
def base(tmp_path):
    with closing(Sqlite(StateDirectory(tmp_path).behaviour, BEHAVIOUR_BASE, write=True)) as database:
        yield BehaviourBase(database)


@pytest.mark.parametrize("batch", [50, 1000, 50_000])
def test_the_sample_is_even_over_time_whatever_the_batch_size(batch):
    sample = sample_of(*(verdicts(batch, at=START + n * SECOND // 1000) for n in range(0, 100_000, batch)))
    tenths = np.bincount((sample.normal.snapshots.subjects["time"] - START) // (10 * SECOND))
    assert sample.abnormal is None
    assert tenths.sum() == sampler.NORMAL_ROWS
    assert tenths.min() > 150 and tenths.max() < 260 and len(tenths) == 10


def test_a_quiet_service_and_a_small_incident_are_not_lost_beside_big_ones():
    busy, flood = verdicts(10_000), verdicts(10_000, port=80, category=1, incident=5)
    sample = sample_of(
        *[busy, flood] * 10,
        verdicts(30, port=22),
        verdicts(40, port=23, category=2, incident=6),
        *[busy, flood] * 10,
    )
    assert (ports(sample.normal) == 22).sum() > 10  # an even sample would hold 0.3 of them
    assert (ports(sample.abnormal) == 23).sum() == 40
    for rows in (sample.normal, sample.abnormal):
        assert (rows.snapshots.features[:, 0] == ports(rows)).all()


def test_sampling_holds_a_few_megabytes_however_much_it_sees():
    batch, chooser = verdicts(20_000), sampler.BehaviourSampler()
    tracemalloc.start()
    for _ in range(100):
        chooser.offer(batch)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 << 20


@pytest.mark.parametrize("category", [0, 1], ids=["taken for normal", "flagged"])
def test_a_flood_cannot_flush_the_base(base, category):
    settings = StorageSettings(normal_rows=1000, abnormal_rows=300)
    for minute in range(30):
        base.add(sample_of(verdicts(60, at=START + minute * MINUTE)), settings)
    for minute in range(30, 33):
        base.add(
            sample_of(verdicts(50_000, at=START + minute * MINUTE, port=80, category=category)), settings
        )
    assert base.counts() == (1000, 300 * category)
    assert (ports(base.read(())) == 443).sum() > 890  # 30 of the 33 minutes


def test_rows_are_found_by_name_after_the_catalog_changes(base, monkeypatch):
    base.add(sample_of(verdicts(5)), StorageSettings())
    old = {feature.name: feature for feature in catalog.FEATURES}
    protocols = old["protocol_type"].values
    reordered = dataclasses.replace(old["protocol_type"], values=("new", *protocols))
    monkeypatch.setattr(catalog, "FEATURES", (catalog.Feature("novel", ""), old["count"], reordered))
    base.add(sample_of(verdicts(3, at=START + MINUTE, port=22)), StorageSettings())
    assert base.read(["protocol_type", "count"]).snapshots.features.tolist() == [[2, 443]] * 5 + [[1, 22]] * 3
    assert base.read(["novel"]).snapshots.features.tolist() == [[0]] * 5 + [[22]] * 3
    assert np.isnan(base.read(["novel"], gap=np.nan).snapshots.features).sum() == 5


def experience_around(tmp_path, attack, *, ended=True, mark=Mark.NONE):
    """Each port stands for one kind of row."""
    rows = [
        verdicts(5, at=START - 2 * 3600 * SECOND, source=ATTACKER, port=1),
        verdicts(5, at=START - 10 * SECOND, source=ATTACKER, port=2),
        verdicts(5, at=START, source=ATTACKER, port=3, category=2, incident=int(attack.id, 16)),
        verdicts(5, at=START - 10 * SECOND, port=4),
        verdicts(5, at=START, target="192.0.2.99", port=5),
        verdicts(5, at=START, source="198.51.100.7", target="192.0.2.99", port=6, category=1),
    ]
    with Recorder(tmp_path) as recorder:
        recorder.record(Findings([opened(attack), closed(attack)] if ended else [opened(attack)], rows))
    with open_central_log(recorder.state, write=True) as log:
        log.mark(log.find(attack.id), mark)
    return read_experience(recorder.state)


@pytest.mark.parametrize(
    ("attack", "ended", "mark", "normal"),
    [
        (incident(kind="port_scan"), True, Mark.NONE, {1, 4, 5}),
        (incident(kind="port_scan"), True, Mark.TRUE, {1, 4, 5}),
        (incident(kind="port_scan"), True, Mark.FALSE, {1, 2, 3, 4, 5}),
        (incident(kind="port_scan"), False, Mark.NONE, {1, 4, 5}),
        (incident(kind="port_scan"), False, Mark.FALSE, {1, 2, 3, 4, 5}),
        (incident(attackers=9000), True, Mark.NONE, {1, 5}),
    ],
)
def test_rows_around_an_incident_are_normal_only_if_it_was_a_false_alarm(
    tmp_path, attack, ended, mark, normal
):
    experience = experience_around(tmp_path, attack, ended=ended, mark=mark)
    port = experience.subjects["dst_port"]
    assert set(port[experience.normal]) == normal
    assert experience.nearby[port == 2].all() and not experience.nearby[port == 3].any()
    assert set(experience.mark[port == 3]) == {mark}
    assert experience.features.shape == (30, len(catalog.FEATURE_NAMES))


def test_a_false_alarm_does_not_clear_the_rows_near_a_real_attack(tmp_path):
    for number, at in enumerate([START - 5 * SECOND, START + 5 * SECOND], start=2):
        experience_around(tmp_path, incident(number, at, kind="port_scan"), mark=Mark.FALSE)
    experience = experience_around(tmp_path, incident(kind="port_scan"))
    assert not experience.normal[experience.subjects["dst_port"] == 2].any()


def test_rows_near_an_incident_leave_with_it(base):
    base.add(
        sample_of(verdicts(5, at=START - SECOND, source=ATTACKER, port=2), verdicts(5)), StorageSettings()
    )
    forget(base, [Entry(incident(kind="port_scan"))])
    assert ports(base.read(())).tolist() == [443] * 5


def test_profiles_describe_both_ends_and_leave_attacks_out(tmp_path):
    experience_around(tmp_path, incident(kind="port_scan"))
    profiles = {(each.host, each.serves, each.port): each for each in read_profiles(StateDirectory(tmp_path))}
    assert {port for _, _, port in profiles} == {1, 4, 5}
    service, client = profiles["192.0.2.99", True, 5], profiles["198.51.100.1", False, 5]
    assert (service.rows, service.peers, service.bytes_sent, client.rows) == (5, 1, 5, 5)
