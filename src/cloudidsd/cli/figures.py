"""What the commands about models share: options, progress, and figures at a terminal."""

import contextlib
import json
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from cloudidsd.training.evaluation import Acceptance, Evaluation

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed and rows give the same bundle.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Processes to use.  [default: one for each core]")]


@contextlib.contextmanager
def showing_progress() -> Iterator[None]:
    """A bar on a terminal, and otherwise a line for each job, on standard error."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    from cloudidsd.training.progress import READING, listening

    live = sys.stderr.isatty()
    columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)

    def show(job: str, done: int, total: int | None) -> None:
        if not bar.tasks or bar.tasks[0].description != job:
            for task in bar.task_ids:
                bar.remove_task(task)
            bar.add_task(job, total=total)
            if not live and job != READING:  # a bad file gets one line and no other
                logging.getLogger(__name__).info("%s", job[0].lower() + job[1:])
        bar.update(bar.task_ids[0], completed=done, total=total)

    def above_bar(record: logging.LogRecord) -> bool:
        bar.console.out(f"cloudidsd: {record.getMessage()}", highlight=False)
        return False

    with contextlib.ExitStack() as stack:
        stack.enter_context(listening(show))
        if live:
            stack.enter_context(bar)
            for handler in logging.getLogger().handlers:
                handler.addFilter(above_bar)
                stack.callback(handler.removeFilter, above_bar)
        yield


def print_json(value: Any) -> None:
    import msgspec

    # As ASCII, so that no character of a bundle's text can steer a terminal.
    typer.echo(
        json.dumps(msgspec.json.decode(msgspec.json.encode(value)), indent=2).replace("\x7f", r"\u007f")
    )


def print_section(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from cloudidsd.views.terminal import print_table

    if rows := list(rows):
        typer.secho(title, bold=True)
        print_table(headings, rows)
        typer.echo()


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def acceptance_cells(test: "Acceptance") -> tuple[str, str, str]:
    return (
        f"{test.right:,} of {test.rows:,}",
        f"{test.p_value:.2g}",
        "passed" if test.accepted else "not passed",
    )


def print_evaluation(found: "Evaluation", rows: str, *, kinds: bool = False) -> None:
    """`rows` says what the figures were measured on."""
    shares = found.accuracy, found.precision, found.tpr, found.specificity, found.f1, found.fpr
    print_section(
        f"{found.rows:,} {rows}{', by weight' if found.weighted else ''}; attack is positive",
        ("ACCURACY", "PRECISION", "RECALL", "SPECIFICITY", "F1", "FPR"),
        [[percent(share) for share in shares]],
    )
    verdicts = list(next(iter(found.confusion.values())))
    print_section(
        "By category, and the confusion matrix",
        ("LABEL", "ROWS", "FLAGGED", "RECALL", "PRECISION", *(f"AS {name.upper()}" for name in verdicts)),
        [
            (
                name,
                f"{c.rows:,}",
                *map(percent, (c.flagged, c.recall, c.precision)),
                *(f"{n:,}" for n in found.confusion[name].values()),
            )
            for name, c in found.categories.items()
        ],
    )
    if kinds:
        lines = [(name, f"{kind.rows:,}", percent(kind.flagged)) for name, kind in found.kinds.items()]
        print_section("By kind", ("LABEL", "ROWS", "FLAGGED"), lines)
    verdict = "accepted" if found.accepted else "not accepted"
    required = next(iter(found.acceptance.values())).required
    print_section(
        f"Acceptance test (more than {100 * required:g}% right in each class): {verdict}",
        ("CLASS", "RIGHT", "P-VALUE", "TEST"),
        [(name, *acceptance_cells(test)) for name, test in found.acceptance.items()],
    )
