"""cloudidsd service"""

from typing import Annotated

import typer

app = typer.Typer(name="service", help="Install or remove the systemd service.", no_args_is_help=True)


@app.command()
def install() -> None:
    """Make this installation the service: check, compile, then start or restart it."""
    from cloudidsd.daemon import service

    service.install()


@app.command()
def uninstall(
    purge: Annotated[
        bool, typer.Option("--purge", help="Also delete the configuration, all incidents and /opt/cloudidsd.")
    ] = False,
) -> None:
    """Stop and remove the service."""
    from cloudidsd.daemon import service

    service.uninstall(purge=purge)


@app.command(hidden=True)
def prepare() -> None:
    """What `install` runs as the service's user."""
    from cloudidsd.daemon.doctor import rehearse

    rehearse()


@app.command("compile", hidden=True)
def compile_for_everyone() -> None:
    """What `install` and the package's build run: compile every kernel into the installation."""
    from cloudidsd.daemon.precompiling import run_every_kernel
    from cloudidsd.kernel_cache import share

    run_every_kernel()
    share()


@app.command(hidden=True)
def configure() -> None:
    """What the package runs once it is unpacked."""
    from cloudidsd.daemon import package

    package.configure()


@app.command(hidden=True)
def rehearse() -> None:
    """What the package runs before it restarts the service."""
    from cloudidsd.daemon import package, service

    service.prepare(package.PROGRAM)


@app.command(hidden=True)
def reload(process_id: Annotated[int, typer.Argument(min=1, max=2**31 - 1)]) -> None:
    """What `systemctl reload` runs: signal the daemon, and fail if it refuses."""
    from cloudidsd.daemon.reloads import reload_daemon
    from cloudidsd.storage.layout import StateDirectory, default_state

    reload_daemon(process_id, StateDirectory(default_state()))
