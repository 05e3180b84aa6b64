"""What a program costs, and what all parts of the benchmark share."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmarks.loads import Library

CLOUDIDSD = Path(sys.executable).with_name("cloudidsd")
MEGABYTE = 1_000_000
MEMORY_TARGET, LIVE_MEMORY_TARGET = 250 * MEGABYTE, 200 * MEGABYTE
KIBIBYTE = 1024
_PATIENCE = 1800
_LONG_RUN = 5.0
"""CPU seconds. Noise matters little to a run as long as this, so it is not repeated."""


class BenchmarkError(Exception):
    """A figure cannot be taken, or would be for a wrong result."""


@dataclass(frozen=True)
class Bench:
    library: Library
    cache: Path
    scratch: Path
    """Emptied after each part."""
    reference_data: Path
    runs: int
    scale: float
    loads: list[str]
    peers: list[str]

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def median(self, run: Callable[[], "Cost"]) -> "Cost":
        return self.in_turn({"": run})[""]

    def in_turn(self, programs: Mapping[str, Callable[[], "Cost"]]) -> dict[str, "Cost"]:
        """The median of each. Taking turns spreads a passing disturbance over all of them."""
        costs: dict[str, list[Cost]] = {name: [] for name in programs}
        for _ in range(self.runs):
            for name, run in programs.items():
                if not costs[name] or costs[name][0].cpu < _LONG_RUN:
                    costs[name].append(run())
        return {name: _median(taken) for name, taken in costs.items()}


@dataclass(frozen=True)
class Cost:
    cpu: float
    """User and system seconds, of all threads and children."""
    wall: float
    resident: float
    """The peak, in bytes."""


def _median(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*((c.cpu, c.wall, c.resident) for c in costs), strict=True)))


def require(*programs: str, root: bool = False) -> None:
    if missing := [program for program in programs if not shutil.which(program)]:
        raise BenchmarkError(f"needs {', '.join(missing)}")
    if root and os.geteuid():
        raise BenchmarkError("needs root, for namespaces")


def measure(*command: object, output: Path | None = None, environment: Mapping[str, str] = {}) -> Cost:
    # A child's peak starts from that of the process that forked it, so a small one has to do that.
    require("time", "timeout")
    bring_into_memory(*(word for word in command if isinstance(word, Path)))
    with (
        tempfile.NamedTemporaryFile("r") as peak,
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        (output or Path(os.devnull)).open("wb") as results,
    ):
        began = time.perf_counter()
        child = subprocess.Popen(
            ["time", "-f%M", "-o", peak.name, "timeout", "--foreground", str(_PATIENCE), *map(str, command)],
            stdin=subprocess.DEVNULL,
            stdout=results,
            stderr=errors,
            env={**os.environ, **environment},
        )
        _, status, usage = os.wait4(child.pid, 0)
        wall, child.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        if child.returncode:
            errors.seek(0)
            words = " ".join(map(str, command))
            raise BenchmarkError(f"`{words}` exited with {child.returncode}: {errors.read()[-500:].strip()}")
        return Cost(usage.ru_utime + usage.ru_stime, wall, int(peak.read()) * KIBIBYTE)


def bring_into_memory(*paths: Path) -> None:
    """So that no program pays for the disk."""
    for path in filter(Path.is_file, paths):
        with path.open("rb") as file:
            while file.read(MEGABYTE):
                pass


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
