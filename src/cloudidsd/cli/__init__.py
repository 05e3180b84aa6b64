"""The command line. Commands import their heavy parts when they run, to keep --help quick."""

import contextlib
import errno
import itertools
import logging
import os
import sys
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from cloudidsd.cli import (
    alerts,
    blocks,
    collect,
    config,
    doctor,
    evaluate,
    exposure,
    extract,
    helpers,
    history,
    learn,
    model,
    replay,
    report,
    reproduce,
    run,
    service,
    status,
    train,
)
from cloudidsd.errors import InputError

_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF)
_FITTING = ("learn", "train", "reproduce")

_SECTIONS: dict[str, tuple[Any, ...]] = {
    "Watching": (
        run.run,
        status.status,
        helpers.logs,
        helpers.programs,
        service.app,
        config.app,
        doctor.doctor,
        collect.collect,
        collect.sensors,
    ),
    "Investigating": (
        alerts.app,
        history.history,
        exposure.exposure,
        report.report,
        replay.replay,
        extract.extract,
        blocks.trust,
        blocks.app,
    ),
    "Models": (learn.learn, model.app, train.train, evaluate.evaluate),
    "Research": (reproduce.reproduce,),
}


class _InSections(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, entries in _SECTIONS.items():
            names = [each.info.name if isinstance(each, typer.Typer) else each.__name__ for each in entries]
            rows = [(f"{name:9}", self.commands[name].get_short_help_str(100)) for name in map(str, names)]
            with formatter.section(title):
                formatter.write_dl(rows)


app = typer.Typer(
    cls=_InSections,
    help="Finds floods, scans and password guessing in network traffic.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for entry in itertools.chain(*_SECTIONS.values()):
    if isinstance(entry, typer.Typer):
        app.add_typer(entry)
    else:
        app.command()(entry)


def _print_version(wanted: bool) -> None:
    if wanted:
        import importlib.metadata

        typer.echo(f"cloudidsd {importlib.metadata.version('cloudidsd')}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    if context.invoked_subcommand not in _FITTING:
        os.environ.setdefault(
            "OPENBLAS_NUM_THREADS", "1"
        )  # else NumPy starts a spinning thread for every core


def main() -> None:
    """Whatever the user or the system refuses ends here, as one line and exit status 2."""
    _replace_closed_streams()
    logging.basicConfig(format="cloudidsd: %(message)s")
    logging.getLogger("cloudidsd").setLevel(logging.INFO)
    try:
        outcome = app(standalone_mode=False)
        sys.stdout.flush()
    except InputError as error:
        _refuse(str(error))
    except typer.TyperException as error:
        _refuse(error.format_message())
    except (typer.Abort, BrokenPipeError):
        _exit(1)
    except OSError as error:
        _refuse(_explained(error))
    _exit(outcome)


def _replace_closed_streams() -> None:
    """Python has None for these. In this order each gets its own descriptor back, before a database can."""
    sys.stdin = sys.stdin or open(os.devnull)  # noqa: SIM115, PTH123
    # Read-only, so that output fails as it would on the closed descriptor, and is not lost in silence.
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115, PTH123


def _explained(error: OSError) -> str:
    cause = error.strerror or str(error)
    if error.filename:
        return f"{str(error.filename)!r}: {cause}"
    return f"cannot write the output: {cause}" if error.errno in _WRITE_ERRORS else cause


def _refuse(message: str) -> NoReturn:
    with contextlib.suppress(OSError):
        # A command given without arguments has its help for a message.
        print(message if message.startswith("Usage:") else f"cloudidsd: {message}", file=sys.stderr)
    _exit(2)


def _exit(status: int | None) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python would try again as it ends, and complain
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)
