"""The command line. Commands import their heavy parts when they run, to keep --help quick."""

import logging
import sys

import typer

from cloudidsd.cli import (
    alerts,
    blocks,
    collect,
    config,
    doctor,
    evaluate,
    extract,
    learn,
    model,
    replay,
    report,
    reproduce,
    run,
    service,
    train,
)
from cloudidsd.errors import InputError

app = typer.Typer(
    help="Finds floods, scans and password guessing in network traffic.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(replay.replay)
app.command()(extract.extract)
app.command()(run.run)
app.command()(doctor.doctor)
app.command()(train.train)
app.command()(evaluate.evaluate)
app.command()(learn.learn)
app.command()(reproduce.reproduce)
app.add_typer(model.app, name="model")
app.add_typer(config.app, name="config")
app.add_typer(service.app, name="service")
app.add_typer(alerts.app, name="alerts")
app.command()(report.report)
app.command()(blocks.trust)
app.add_typer(blocks.app, name="blocks")
app.command()(collect.collect)
app.command()(collect.sensors)


def main() -> None:
    logging.basicConfig(format="cloudidsd: %(message)s")
    logging.getLogger("cloudidsd").setLevel(logging.INFO)
    try:
        sys.exit(app(standalone_mode=False))
    except InputError as error:
        _refuse(str(error))
    except typer.TyperException as error:
        _refuse(error.format_message())
    except typer.Abort:
        sys.exit(1)


def _refuse(message: str) -> None:
    # A command given without arguments has its help for a message.
    print(message if message.startswith("Usage:") else f"cloudidsd: {message}", file=sys.stderr)
    sys.exit(2)
