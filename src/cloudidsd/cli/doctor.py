"""cloudidsd doctor"""

import typer

from cloudidsd.cli.run import ConfigFile, Interfaces, Model, StateFolder, given


def doctor(
    interface: Interfaces = None,
    config: ConfigFile = None,
    state_dir: StateFolder = None,
    model: Model = None,
) -> None:
    """Check rights, interface, bundle, disk and sinks, and say how to mend each. Exits 1 on a problem."""
    from cloudidsd.daemon.config import load_config
    from cloudidsd.daemon.doctor import examine
    from cloudidsd.storage.layout import StateDirectory, default_state
    from cloudidsd.views.text import printable

    options = given(model=model, capture=given(interfaces=interface))
    healthy = True
    for result in examine(lambda: load_config(config, options), StateDirectory(state_dir or default_state())):
        mark = typer.style("ok  ", fg="green") if result.passed else typer.style("FAIL", fg="red", bold=True)
        typer.echo(f"{mark}  {printable(f'{result.subject:<14} {result.detail}')}")
        healthy &= result.passed
    if not healthy:
        raise typer.Exit(1)
