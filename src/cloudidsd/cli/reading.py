"""What the commands that read captures share."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from cloudidsd.capture.frames import Frames
    from cloudidsd.incidents.findings import Statistics
    from cloudidsd.zeek.reading import ZeekReader

Captures = Annotated[
    list[Path], typer.Argument(metavar="CAPTURE...", help="pcap or pcapng, plain or compressed; - for stdin.")
]
Traffic = Annotated[
    list[Path],
    typer.Argument(
        metavar="CAPTURE...",
        help="pcap or pcapng, plain or compressed; - for stdin. Or Zeek's logs, as files or folders.",
    ),
]
OwnerFiles = Annotated[
    list[Path] | None,
    typer.Option("--owners", metavar="FILE", help="An MMDB or iptoasn file of networks; may be repeated."),
]


@contextlib.contextmanager
def captures_with_progress(paths: Sequence[Path], *, quiet: bool = False) -> Iterator[Iterator["Frames"]]:
    """The files' frames, with a progress bar on a terminal."""
    from cloudidsd.capture.files import read_captures, total_size

    with _progress(None if quiet else lambda: total_size(paths)) as advance:
        yield read_captures(paths, on_progress=advance)


@contextlib.contextmanager
def traffic_with_progress(paths: Sequence[Path]) -> Iterator["Iterator[Frames] | ZeekReader"]:
    """Captures, or else Zeek's logs."""
    from cloudidsd.zeek.files import find_logs

    if not (logs := find_logs(paths)):
        with captures_with_progress(paths) as batches:
            yield batches
        return
    from cloudidsd.zeek.reading import ZeekReader

    with _progress(lambda: sum(log.path.stat().st_size for log in logs)) as advance:
        yield ZeekReader(logs, advance)


def amount_read(batches: "Iterator[Frames] | ZeekReader", statistics: "Statistics") -> tuple[str, str]:
    """In words: the packets or lines, and the connections."""
    from cloudidsd.incidents.wording import counted

    if isinstance(batches, Iterator):
        return counted(statistics.packets, "packet"), counted(statistics.connections, "connection")
    return counted(batches.lines.total(), "log line"), counted(batches.lines["conn"], "connection")


@contextlib.contextmanager
def _progress(total: Callable[[], int | None] | None) -> Iterator[Callable[[int], None]]:
    if not (total and sys.stderr.isatty()):
        yield lambda size: None
        return
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    columns = (*Progress.get_default_columns(), DownloadColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("Reading", total=total())
        yield lambda size: progress.advance(task, size)
