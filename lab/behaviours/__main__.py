"""python -m lab.behaviours NAME [--no-train]"""

import importlib
from typing import Annotated

import typer

from cloudidsd.model.bundle import SUFFIX
from cloudidsd.model.own import FOLDER, own_model
from lab.behaviours.recipe import make, score


def main(
    name: str, train: Annotated[bool, typer.Option(help="Or only score the shipped bundle.")] = True
) -> None:
    """Train a detection's own bundle, and score it on the examples that were held out."""
    recipe = importlib.import_module(f"lab.behaviours.{name}").RECIPE
    if train:
        bundle = make(name, recipe)
        FOLDER.mkdir(exist_ok=True)
        bundle.save(FOLDER / f"{name}{SUFFIX}")
        print(f"{name} reads {', '.join(bundle.features)}\n")
    print("| Class | Scenario | Right |\n|---|---|---|")
    for (label, scenario), right in score(own_model(name, recipe.features), recipe.examples(True)).items():
        print(f"| {label} | {scenario} | {sum(right)} of {len(right)} |")


if __name__ == "__main__":
    typer.run(main)
