"""What the first release learned and stored, under a default with other features and a longer catalog."""

import json
import logging
import sqlite3
import subprocess
import sys
from contextlib import closing

import msgspec
import numpy as np
import pytest
from typer.testing import CliRunner

import cloudidsd
from cloudidsd.cli import app
from cloudidsd.daemon.bundles import choose_bundle
from cloudidsd.errors import InputError
from cloudidsd.features.catalog import COLUMN, FEATURE_NAMES, KDD_WINDOW_NAMES
from cloudidsd.model import bundle as bundles
from cloudidsd.model.bundle import Sample, load_bundle
from cloudidsd.model.learned import carried_over, sample_gaps, sample_rows
from cloudidsd.model.promoted import promoted_path
from cloudidsd.storage.experience import read_experience
from cloudidsd.storage.incidents import open_central_log
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.search import Mark, Search
from cloudidsd.training.captures import snapshots_of
from cloudidsd.training.dataset import Dataset
from cloudidsd.training.selectors.base import FixedSelector
from cloudidsd.training.site.learn import learn
from cloudidsd.training.train import train
from tests.traffic import Traffic
from tests.training.test_learn import ATTACKS, command, day, hammering, inventory, kinds, mark, replay

# The first default read none of these. A sweep has many, so a veto that took them for 0 would not match.
NEW = ("source_hosts_2s", "source_hosts_2m", "source_hosts_4h", "source_packets_2s", "source_packets_2m")
SHARED = ("protocol_type", "src_bytes", "dst_bytes", "tries", "turns", "age")


def scan():
    return Traffic().scan(range(1, 1001))


@pytest.fixture(scope="module")
def examples():
    """Only the new features tell these probes from their harmless twins."""
    usual, load, sweep, ports = (
        snapshots_of(traffic.frames()).features
        for traffic in (day(30), hammering(Traffic(), 300), ATTACKS["host_sweep"](Traffic()), scan())
    )
    probes = np.vstack([sweep[10:], ports.repeat(10, axis=0)])
    twins = probes.copy()
    twins[:, [COLUMN[name] for name in NEW]] = np.arange(len(twins))[:, None] % 3
    X = np.vstack([probes, twins, usual, load])
    labels = np.where(np.arange(len(X)) < len(probes), "probe", "normal")
    return Dataset.from_snapshots(X, labels).select([n for n in FEATURE_NAMES if n not in KDD_WINDOW_NAMES])


