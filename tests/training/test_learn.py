"""`learn`, from packets through the real pipeline and state directory, and back to packets."""

import functools
import json
import shutil
import stat

import numpy as np
import pytest
from typer.testing import CliRunner

from cloudidsd.cli import app
from cloudidsd.errors import InputError
from cloudidsd.features.catalog import COLUMN
from cloudidsd.features.snapshots import Snapshots
from cloudidsd.incidents.findings import Findings, Verdicts
from cloudidsd.model.bundle import load_bundle
from cloudidsd.model.learned import carried_over, sample_rows
from cloudidsd.model.promoted import promoted_path
from cloudidsd.pipeline import Pipeline
from cloudidsd.recording.recorder import Recorder
from cloudidsd.replaying import replay_frames
from cloudidsd.storage.experience import read_experience
from cloudidsd.storage.incidents import open_central_log
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.search import Mark
from cloudidsd.training.captures import snapshots_of
from cloudidsd.training.dataset import Dataset
from cloudidsd.training.site import promotion
from cloudidsd.training.site.learn import learn
from cloudidsd.training.site.lessons import Origin, gather
from cloudidsd.training.train import train
from cloudidsd.units import DAY
from tests.findings import incident as made_up
from tests.findings import whole_lives
from tests.traffic import ATTACKER, GOODBYE, HANDSHAKE, SERVER, START, Traffic, default_bundle, ip, tcp, udp

MONITOR = "198.51.100.200"


def day(number, visits=600):
    """A small web site's traffic. No two days are the same."""
    traffic = Traffic(START + number * DAY, seed=number)
    for at in traffic.random.uniform(0, 600, visits):
        client, (asked, given) = (
            f"192.0.2.{traffic.random.integers(1, 200)}",
            traffic.random.integers(100, 1400, 2),
        )
        traffic.dialogue(f"{HANDSHAKE}, > PA {asked}, < PA {given}, > A, {GOODBYE}", client, port=443, at=at)
    return traffic


def inventory(traffic, hosts=120, rate=20, monitor=MONITOR):
    """The site's own job that looks for exporters in its subnet. In the headers it is a sweep."""
    for host in range(2, hosts):
        traffic.dialogue("> S, < RA", monitor, f"198.51.100.{host}", 9100, at=100 + host / rate)
    return traffic


def hammering(traffic, sessions=3000):
    """Whole, served requests from one client, a hundred times more than any has made. A load test's twin."""
    for number in range(sessions):
        script = f"{HANDSHAKE}, > PA 300, < PA 1400, > A, {GOODBYE}"
        traffic.dialogue(script, ATTACKER, port=443, at=200 + number / 400)
    return traffic


ATTACKS = {
    "port_scan": lambda traffic: traffic.scan(range(1, 1001), at=50),
    "syn_flood": lambda traffic: traffic.syn_flood(3000, at=50),
    "udp_flood": lambda traffic: traffic.flood(
        ip(ATTACKER, SERVER, udp(5000, 9999, 900)), 20_000, at=50, src_port="random"
    ),
    "host_sweep": lambda traffic: traffic.flood(
        ip(ATTACKER, SERVER, tcp(61_000, 22, "S")), 600, at=50, rate=300, dst=0xC6336400 + np.arange(600)
    ),
}


def replay(traffic, bundle=None, state=None):
    return replay_frames(traffic.frames(), bundle or default_bundle(), None, state and state.path).incidents


def kinds(traffic, bundle=None):
    return [incident.kind for incident in replay(traffic, bundle)]


def mark(state, incident, opinion):
    with open_central_log(state, write=True) as log:
        log.mark(log.find(incident.id), opinion)


def command(state, *options, status=0):
    result = CliRunner().invoke(
        app, ["learn", "--state-dir", str(state.path), *map(str, options)], catch_exceptions=False
    )
    assert result.exit_code == status, result.output
    return result.stdout


def store(recorder, subjects, features, category=0, incident=0):
    """Rows with a verdict of our own choosing."""
    verdict = (
        np.full(len(subjects), *pair) for pair in ((category, "i1"), (bool(category), "f4"), (incident, "u8"))
    )
    recorder.record(Findings([], [Verdicts(Snapshots(subjects, features), *verdict)]))


def promoted(state):
    return load_bundle(promoted_path(state.path))


def assert_finds_every_attack(bundle):
    assert {kind: kinds(add(day(20, 50)), bundle) for kind, add in ATTACKS.items()} == {
        k: [k] for k in ATTACKS
    }


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    state = StateDirectory(tmp_path_factory.mktemp("site"))
    assert replay(day(0), state=state) == []
    (alarm,) = replay(inventory(day(1)), state=state)
    return state, alarm


@pytest.fixture
def alarm(recorded):
    return recorded[1]


