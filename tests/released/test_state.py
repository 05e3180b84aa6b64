"""A state directory and a bundle from the first release open whole."""

import hashlib
from ipaddress import ip_network

import pytest
from typer.testing import CliRunner

from cloudidsd.cli import app
from cloudidsd.detect.registry import kind_of, verdict_names
from cloudidsd.incidents.findings import Findings
from cloudidsd.incidents.incident import State
from cloudidsd.model.bundle import load_bundle
from cloudidsd.model.promoted import promoted_path
from cloudidsd.recording.recorder import Recorder
from cloudidsd.replaying import replay_frames
from cloudidsd.sinks.settings import WebhookSettings
from cloudidsd.storage.experience import read_experience
from cloudidsd.storage.incidents import open_central_log
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.silences import active_silences
from cloudidsd.units import DAY
from tests.findings import START, eventually, verdicts
from tests.recording.state import announced, sinks, stored
from tests.released.entries import assert_holds
from tests.traffic import Traffic
from tests.training.test_learn import day, hammering, inventory

CATEGORIES = {"dos", "probe", "r2l", "u2r", "anomaly"}


@pytest.fixture
def state(released):
    return StateDirectory(released / "state")


@pytest.fixture
def then(released_contents):
    return released_contents["state"]


def run(state, *command):
    result = CliRunner().invoke(app, [*command, "--state-dir", str(state.path)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_incidents_marks_and_the_silence_are_the_same(state, then):
    with open_central_log(state) as log:
        assert_holds(log, then["entries"])
        ((key, rule, note),) = active_silences(log.database)
    assert {kind_of(each.kind).category for each in stored(state.path).values()} == CATEGORIES
    assert (key, note) == (then["silence"], "penetration test")
    assert (rule.attacker, rule.port, rule.kind) == (ip_network("192.0.2.224/28"), 22, "probe")


def test_every_incident_is_shown_with_its_evidence(state, then):
    run(state, "report", "-o", str(page := state.path / "report.html"))
    for incident, *_ in then["entries"]:
        shown = run(state, "alerts", "show", incident["id"])
        assert incident["explanation"] in shown and all(name in shown for name in incident["drivers"])
        assert (f"{incident['id']}.pcap" in shown) == (incident["kind"] != "privilege_escalation")
        assert incident["id"] in page.read_text()


def test_a_start_delivers_the_queue_and_closes_the_open_incident(state, then, receiver, hurried):
    (flood,) = (key for key, each in stored(state.path).items() if each.state is not State.CLOSED)
    before = announced(state.path)
    with Recorder(state.path, alerts=sinks(hook=WebhookSettings(url=receiver.url)), live=True):
        eventually(lambda: len(receiver.alerts()) > len(then["queued"]), 15)
    *queued, last = receiver.alerts()
    assert [each["id"] for each in queued] == then["queued"] != []
    assert last["topic"] == "closed"
    assert announced(state.path) == [*before, (flood, "closed")]
    assert len(stored(state.path)) == len(then["entries"])


def test_behaviour_rows_keep_their_features_and_verdicts_beside_new_ones(state, then):
    rows = read_experience(state, then["features"])
    assert hashlib.sha256(rows.features.tobytes()).hexdigest() == then["features_sha256"]
    assert rows.normal.sum() == then["normal_rows"]
    assert set(then["verdicts"]) == {"normal", *CATEGORIES}

    with Recorder(state.path, alerts=sinks()) as recorder:
        new = verdicts(3, START + 9 * DAY, category=verdict_names().index("probe"))
        recorder.record(Findings([], [new]))
    names = [verdict_names()[each] for each in read_experience(state, then["features"]).category]
    assert names == [*then["verdicts"], *["probe"] * 3]


def test_the_bundle_gives_the_same_verdicts(state, then):
    bundle = load_bundle(promoted_path(state.path))
    classes, confidence = bundle.judge(read_experience(state, bundle.features).features)
    assert classes.tolist() == then["bundle_classes"]
    assert confidence == pytest.approx(then["bundle_confidence"], abs=1e-4)


def kinds(state, traffic):
    bundle = load_bundle(promoted_path(state.path))
    return [each.kind for each in replay_frames(traffic.frames(), bundle).incidents]


@pytest.mark.parametrize("learns_again", [False, True])
def test_what_was_learned_holds_in_the_pipeline(state, learns_again):
    if learns_again:
        assert "Promoted default+site-2" in run(state, "learn")
    assert kinds(state, inventory(day(10))) == []
    assert kinds(state, hammering(Traffic(), 1500)) == ["anomaly"]
    assert kinds(state, Traffic().scan(range(1, 1001))) == ["port_scan"]
