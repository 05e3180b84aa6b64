"""Every command that ends by itself, and the Python API, on a small and a large input."""

import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.loads import DNS, MANY_ATTACKS, ONE_CONNECTION, WEB, Capture
from benchmarks.measure import CLOUDIDSD, Bench, Cost, measure, say
from benchmarks.page import against, megabytes, table
from benchmarks.traffic import INTERNET, SERVERS

_ROWS_A_SECOND = 500_000
_SAMPLE = Path(__file__).parent.parent / "pcaps" / "mixed.pcap.gz"
_KDD_FILES = {"KDDTest+.txt.gz": "NSL-KDD, 22,544 rows", "KDDTrain+.txt.gz": "NSL-KDD, 125,973 rows"}
_STATUS = '"$0" status --state-dir "$1" || [ $? -le 2 ]'  # with no daemon, its verdict is critical

_Job = tuple[str, str, Callable[[], Cost]]
"""The command, its input, and one run of it."""


def extract(bench: Bench) -> str:
    tiny, capture = bench.library.capture(ONE_CONNECTION), bench.library.capture(DNS)
    output, rows = bench.scratch / "rows", []
    for layout in ("csv", "kdd", "zeek"):
        command = partial(measure, CLOUDIDSD, "extract", "--format", layout)
        command(capture.path, output=output)  # the timed runs write to /dev/null, so as not to time a disk
        with output.open("rb") as file:
            count = sum(1 for _ in file) - 1
        start_up = bench.median(partial(command, tiny.path))
        cost = bench.median(partial(command, capture.path))
        rate = count / (cost.cpu - start_up.cpu)
        speed = against(f"{round(rate, -3):,.0f}", rate >= _ROWS_A_SECOND)
        rows.append([layout, f"{count:,}", megabytes(output.stat().st_size), speed, megabytes(cost.resident)])
    return table(["Format", "Rows", "MB written", "Rows for each CPU second", "Peak resident MB"], rows)


def time_commands(bench: Bench) -> str:
    rows = []
    for command, given, run in (*_on_captures(bench), *_on_states(bench), *_on_rows(bench)):
        say(f"  {command}: {given}")
        if command != "train":
            run()  # it may have to compile
        cost = bench.median(run)
        rows.append([f"`{command}`", given, f"{cost.wall:.2f}", f"{cost.cpu:.2f}", megabytes(cost.resident)])
    return table(["Command", "Input", "Seconds", "CPU seconds", "Peak resident MB"], rows)


def _on_captures(bench: Bench) -> list[_Job]:
    large, jobs = bench.library.capture(WEB), []
    for given, path in ((_SAMPLE.name, _SAMPLE), (f"web, {large.packets:,} packets", large.path)):
        page = bench.scratch / "report.html"
        jobs.append(("replay", given, partial(measure, CLOUDIDSD, "replay", path)))
        jobs.append(("report CAPTURE", given, partial(measure, CLOUDIDSD, "report", path, "-o", page)))
        for function in ("replay", "extract"):
            code = f"import sys, cloudidsd; cloudidsd.{function}(sys.argv[1])"
            jobs.append(
                (f"cloudidsd.{function}()", given, partial(measure, sys.executable, "-c", code, path))
            )
    return sorted(jobs, key=lambda job: job[0])


def _on_states(bench: Bench) -> list[_Job]:
    jobs: list[_Job] = []
    for part in (100, 1):
        loads = (replace(load, packets=load.packets // part) for load in (WEB, MANY_ATTACKS))
        state, incidents = _state_after(bench, *map(bench.library.capture, loads))
        given, page = f"{incidents:,} incidents", bench.scratch / "report.html"
        for name, options in (("alerts list", ()), ("alerts list --json", ()), ("report", ("-o", page))):
            jobs.append(
                (name, given, partial(measure, CLOUDIDSD, *name.split(), *options, "--state-dir", state))
            )
        jobs.append(("status", given, partial(measure, "sh", "-c", _STATUS, CLOUDIDSD, state)))
        for name, *words in (("history", str(INTERNET)), ("history", "32.0.0.1"), ("exposure",)):
            run = partial(measure, CLOUDIDSD, name, *words, "--state-dir", state)
            jobs.append((" ".join([name, *words]), given, run))
        jobs.append(("learn", given, partial(_learn, bench, state)))
    return sorted(jobs, key=lambda job: job[0])


def _state_after(bench: Bench, *captures: Capture) -> tuple[Path, int]:
    state, alerts = bench.new_folder() / "state", bench.scratch / "alerts"
    paths = [capture.path for capture in captures]
    measure(CLOUDIDSD, "replay", *paths, "--json", "--home-net", SERVERS, "--state-dir", state, output=alerts)
    return state, len(alerts.read_bytes().splitlines())


def _learn(bench: Bench, state: Path) -> Cost:
    return measure(CLOUDIDSD, "learn", "--state-dir", shutil.copytree(state, bench.new_folder() / "state"))


def _on_rows(bench: Bench) -> list[_Job]:
    folder, bundle = bench.reference_data / "kdd", bench.scratch / "trained.bundle"
    if not folder.is_dir():
        say(f"  train and evaluate are left out: there is no {folder}")
        return []
    return [
        (command, given, partial(measure, CLOUDIDSD, command, folder / name, option, bundle))
        for command, option in (("train", "--output"), ("evaluate", "--model"))
        for name, given in _KDD_FILES.items()
    ]
