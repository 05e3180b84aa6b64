"""The options that `alerts` and `report` share."""

from pathlib import Path
from typing import Annotated

import typer

StateDir = Annotated[
    Path | None,
    typer.Option("--state-dir", metavar="DIR", help="[default: the service's, /var/lib/cloudidsd]"),
]
Since = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="An age (30m, 12h, 7d), today, yesterday, or a date and time in UTC."),
]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="As for --since.")]
Address = Annotated[str | None, typer.Option(metavar="CIDR", help="The main attacker or target is in here.")]
Attacker = Annotated[str | None, typer.Option(metavar="CIDR", help="The main attacker is in here.")]
Target = Annotated[str | None, typer.Option(metavar="CIDR", help="The main target is in here.")]
Kinds = Annotated[
    list[str] | None,
    typer.Option(
        "--kind", metavar="KIND", help="Such as port_scan, or a category such as dos. May be repeated."
    ),
]
LeastPriority = Annotated[
    str | None, typer.Option("--priority", metavar="low|medium|high", help="This priority or higher.")
]
Sensors = Annotated[list[str] | None, typer.Option("--sensor", metavar="NAME", help="May be repeated.")]
