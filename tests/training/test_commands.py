import json
import os

import joblib
import pytest
from sklearn.tree import DecisionTreeClassifier
from typer.testing import CliRunner

from cloudidsd.cli import app
from cloudidsd.errors import InputError
from cloudidsd.features.catalog import FEATURE_NAMES
from cloudidsd.model import bundle as bundles
from cloudidsd.model.bundle import load_bundle
from cloudidsd.training.train import train
from tests.traffic import ATTACKER, PAGE_LOAD, SERVER, Traffic
from tests.training.rows import as_csv, traffic
from tests.training.test_readers import KDD


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.csv").write_text(as_csv(traffic()))
    (tmp_path / "test.csv").write_text(as_csv(traffic(300, seed=1)))
    return tmp_path


def run(line):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_train_show_evaluate_and_plot(folder):
    assert "Selected: " in run("train train.csv --selector alo --classifier nb -o mine.bundle")
    shown = run("model show mine.bundle")
    assert all(
        text in shown for text in ("train.csv", "180 validation rows", *load_bundle("mine.bundle").features)
    )
    figures = json.loads(run("evaluate test.csv --model mine.bundle --json --plots plots"))
    assert (
        min(figures[name] for name in ("accuracy", "tpr", "precision", "f1")) > 0.98 > 0.02 > figures["fpr"]
    )
    pictures = {path.stem: path.read_bytes()[:4] for path in (folder / "plots").iterdir()}
    assert pictures == dict.fromkeys(["roc", "confusion", "ranking", "convergence"], b"\x89PNG")
    assert all(
        text in run("evaluate test.csv --model mine.bundle --kinds") for text in ("syn_flood", ": accepted")
    )


def test_a_bundle_without_a_selector_is_ranked_by_its_explanations(folder):
    run("train train.csv --classifier dt -o mine")
    run("evaluate test.csv --model mine --plots plots")
    assert {path.stem for path in (folder / "plots").iterdir()} == {"roc", "confusion", "ranking"}


def test_a_bundle_with_all_of_kdds_columns_runs_on_packets(folder):
    (folder / "kdd.txt").write_text(KDD)
    run("train kdd.txt --classifier dt -o mine")
    shown = json.loads(run("model show mine --json"))
    assert (len(shown["features"]), shown["live"]) == (41, True)
    run(f"replay {Traffic().dialogue(PAGE_LOAD).write(folder / 'web.pcap')} --model mine")


def test_our_own_extracts_and_manifests_train(folder):
    web = Traffic()
    for _ in range(60):
        web.dialogue(PAGE_LOAD, at=web.now + 1)
    captures = {
        "normal": web.write(folder / "web.pcap"),
        "port_scan": Traffic().scan(range(1, 300), rate=5).write(folder / "scan.pcap"),
    }
    for layout in ("csv", "kdd"):
        for label, path in captures.items():
            header, *lines = run(f"extract {path} --format {layout}").splitlines()
            (folder / label).write_text(
                "\n".join([f"{header},label", *(f"{line},{label}" for line in lines)])
            )
        run("train normal port_scan --classifier dt -o mine")
        assert load_bundle("mine").features == tuple(
            name for name in header.split(",") if name in FEATURE_NAMES
        )
        assert "port_scan" in run("replay scan.pcap --model mine")

    rows = [
        "File;Label;Category;Kind;Attacker;Victim",
        "web.pcap;benign",
        f"scan.pcap;attack;probe;port_scan;{ATTACKER};{SERVER}",
    ]
    (folder / "captures.csv").write_text("\n".join(rows))
    run("train captures.csv --classifier dt -o mine")
    assert load_bundle("mine").provenance["data"] == ["captures.csv"]
    assert json.loads(run("evaluate captures.csv --model mine --json"))["accuracy"] == 1


