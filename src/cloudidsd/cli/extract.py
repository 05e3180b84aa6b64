"""cloudidsd extract"""

import sys
from typing import Annotated, Literal

import typer

from cloudidsd.cli.reading import Captures, captures_with_progress


def extract(
    captures: Captures,
    layout: Annotated[
        Literal["csv", "kdd", "kdd41", "zeek"],
        typer.Option(
            "--format",
            help="csv: every feature. kdd, kdd41: KDD's 28 or 41 features. zeek: conn.log.",
        ),
    ] = "csv",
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
