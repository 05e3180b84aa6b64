"""cloudidsd train"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from cloudidsd.cli.figures import Jobs, Seed, print_evaluation, showing_progress
from cloudidsd.errors import InputError

Output = Annotated[Path, typer.Option("--output", "-o", metavar="BUNDLE", help="The file to write.")]
SELECTOR_HELP = "none, alo, lvq, pca, pca-project, lvq-paper or pca-paper."
CLASSIFIER_HELP = "forest, nb, gaussian-nb, svm, dt, elm, relm, spelm, elm-vote, hybrid or kmeans-elm."


def bundle_name(output: Path) -> str:
    """A bundle is named after its file. Also finds a bad path before the work rather than after."""
    from cloudidsd.model.bundle import MAX_NAME
    from cloudidsd.views.text import printable

    if output.is_dir() or not output.parent.is_dir():
        raise InputError(
            f"cannot write {output}: {'it is a folder' if output.is_dir() else 'no such folder'}"
        )
    return printable(output.stem)[:MAX_NAME]


def refuse_to_overwrite(output: Path, inputs: list[Path]) -> None:
    if output.exists() and any(path.exists() and path.samefile(output) for path in inputs):
        raise InputError(f"{output} is also an input; choose another name for the bundle")


def train(
    data: Annotated[
        list[Path],
        typer.Argument(
            help="KDD or NSL-KDD files, `extract` output with a label column, or capture manifests."
        ),
    ],
    output: Output,
    selector: Annotated[str, typer.Option(help=SELECTOR_HELP)] = "none",
    classifier: Annotated[str, typer.Option(help=CLASSIFIER_HELP)] = "forest",
    features: Annotated[
        Literal["live", "kdd"],
        typer.Option(help="live: all that the data has. kdd: only KDD's 41."),
    ] = "live",
    binary: Annotated[
        bool, typer.Option("--binary", help="Tell attack from normal, without categories.")
    ] = False,
    labels: Annotated[
        bool, typer.Option(help="With --no-labels, kmeans-elm ignores the data's labels.")
    ] = True,
    validate: Annotated[bool, typer.Option(help="Measure on a held-out fifth before the final fit.")] = True,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Train a bundle on labelled rows."""
    from cloudidsd.training.methods import make_classifier, make_selector
    from cloudidsd.training.readers import kdd_features, read_datasets
    from cloudidsd.training.train import fit
    from cloudidsd.views.text import printable

    name, selector, classifier = bundle_name(output), selector.lower(), classifier.lower()
    refuse_to_overwrite(output, data)
    make_selector(selector), make_classifier(classifier)  # a mistyped name is refused before any reading
    if not labels and classifier != "kmeans-elm":
        raise InputError("only --classifier kmeans-elm can train without labels")
    with showing_progress():
        dataset = read_datasets(data, labelled=classifier != "kmeans-elm")
        dataset = kdd_features(dataset) if features == "kdd" else dataset
        dataset = dataset if labels else dataset.unlabelled()
        trained = fit(
            dataset,
            selector,
            classifier,
            seed=seed,
            binary=binary,
            name=name,
            jobs=jobs or -1,
            validate=validate,
        )
    bundle = trained.bundle
    bundle.save(output)
    if trained.validation:
        print_evaluation(trained.validation, "held-out rows")
    if len(bundle.features) < len(dataset.features):
        typer.echo(f"Selected: {', '.join(bundle.features)}")
    typer.echo(
        printable(f"Wrote {output}: {len(bundle.features)} features; classes {', '.join(bundle.classes)}")
    )