def test_training_without_labels():
    run("train train.csv --classifier kmeans-elm --no-labels -o mine")
    assert load_bundle("mine").provenance["rows"] == {"unlabelled": 900}
    assert json.loads(run("evaluate test.csv --model mine --json"))["accuracy"] > 0.98


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train train.csv -o train.csv", "is also an input"),
        ("train train.csv -o no/b", "no such folder"),
        ("train none.csv -o b", "cannot read none.csv: No such file"),
        ("train none.csv --classifier knn -o b", "no classifier 'knn'"),
        ("train train.csv --no-labels -o b", "only --classifier kmeans-elm"),
        ("evaluate test.csv --model train.csv", "is not a bundle"),
        ("evaluate test.csv --require 90", "between 0 and 1"),
        ("reproduce --data .", "lacks KDDTest"),
        ("reproduce --data . --only x", "no study 'x'"),
    ],
)
def test_bad_usage(line, cause):
    with pytest.raises(InputError, match=cause):
        run(line)


def test_a_bad_file_is_one_line_and_status_2(cloudidsd, folder):
    (folder / "bad.csv").write_text("count,label\n1,normal\nx,dos\n")
    done = cloudidsd("train", "bad.csv", "-o", "b")
    assert (done.returncode, done.stderr) == (2, "cloudidsd: bad.csv: row 3, count: 'x' is not a number\n")


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_import_loads_nothing_until_it_is_trusted(folder):
    joblib.dump(Trap(), "trap")
    with pytest.raises(InputError, match="add --trust"):
        run("model import trap -o mine")
    assert not (folder / "sprung").exists()

    data = traffic().select(["count", "rerror_rate"])
    joblib.dump(DecisionTreeClassifier().fit(data.X, data.kinds), "tree")
    run("model import tree --trust --columns count,rerror_rate --data train.csv -o mine")
    assert json.loads(run("evaluate test.csv --model mine --json"))["categories"]["probe"]["recall"] == 1
    assert set(load_bundle("mine").sample.kinds) == {"normal", "syn_flood", "port_scan"}


def test_a_bundles_text_stays_text(folder, monkeypatch):
    text = "[bold]$\\frac$\x1b]0;x\x07\x9b\u202e\nforged"
    bundle = train(traffic(), classifier="dt", validate=True, name="[red]$\\frac$")
    figures = bundle.metrics["validation"]
    bundle.replace(
        provenance={"selector": text, text: [text, {text: text}], "ranking": {text: 1, "$\\x$": 2}},
        metrics={
            text: figures,
            "odd": figures | {"confusion": {}},
            "kinds": figures | {"kinds": {text: figures["categories"]["dos"]}},
        },
    ).save("odd.bundle")
    monkeypatch.setattr(bundles, "SHIPPED", folder)
    for line in ("model list", "model list --json", "model show odd", "model show odd --json"):
        output = run(line)
        assert "[bold]" in output
        assert all(row.isprintable() and not row.startswith("forged") for row in output.split("\n"))
    run("evaluate test.csv --model odd --plots plots")


def test_the_papers_figures_are_met(shared):
    studies = "--only lvq-pca --only kmeans-elm --only alo-nb"
    tables = json.loads(run(f"reproduce --data {shared}/data/kdd {studies} --seeds 1 --jobs 1 --json"))
    ddos, _, elm, kmeans, _, alo, _ = tables.values()
    cells = [row["accuracy"] for row in ddos.values()] + [
        cell for row in elm.values() for cell in row.values()
    ]
    assert len(cells) == 24
    assert all(cell["mean"] >= cell["published"] for cell in cells)
    assert ddos["lvq + dt"]["accuracy"]["mean"] >= 99.5
    assert kmeans["no labels"]["accuracy"]["mean"] >= 97
    assert kmeans["5 labels a cluster"]["accuracy"]["mean"] >= 99
    ours, chance = (
        {name: cell["mean"] for name, cell in alo[row].items()} for row in ("ALO", "random search")
    )
    assert (ours["accuracy"] >= 99.3, ours["FPR"] <= 0.3, ours["features"] <= 20) == (True, True, True)
    assert (ours["subsets"], ours["cost"] < chance["cost"]) == (chance["subsets"], True)
