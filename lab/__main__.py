"""python -m lab record|score"""

import os
from enum import StrEnum
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated

import typer

from cloudidsd.errors import InputError

app = typer.Typer(
    add_completion=False, no_args_is_help=True, help="Records labelled traffic, and scores on it."
)
Only = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Only this scenario; * matches anything.")
]


class Set(StrEnum):
    train = "train"
    test = "test"
    sample = "sample"


def _chosen(name: str, only: list[str] | None) -> bool:
    return not only or any(fnmatch(name, pattern) for pattern in only)


@app.command()
def record(
    out: Path,
    set_name: Annotated[Set, typer.Option("--set")],
    only: Only = None,
    jobs: Annotated[int, typer.Option(min=1, help="Recordings made at once.")] = 16,
    first_take: Annotated[int, typer.Option(min=0, help="A take's number is its seed.")] = 0,
) -> None:
    """Record the takes that OUT/manifest.tsv does not have yet. Needs root."""
    from lab.record import record
    from lab.scenarios import SCENARIOS

    scenarios = [scenario for name, scenario in SCENARIOS.items() if _chosen(name, only)]
    takes = [take for scenario in scenarios for take in scenario.takes(set_name.value, first_take)]
    if not takes:
        raise typer.BadParameter(f"the {set_name} set has no such scenario", param_hint="--only")
    if os.geteuid():
        raise typer.BadParameter("recording needs root, to make network namespaces")
    # Every scenario once before any twice; reversed names keep a family's heavy takes apart.
    takes.sort(key=lambda take: (take.number, take.scenario[::-1]))
    if failed := record(out, takes, jobs):
        typer.echo(f"{failed} takes failed and were left out. Run the command again to retry them.", err=True)
        raise typer.Exit(1)


@app.command()
def score(
    manifest: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    model: Annotated[str, typer.Option(help="A shipped bundle's name, or a path.")] = "default",
    only: Only = None,
    jobs: Annotated[int, typer.Option(min=1, help="Replays run at once.")] = 2,
) -> None:
    """Replay every recording with cloudidsd, and compare its incidents with the labels."""
    from cloudidsd.training.manifest import read_manifest
    from lab.report import report
    from lab.score import score

    try:
        captures = [each for each in read_manifest(manifest, complete=False) if _chosen(each.group, only)]
    except InputError as error:
        raise typer.BadParameter(str(error), param_hint="MANIFEST") from error
    if not captures:
        raise typer.BadParameter("the manifest has no such scenario", param_hint="--only")
    try:
        results = score(captures, model, jobs)
    except InputError as error:
        raise typer.BadParameter(str(error), param_hint="--model") from error
    typer.echo(report(results))
    if any(result.error for result in results):
        raise typer.Exit(1)


if __name__ == "__main__":
    app(prog_name="python -m lab")
