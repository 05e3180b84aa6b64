"""cloudidsd reproduce"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cloudidsd.cli.figures import AsJson, Jobs, print_json, print_section, showing_progress

if TYPE_CHECKING:
    from cloudidsd.training.reproduce import Cell


def reproduce(
    data: Annotated[
        Path, typer.Option(metavar="DIR", help="Holds KDDTrain+, KDDTest+ and kddcup.data_10_percent.")
    ],
    only: Annotated[list[str] | None, typer.Option(help="lvq-pca, kmeans-elm, alo-nb or hybrid.")] = None,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="How often to run each experiment.")] = 5,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Run the papers' experiments, and print their figures beside ours."""
    from cloudidsd.training import reproduce as studies

    with showing_progress():
        tables = studies.reproduce(data, only or (), seeds, jobs or -1)
    if as_json:
        print_json(tables)
        return
    typer.echo(
        f"Mean ± standard deviation over {seeds} seed{'s' * (seeds > 1)}. In brackets: the paper's figure.\n"
    )
    for title, rows in tables.items():
        columns = list(dict.fromkeys(column for cells in rows.values() for column in cells))
        lines = [(row, *(_text(cells.get(column)) for column in columns)) for row, cells in rows.items()]
        print_section(title, ("", *columns), lines)


def _text(cell: "Cell | None") -> str:
    if cell is None:
        return "-"
    is_count = cell.mean.is_integer() and not cell.spread
    ours = f"{cell.mean:.0f}" if is_count else f"{cell.mean:.2f} ±{cell.spread:.2f}"
    return ours if cell.published is None else f"{ours} ({cell.published:g})"
