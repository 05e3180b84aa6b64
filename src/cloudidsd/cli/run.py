"""cloudidsd run"""

import faulthandler
import os
import stat
from pathlib import Path
from typing import Annotated, Any

import typer

Interfaces = Annotated[
    list[str] | None,
    typer.Option(
        "--interface",
        "-i",
        metavar="NAME",
        help="Repeat for several, or `any`. [default: the default route's]",
    ),
]
ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "--config", "-c", metavar="FILE", help="[default: /etc/cloudidsd/config.toml, if it exists]"
    ),
]
StateFolder = Annotated[
    Path | None,
    typer.Option(
        "--state-dir",
        metavar="DIR",
        help="[default: /var/lib/cloudidsd for root, else ~/.local/state/cloudidsd]",
    ),
]
Model = Annotated[
    str | None,
    typer.Option(metavar="NAME|PATH", help="A bundle. [default: the one learned here, else `default`]"),
]


def given(**options: Any) -> dict[str, Any]:
    """The options that were given, to lay over the configuration."""
    return {key: value for key, value in options.items() if value}


def prepare_process() -> None:
    """For a command that runs as a service, before it imports anything heavy."""
    os.umask(os.umask(0) | stat.S_IWGRP | stat.S_IRWXO)
    from cloudidsd.daemon.notify import format_log

    format_log()


def run(
    interface: Interfaces = None,
    config: ConfigFile = None,
    state_dir: StateFolder = None,
    metrics: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Or `off`. [default: 127.0.0.1:9464]")
    ] = None,
    model: Model = None,
    home_net: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CIDR", help="Our own side; may be repeated. [default: the interfaces' addresses]"
        ),
    ] = None,
    capture_filter: Annotated[
        str | None, typer.Option("--filter", metavar="EXPRESSION", help="A capture filter, as for tcpdump.")
    ] = None,
) -> None:
    """Watch live traffic and report attacks, until SIGTERM or Ctrl-C. SIGHUP reloads."""
    prepare_process()
    faulthandler.enable()  # so that the watchdog's SIGABRT shows where we hung

    from cloudidsd.daemon.config import load_config
    from cloudidsd.daemon.supervisor import run_daemon
    from cloudidsd.storage.layout import StateDirectory, default_state

    options = given(
        model=model,
        capture=given(interfaces=interface, filter=capture_filter),
        site=given(home_networks=home_net),
        metrics=given(listen=metrics),
    )
    if not run_daemon(lambda: load_config(config, options), StateDirectory(state_dir or default_state())):
        raise typer.Exit(1)
