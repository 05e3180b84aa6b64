"""What the commands that read captures share."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from cloudidsd.capture.frames import Frames

Captures = Annotated[
    list[Path], typer.Argument(metavar="CAPTURE...", help="pcap or pcapng, plain or compressed; - for stdin.")
]


@contextlib.contextmanager
def captures_with_progress(paths: Sequence[Path], *, quiet: bool = False) -> Iterator[Iterator["Frames"]]:
    """The files' frames, with a progress bar on a terminal."""
    from cloudidsd.capture.files import read_captures, total_size

    if quiet or not sys.stderr.isatty():
        yield read_captures(paths)
        return
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    columns = (*Progress.get_default_columns(), DownloadColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("Reading", total=total_size(paths))
        yield read_captures(paths, on_progress=lambda size: progress.advance(task, size))
