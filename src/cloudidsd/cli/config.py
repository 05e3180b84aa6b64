"""cloudidsd config"""

from pathlib import Path
from typing import Annotated

import typer

from cloudidsd.cli.run import ConfigFile

app = typer.Typer(name="config", help="Check the configuration, or print an example.", no_args_is_help=True)


@app.command()
def check(
    file: Annotated[Path | None, typer.Argument(help="The same as --config.")] = None,
    config: ConfigFile = None,
) -> None:
    """Check the file and its drop-ins, with the filter and bundle that they name."""
    from cloudidsd.daemon.config import config_files
    from cloudidsd.daemon.doctor import check_config
    from cloudidsd.views.text import printable

    check_config(file or config)
    names = ", ".join(map(str, config_files(file or config)))
    typer.echo(printable(f"valid: {names or 'there is no file, so the defaults apply'}"))


@app.command()
def example() -> None:
    """Print a commented file with every key at its default."""
    from cloudidsd.daemon.shipped import shipped_text

    typer.echo(shipped_text("config.toml"), nl=False)
