"""Figures as Markdown, and their places in the documentation."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

from benchmarks.measure import MEGABYTE, BenchmarkError


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(head) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, rule, *rows))


def against(figure: str, is_met: bool) -> str:
    return figure if is_met else f"**{figure} (missed)**"


def megabytes(size: float) -> str:
    return f"{size / MEGABYTE:,.0f}"


def machine() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = named[1] if named else platform.machine()
    return (
        f"{processor}, {os.cpu_count()} cores, Python {platform.python_version()}, Numba {version('numba')}"
    )


def rewrite(page: Path, part: str, figures: str) -> None:
    """Replaces what stands between `<!-- part -->` and `<!-- /part -->`."""
    before, opening, rest = page.read_text(encoding="utf-8").partition(f"<!-- {part} -->")
    _, closing, after = rest.partition(f"<!-- /{part} -->")
    if not closing:
        raise BenchmarkError(f"{page} has no place for the figures of {part!r}")
    page.write_text(f"{before}{opening}\n{figures}\n{closing}{after}", encoding="utf-8")