@pytest.fixture
def state(recorded, tmp_path):
    """Two days of a site, with one false alarm that nobody has marked yet."""
    return StateDirectory(shutil.copytree(recorded[0].path, tmp_path / "state"))


def test_a_false_alarm_stops_and_real_attacks_do_not(state, alarm):
    again = functools.partial(inventory, hosts=150, rate=25)
    command(state)
    assert kinds(again(day(2)), promoted(state)) == ["host_sweep"]  # unmarked, it was not learned as normal

    mark(state, alarm, Mark.FALSE)
    output = command(state)
    assert f"{alarm.id}  false  0 of " in output
    assert "Promoted default+site-2" in output
    assert kinds(again(day(2)), promoted(state)) == []
    assert_finds_every_attack(promoted(state))
    assert kinds(day(2).scan(range(1, 1001), MONITOR, at=50), promoted(state)) == ["port_scan"]


def test_what_the_site_never_showed_is_an_anomaly(state):
    bundle, report = learn(state)
    assert report.anomalies
    assert kinds(hammering(day(2))) == []
    (incident,) = replay(hammering(day(2)), bundle)
    assert (incident.kind, incident.attacker) == ("anomaly", ATTACKER)
    assert next(iter(incident.drivers)).startswith(("channel_", "source_"))
    assert kinds(day(3, visits=20), bundle) == kinds(day(4, visits=3000), bundle) == []
    assert kinds(hammering(day(2)), learn(state, anomalies=False)[0]) == []


def test_an_anomaly_stays_one_until_it_is_marked_false(state):
    (incident,) = replay(hammering(day(2)), learn(state)[0], state)
    for opinion, expected in ((Mark.NONE, ["anomaly"]), (Mark.TRUE, ["anomaly"]), (Mark.FALSE, [])):
        mark(state, incident, opinion)
        bundle, report = learn(state)
        assert report.objections == []
        assert kinds(hammering(day(3)), bundle) == expected


def test_unnoticed_repeats_of_a_confirmed_anomaly_are_not_learned(state):
    (incident,) = replay(hammering(day(2)), learn(state)[0], state)
    assert replay(hammering(day(3)), state=state) == []  # by a bundle without a baseline
    assert kinds(hammering(day(4)), learn(state)[0]) == []
    mark(state, incident, Mark.TRUE)
    bundle, report = learn(state)
    assert report.set_aside > 50
    assert kinds(hammering(day(4)), bundle) == ["anomaly"]


@pytest.fixture(scope="module")
def bayes(tmp_path_factory):
    base = load_bundle("alo-nb")
    rows = Dataset.from_snapshots(sample_rows(base), base.sample.labels, np.array(base.sample.kinds))
    path = tmp_path_factory.mktemp("bayes") / "bayes.bundle"
    train(rows.select(base.features), "none", "nb", name="bayes").save(path)
    return str(path)


@pytest.mark.parametrize("base", ["default", "bayes"])
def test_a_fifth_of_poisoned_rows_does_not_blind_it(state, base, bayes):
    base = bayes if base == "bayes" else base
    share = len(read_experience(state).category) // 4 // len(ATTACKS) + 1
    with Recorder(state.path, live=False) as recorder:
        for number, add in enumerate(ATTACKS.values()):
            rows = snapshots_of(add(Traffic(START + (5 + number) * DAY)).frames())
            chosen = np.linspace(0, len(rows.subjects) - 1, share).astype(int)
            subjects = rows.subjects[chosen]
            subjects["time"] += np.arange(share)
            store(recorder, subjects, rows.features[chosen])
    stored = read_experience(state)
    poison = stored.subjects["time"] > START + 4 * DAY
    assert stored.normal[poison].all()
    assert poison.mean() >= 0.2

    bundle, report = learn(state, base)
    assert (report.objections, report.anomalies) == ([], True)
    assert report.set_aside > 0.8 * poison.sum()
    assert_finds_every_attack(bundle)
    assert kinds(hammering(day(2)), bundle) == ["anomaly"]


def test_a_bayes_bundle_updates_its_tables(state, alarm, bayes):
    before = load_bundle(bayes).parts[0].stages[0].counts[:, 0].sum(axis=1)
    mark(state, alarm, Mark.TRUE)
    part = learn(state, bayes)[0].parts[0]
    growth = dict(zip(part.classes, part.stages[0].counts[:, 0].sum(axis=1) / before, strict=True))
    assert growth == pytest.approx({"normal": 1.5, "probe": 1.1, "dos": 1, "r2l": 1})


