"""cloudidsd evaluate"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from cloudidsd.cli.figures import AsJson, print_evaluation, print_json, showing_progress
from cloudidsd.errors import InputError


def evaluate(
    data: Annotated[list[Path], typer.Argument(help="Labelled rows, in any form that `train` reads.")],
    model: Annotated[
        str, typer.Option(metavar="BUNDLE", help="A shipped bundle's name, or a path.")
    ] = "default",
    require: Annotated[
        float, typer.Option(help="The share of each class that the acceptance test asks to be right.")
    ] = 0.9,
    kinds: Annotated[bool, typer.Option("--kinds", help="Add a line for each kind of attack.")] = False,
    plots: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save ROC, confusion, ranking and convergence plots.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a bundle on labelled rows."""
    from cloudidsd.model.learned import load_to_run
    from cloudidsd.training import evaluation
    from cloudidsd.training.readers import read_datasets
    from cloudidsd.views.text import printable

    if not 0 < require < 1:
        raise InputError("--require is a share between 0 and 1, such as 0.9")
    bundle = load_to_run(model)
    with showing_progress():
        dataset = read_datasets(data)
    found = evaluation.evaluate(bundle, dataset, require)
    if plots:
        from cloudidsd.training.plots import save_plots

        for path in save_plots(plots, bundle, dataset, found):
            logging.getLogger(__name__).info("wrote %s", printable(str(path)))
    if as_json:
        print_json(found)
    else:
        print_evaluation(found, "rows", kinds=kinds)
