"""python -m lab.bundles build|cross-validate LAB_MANIFEST PUBLIC_MANIFEST"""

from pathlib import Path
from typing import Annotated

import typer

from cloudidsd.detect.registry import snapshot_detectors
from cloudidsd.incidents.classifier import SnapshotClassifier
from cloudidsd.model.bundle import SHIPPED, SUFFIX, Bundle, load_bundle
from lab.bundles.corpus import Example, folds, load, simulated
from lab.bundles.recipe import NAMES, SELECTION, choose_features, make, with_cut_off
from lab.score import Alert, Result, judge, replay

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
Names = Annotated[list[str] | None, typer.Option(help=f"Some of {', '.join(NAMES)}. [default: all]")]
_SEEDS = range(60)
_HEADER = (
    "| Bundle | Attacks found | Right kind | Incidents in attack captures | Harmless captures with alerts |"
)


@app.command()
def build(
    lab: Path,
    public: Path,
    only: Names = None,
    afresh: Annotated[bool, typer.Option(help="Select with no regard to the shipped features.")] = False,
    seed: int = 0,
    out: Path = SHIPPED,
) -> None:
    """Train the shipped bundles."""
    out.mkdir(parents=True, exist_ok=True)
    own, others = load(lab) + simulated(_SEEDS), load(public)
    shipped = {} if afresh else load_bundle("default").provenance[SELECTION]
    for name in only or NAMES:
        # The selector sees no public capture, so that cross-validation on those can keep its choice.
        selection = choose_features(own, shipped, seed) if name == "default" else {}
        bundle = make(name, own + others, selection, seed)
        bundle.save(out / f"{name}{SUFFIX}")
        print(f"{name}: {len(bundle.features)} features", flush=True)


@app.command()
def thresholds_alone(out: Path) -> None:
    """Write a bundle that flags whatever passes the thresholds, to measure what the classifier adds."""
    with_cut_off(load_bundle("default"), 0).replace(name="thresholds-alone").save(out)


@app.command()
def cross_validate(lab: Path, public: Path, only: Names = None, parts: int = 5) -> None:
    """Score each recipe on public captures whose whole group had no part in training."""
    own, splits = load(lab) + simulated(_SEEDS), folds(load(public), parts)
    selection = load_bundle("default").provenance[SELECTION]
    print(f"{_HEADER}\n{'|---' * 5}|")
    for name in only or NAMES:
        trained = [(unseen, make(name, own + seen, selection)) for seen, unseen in splits]
        for title, score in ((name, _score), (f"{name}, with all detections", _replay)):
            _print(title, [result for unseen, bundle in trained for result in score(unseen, bundle)])


@app.command()
def compare(manifest: Path, bundles: list[str]) -> None:
    """Score finished bundles on captures that they were not trained on."""
    examples = load(manifest)
    print(f"{_HEADER}\n{'|---' * 5}|")
    for name in bundles:
        bundle = load_bundle(name)
        _print(bundle.name, _score(examples, bundle))


def _score(examples: list[Example], bundle: Bundle) -> list[Result]:
    judging = SnapshotClassifier(bundle, snapshot_detectors())
    return [judge(example.capture, map(Alert.of, example.incidents(judging))) for example in examples]


def _replay(examples: list[Example], bundle: Bundle) -> list[Result]:
    return [replay(bundle, example.capture) for example in examples]


def _print(name: str, results: list[Result]) -> None:
    attacked = [result for result in results if not all(one.attack.has_twin for one in result.findings)]
    wanted = [(result, one) for result in attacked for one in result.findings if not one.attack.has_twin]
    missed = [result.capture.path.name for result, one in wanted if not one.found]
    harmless = [result for result in results if not result.findings]
    false = [result.capture.path.name for result in harmless if result.false]
    found, right = f"{len(wanted) - len(missed)} of {len(wanted)}", sum(one.right for _, one in wanted)
    incidents = sum(result.incidents for result in attacked)
    print(f"| `{name}` | {found} | {right} | {incidents} | {len(false)} of {len(harmless)} |", flush=True)
    typer.echo(f"missed: {' '.join(missed)}\nfalse: {' '.join(false)}", err=True)


if __name__ == "__main__":
    app()