def test_rows_without_kdds_windows_serve_a_base_that_reads_them(state):
    base = default_bundle()
    rows = Dataset.from_snapshots(sample_rows(base), base.sample.labels, np.array(base.sample.kinds))
    site = gather(state, train(rows, "none", "nb"), None).of(Origin.SITE)
    assert len(site.X) > 500 and site.have(["src_bytes"]).all() and not site.have(["count"]).any()


def test_updated_bayes_tables_stay_while_their_shipped_base_does(state):
    bundle = learn(state, "alo-nb")[0]
    assert carried_over(bundle) == (bundle, "")


def test_a_mark_that_would_hide_known_attacks_is_not_promoted(state, alarm):
    command(state)
    standing = promoted_path(state.path).read_bytes()
    base = default_bundle()
    floods = sample_rows(base)[np.array(base.sample.kinds) == "syn_flood"].repeat(4, axis=0)
    subjects = read_experience(state).subjects[-len(floods) :].copy()
    subjects["time"] += DAY
    with Recorder(state.path, live=False) as recorder:
        store(recorder, subjects, floods, category=1, incident=int(alarm.id, 16))
    mark(state, alarm, Mark.FALSE)
    output = command(state, status=1)
    assert "rows of the known attack syn_flood are still found" in output
    assert "too like a real attack" in output
    assert promoted_path(state.path).read_bytes() == standing


def test_rows_of_an_open_incident_are_normal_only_once_it_is_marked_false(tmp_path):
    state, pipeline = StateDirectory(tmp_path), Pipeline(default_bundle())
    with Recorder(state.path, live=False) as recorder:
        found = [pipeline.feed(frames) for frames in day(0).scan(range(1, 500), at=598, rate=100).frames()]
        for findings in found:
            recorder.record(findings)
    lessons = gather(state, default_bundle(), None).of(Origin.SITE, Origin.FALSE)
    assert len(lessons.X) > 500
    assert not lessons.X[:, COLUMN["refused"]].any()
    alarm = next(update for findings in found for update in findings.updates).incident
    mark(state, alarm, Mark.FALSE)
    assert set(gather(state, default_bundle(), None).of(Origin.FALSE).cases) == {alarm.id}


def test_a_mark_without_rows_does_not_pass_as_learned(state, alarm):
    rowless = made_up(at=START - 9 * DAY)
    with Recorder(state.path) as recorder:
        recorder.record(whole_lives([rowless]))
    mark(state, rowless, Mark.FALSE)
    output = command(state, status=1)
    assert f"no row of the false alarm {rowless.id}" in output and "Promoted" not in output
    mark(state, alarm, Mark.FALSE)
    assert "Nothing was learned from 1 false alarm" in command(state)


def test_a_mark_outlives_its_rows_until_it_is_taken_back(state, alarm):
    mark(state, alarm, Mark.FALSE)
    command(state)
    for path in state.path.glob("behaviour.db*"):
        path.unlink()
    replay(day(2), state=state)
    command(state)
    assert kinds(inventory(day(3)), promoted(state)) == []
    mark(state, alarm, Mark.NONE)
    command(state)
    assert kinds(inventory(day(3)), promoted(state)) == ["host_sweep"]


def test_too_little_traffic(tmp_path):
    state = StateDirectory(tmp_path)
    replay(day(0, visits=10), state=state)
    assert "does not show more than 90%" in command(state, status=1)
    replay(day(1, visits=100), state=state)
    assert "too little or too varied" in command(state)
    assert "anomaly" not in promoted(state).classes


def test_promotion_and_rollback(state, tmp_path, bayes, monkeypatch):
    assert json.loads(command(state, "--dry-run", "--json"))["promoted"] is None
    command(state, "-o", tmp_path / "trial.bundle")
    assert load_bundle(tmp_path / "trial.bundle").name == "trial"
    assert not state.models.exists()
    with pytest.raises(InputError, match="was itself learned at a site"):
        command(state, "--model", tmp_path / "trial.bundle")

    command(state)
    command(state, "--model", bayes)
    assert json.loads(command(state, "--json"))["promoted"] == "bayes+site-3"
    assert not any(path.stat().st_mode & stat.S_IRWXO for path in (state.models, *state.models.iterdir()))
    promoted_path(state.path).write_text("damaged")
    for name in ("bayes+site-2", "default+site-1"):
        assert command(state, "--rollback") == f"Rolled back to {name}.\n"
        assert promoted(state).name == name
    bundle = promoted(state)
    assert command(state, "--rollback") == "Rolled back to default.\n"
    with pytest.raises(InputError, match="no learned bundle is promoted"):
        command(state, "--rollback")

    monkeypatch.setattr(promotion, "KEPT", 2)
    promotion.promote(state, bundle)
    assert sorted(path.name for path in state.models.iterdir()) == [
        "0003.withdrawn",
        "0004.bundle",
        "current.bundle",
    ]
