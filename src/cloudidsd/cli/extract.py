"""cloudidsd extract"""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cloudidsd.cli.reading import captures_with_progress


class Format(StrEnum):
    CSV = "csv"
    KDD = "kdd"
    ZEEK = "zeek"


def extract(
    captures: Annotated[
        list[Path],
        typer.Argument(metavar="CAPTURE...", help="pcap or pcapng, plain or compressed; - for stdin."),
    ],
    layout: Annotated[
        Format,
        typer.Option("--format", help="csv: every feature. kdd: KDD's 28 header features. zeek: conn.log."),
    ] = Format.CSV,
) -> None:
    """Write one row for each connection to standard output."""
    from cloudidsd.features.extractor import connection_records
    from cloudidsd.features.text import RecordText

    text = RecordText(layout)
    with captures_with_progress(captures, quiet=sys.stdout.isatty()) as batches:
        header = text.header  # held back until the input has proved to be a capture
        for records in connection_records(batches, layout):
            sys.stdout.buffer.writelines((header, text.lines(records)))
            sys.stdout.buffer.flush()
            header = b""
        sys.stdout.buffer.write(header)
