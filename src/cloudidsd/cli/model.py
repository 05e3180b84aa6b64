"""cloudidsd model"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cloudidsd.cli.figures import AsJson, print_evaluation, print_json, print_section
from cloudidsd.cli.train import Output, bundle_name, refuse_to_overwrite
from cloudidsd.errors import InputError

if TYPE_CHECKING:
    from cloudidsd.model.bundle import Bundle

app = typer.Typer(name="model", help="List, inspect and import bundles.", no_args_is_help=True)

_FOR_PLOTS = ("ranking", "convergence")
_DEEPEST = 4


def _summary(bundle: "Bundle") -> dict[str, Any]:
    try:
        bundle.bind()
        refusal = ""
    except InputError as error:
        refusal = str(error)
    return {
        "name": bundle.name,
        "classes": bundle.classes,
        "thresholds": dict(zip(bundle.classes[1:], bundle.thresholds[1:], strict=True)),
        "features": bundle.features,
        "live": not refusal,
        "refusal": refusal,
        "provenance": bundle.provenance,
        "metrics": bundle.metrics,
    }


@app.command("list")
def list_bundles(as_json: AsJson = False) -> None:
    """The shipped bundles, which --model takes by name."""
    from cloudidsd.model.bundle import load_bundle, shipped_bundles
    from cloudidsd.views.terminal import print_table

    paths = shipped_bundles()
    bundles = {name: load_bundle(name) for name in sorted(paths, key=lambda name: name != "default")}
    if as_json:
        print_json(
            [_summary(bundle) | {"name": name, "path": str(paths[name])} for name, bundle in bundles.items()]
        )
        return
    rows = [
        (
            name,
            *(str(bundle.provenance.get(method, "-")) for method in ("selector", "classifier")),
            str(len(bundle.features)),
            ", ".join(bundle.classes[1:]),
            f"{paths[name].stat().st_size / 1000:.0f} kB",
        )
        for name, bundle in bundles.items()
    ]
    print_table(("NAME", "SELECTOR", "CLASSIFIER", "FEATURES", "FINDS", "SIZE"), rows)


@app.command()
def show(
    model: Annotated[
        str, typer.Argument(metavar="[BUNDLE]", help="A shipped bundle's name, or a path.")
    ] = "default",
    as_json: AsJson = False,
) -> None:
    """A bundle's features, training data and figures."""
    from cloudidsd.features.catalog import FEATURES
    from cloudidsd.model.bundle import load_bundle

    bundle = load_bundle(model)
    summary = _summary(bundle)
    if as_json:
        print_json(summary)
        return
    facts = [
        ("name", bundle.name),
        ("finds", ", ".join(f"{name} (from {least:.3g})" for name, least in summary["thresholds"].items())),
        ("run and replay", f"no: {summary['refusal']}" if summary["refusal"] else "yes"),
    ]
    print_section("Bundle", (), facts)
    print_section("Training", (), _facts({k: v for k, v in bundle.provenance.items() if k not in _FOR_PLOTS}))
    meanings = {feature.name: feature.definition for feature in FEATURES}
    lines = [(name, meanings.get(name, "(packets do not yield it)")) for name in bundle.features]
    print_section(f"{len(lines)} features", (), lines)
    print_section(
        "Figures", (), _facts({k: v for k, v in bundle.metrics.items() if not _print_evaluation(k, v)})
    )


def _print_evaluation(name: str, figures: Any) -> bool:
    """Whether these were an evaluation's figures. Metrics are free text, so they may be anything."""
    import msgspec

    from cloudidsd.training.evaluation import Evaluation
    from cloudidsd.views.text import printable

    try:
        found = msgspec.convert(figures, Evaluation)
    except msgspec.ValidationError:
        return False
    print_evaluation(found, f"{printable(name)} rows")
    return True


def _facts(tree: dict[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    for key, value in tree.items():
        label = " / ".join((*path, key))
        if isinstance(value, dict) and len(path) < _DEEPEST:
            yield from _facts(value, (*path, key))
        else:
            for index, entry in enumerate(value if isinstance(value, list) else [value]):
                yield "" if index else label, f"{entry:.4g}" if isinstance(entry, float) else str(entry)


@app.command("import")
def import_bundle(
    file: Annotated[Path, typer.Argument(help="A fitted scikit-learn pipeline, saved with joblib.")],
    output: Output,
    trust: Annotated[bool, typer.Option("--trust", help="You made this file, or trust who did.")] = False,
    columns: Annotated[str, typer.Option(help="Its input features in order, separated by commas.")] = "",
    classes: Annotated[
        str, typer.Option(help="What its classes are, in order: normal,attack for 0 and 1.")
    ] = "",
    data: Annotated[
        list[Path] | None, typer.Option(help="Its training rows. A sample serves explanations and `learn`.")
    ] = None,
) -> None:
    """Turn your own pipeline into a bundle."""
    if not trust:
        raise InputError(f"loading {file} runs any code that it holds; add --trust if you trust it")
    from cloudidsd.training.importing import import_pipeline
    from cloudidsd.training.readers import read_datasets
    from cloudidsd.training.train import with_sample
    from cloudidsd.views.text import printable

    refuse_to_overwrite(output, [file, *(data or ())])
    names, labels = (text.split(",") if text else [] for text in (columns, classes))
    bundle = import_pipeline(file, bundle_name(output), names, labels)
    if data:
        bundle = with_sample(bundle, read_datasets(data))
    bundle.save(output)
    typer.echo(
        printable(f"Wrote {output}: {len(bundle.features)} features; classes {', '.join(bundle.classes)}")
    )
    if refusal := _summary(bundle)["refusal"]:
        typer.echo(printable(f"It serves `evaluate` alone: {refusal}"))