@pytest.fixture(scope="module")
def shipped(examples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shipped")
    train(examples, FixedSelector((*SHARED, *NEW)), name="default").save(folder / "default.bundle")
    return folder


@pytest.fixture
def default(shipped, monkeypatch):
    monkeypatch.setattr(bundles, "SHIPPED", shipped)
    return load_bundle()


@pytest.fixture
def state(released, default):
    """As if the first release had not known the NEW features, which stand in the middle of the catalog."""
    state = StateDirectory(released / "state")
    with closing(sqlite3.connect(state.behaviour)) as database, database:
        ((key, description),) = database.execute("SELECT id, description FROM layouts")
        layout = json.loads(description)
        kept = [name not in NEW for name in layout["features"]]
        for row, record in database.execute("SELECT id, record FROM snapshots").fetchall():
            head, cells = record[: -4 * len(kept)], np.frombuffer(record[-4 * len(kept) :], "<f4")
            database.execute(
                "UPDATE snapshots SET record = ? WHERE id = ?", [head + cells[kept].tobytes(), row]
            )
        layout["features"] = {name: values for name, values in layout["features"].items() if name not in NEW}
        database.execute("UPDATE layouts SET description = ? WHERE id = ?", [json.dumps(layout), key])
    for path in state.models.iterdir():
        old = (bundle := load_bundle(path)).sample
        names = tuple(name for name in old.features if name not in NEW)
        X = old.X.compress(np.isin(old.features, names), axis=1)
        bundle.replace(sample=Sample(names, X, old.labels, old.kinds)).save(path)
    return state


def assert_the_site_is_known(bundle, default):
    assert kinds(inventory(day(10)), default) == ["host_sweep"]
    assert kinds(inventory(day(10)), bundle) == []
    assert kinds(hammering(Traffic(), 1500), bundle) == ["anomaly"]
    assert kinds(scan(), bundle) == ["port_scan"]


def assert_runs_on(bundle, default):
    rows = sample_rows(default)
    assert set(NEW) <= set(bundle.features)
    assert bundle.thresholds[1] == default.thresholds[1]
    assert (bundle.bind().score(rows)[:, 1] <= default.bind().score(rows)[:, 1]).all()
    assert bundle.classes == (*default.classes, "anomaly")


def test_the_daemon_runs_todays_default_with_the_sites_parts(state, default):
    stored = promoted_path(state.path).read_bytes()
    choice = choose_bundle("", state)
    assert (choice.refusal, choice.bundle.name) == ("", "default+site-1")
    assert "another version of 'default'" in choice.news
    assert_runs_on(choice.bundle, default)
    assert_the_site_is_known(choice.bundle, default)
    assert promoted_path(state.path).read_bytes() == stored


def test_carrying_over_needs_no_scikit_learn(state, shipped):
    script = (
        "import sys, pathlib; from cloudidsd.model import bundle; bundle.SHIPPED = pathlib.Path(sys.argv[1]);"
        "from cloudidsd.daemon.bundles import tried_bundle;"
        "assert tried_bundle(sys.argv[2]).news and 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, shipped, promoted_path(state.path)], check=True)


def test_replay_does_the_same_and_says_so_once(state, default, caplog, tmp_path):
    inventory(day(10, visits=5)).write(capture := tmp_path / "inventory.pcap")
    with caplog.at_level(logging.INFO, "cloudidsd"):
        result = CliRunner().invoke(app, ["replay", "--model", str(promoted_path(state.path)), str(capture)])
    assert result.stdout.startswith("No incidents")
    assert sum("another version of 'default'" in each for each in caplog.messages) == 1


def test_a_bundle_on_the_users_own_base_is_left_alone(state):
    stored = load_bundle(promoted_path(state.path))
    own = stored.replace(provenance=stored.provenance | {"base": "/srv/default.bundle"})
    assert carried_over(own) == (own, "")


def test_a_veto_outlives_a_feature(state, default):
    stored, gone = load_bundle(promoted_path(state.path)), "target_failed_2m"
    parts = tuple(
        msgspec.structs.replace(
            part,
            columns=tuple(
                msgspec.structs.replace(c, feature="retired") if c.feature == gone else c
                for c in part.columns
            ),
        )
        for part in stored.parts
    )
    stored = stored.replace(parts=parts, features=(*stored.features, "retired"), sample=None)
    assert_the_site_is_known(carried_over(stored)[0], default)


def test_old_rows_are_read_by_name_with_0_for_a_new_feature(state, released_contents):
    rows, then = read_experience(state), released_contents["state"]
    assert (len(rows.features), rows.normal.sum()) == (len(then["verdicts"]), then["normal_rows"])
    assert not rows.features[:, [COLUMN[name] for name in NEW]].any()
    old = [name for name in then["features"] if name in COLUMN and name not in NEW]
    assert (rows.features[:, [COLUMN[name] for name in old]] == read_experience(state, old).features).all()


def test_learn_builds_on_todays_default_from_old_rows_and_can_be_undone(state, default):
    report = json.loads(command(state, "--json"))
    assert (report["promoted"], report["anomalies"], report["set_aside"]) == ("default+site-2", True, 0)
    assert [each["flagged"] for each in report["false_alarms"].values()] == [0]
    assert [each["flagged"] == each["rows"] for each in report["confirmed"].values()] == [True]
    choice = choose_bundle("", state)
    assert choice.news == ""
    assert_runs_on(choice.bundle, default)
    assert_the_site_is_known(choice.bundle, default)

    assert command(state, "--rollback") == "Rolled back to default+site-1.\n"
    assert_runs_on(choose_bundle("", state).bundle, default)


def test_remembered_rows_keep_their_gaps(state, default):
    command(state)
    for path in state.path.glob("behaviour.db*"):
        path.unlink()
    replay(day(11), default, state)
    command(state)
    bundle = load_bundle(promoted_path(state.path))
    marked = np.array(bundle.sample.labels) != "normal"
    assert (sample_gaps(bundle)[:, COLUMN[NEW[0]]] == marked).all()
    assert_the_site_is_known(bundle, default)


def test_an_old_confirmed_incident_still_bounds_a_new_veto(state, default):
    with open_central_log(state) as log:
        (sweep,) = log.search(Search(mark=Mark.FALSE))
    mark(state, sweep.incident, Mark.TRUE)
    (twin,) = replay(inventory(day(11)), default, state)
    mark(state, twin, Mark.FALSE)
    assert kinds(inventory(day(12)), learn(state)[0]) == ["host_sweep"]


def test_old_rows_are_not_counted_into_bayes_tables(state, examples, tmp_path):
    base = train(examples, "none", "nb")
    base.save(path := tmp_path / "bayes.bundle")
    assert (learn(state, str(path))[0].parts[0].stages[0].counts == base.parts[0].stages[0].counts).all()


def test_an_old_csv_trains_and_says_why_it_cannot_evaluate(examples, default, released_contents, tmp_path):
    names = [n for n in released_contents["state"]["features"] if n in examples.features and n not in NEW]
    old = examples.select(names)
    lines = [
        [
            *(f.values[int(v)] if f.values else f"{v:.2f}" for f, v in zip(old.columns, row, strict=True)),
            label,
        ]
        for row, label in zip(old.X, old.labels, strict=True)
    ]
    (path := tmp_path / "old.csv").write_text("\n".join(map(",".join, [[*names, "label"], *lines])))
    bundle = cloudidsd.train(path)
    assert set(bundle.features) == set(names)
    assert cloudidsd.evaluate(path, model=bundle).rows == len(old)
    with pytest.raises(InputError, match=r"lacks: source_.*extract the captures again"):
        cloudidsd.evaluate(path)
