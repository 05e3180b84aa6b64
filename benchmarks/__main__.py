"""python -m benchmarks"""

import argparse
import compileall
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import cloudidsd
from benchmarks import commands, comparison, formats, growth, live, logs, neighbours, page, steadiness
from benchmarks.loads import ONE_CONNECTION, Library
from benchmarks.measure import Bench, BenchmarkError, say
from benchmarks.programs import replay
from lab.network import LabError

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "performance.md"
PARTS: dict[str, Callable[[Bench], str]] = {
    "peers": comparison.compare,
    "live": live.watch,
    "neighbours": neighbours.disturb,
    "logs": logs.read_logs,
    "incidents": growth.with_incidents,
    "growth": growth.with_packets,
    "start": live.start,
    "formats": formats.read_formats,
    "extract": commands.extract,
    "commands": commands.time_commands,
}


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Prints the figures as Markdown.")

    def add_choice(option: str, names: Iterable[str], count: str = "+") -> None:
        listed = list(names)
        meaning = f"of {', '.join(listed)} (default: all)"
        parser.add_argument(option, nargs=count, choices=listed, default=listed, metavar="NAME", help=meaning)

    add_choice("--parts", PARTS)
    add_choice("--loads", comparison.LOADS)
    add_choice("--peers", comparison.PEERS, "*")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cloudidsd-benchmarks")
    parser.add_argument("--runs", type=int, default=3, help="for each median (default: 3)")
    parser.add_argument("--seed", type=int, default=0, help="of the loads (default: 0)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the size of the loads")
    parser.add_argument("--cache", type=Path, default=cache, help="for loads and Suricata (%(default)s)")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data", help="public data sets")
    parser.add_argument("--write", action="store_true", help="put the figures into docs/performance.md")
    options = parser.parse_args()
    if options.runs < 1 or not options.scale > 0 or options.seed < 0:
        parser.error("--runs and --scale must be above 0, and --seed must not be below")
    is_whole = options.scale == 1 and (options.loads, options.peers) == (
        comparison.LOADS,
        [*comparison.PEERS],
    )
    if options.write and not (is_whole and options.data.is_dir()):
        parser.error("--write needs every load and peer at full scale, and the folder of --data")
    return options


def _others_cpu() -> float:
    """The CPU seconds that the machine has spent on anything but this program and its children."""
    user, nice, system, _, _, irq, soft, steal = map(int, Path("/proc/stat").read_text().split()[1:9])
    ours = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    busy = (user + nice + system + irq + soft + steal) / os.sysconf("SC_CLK_TCK")
    return busy - sum(usage.ru_utime + usage.ru_stime for usage in ours)


def _take(part: str, options: argparse.Namespace, library: Library) -> str:
    began, others = time.monotonic(), _others_cpu()
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=options.cache) as scratch:
        settings = (options.data, options.runs, options.scale, options.loads, options.peers)
        bench = Bench(library, options.cache, Path(scratch), *settings)
        replay(bench, library.capture(ONE_CONNECTION))  # so that no figure includes compiling
        with steadiness.timing_a_loop() as times:
            figures = PARTS[part](bench)
    took = time.monotonic() - began
    say(f"  took {took:.0f} s")
    busy = max(_others_cpu() - others, 0) / took
    conditions = f"seed {options.seed}, `--runs {options.runs}`; other work kept {busy:.1f} cores busy"
    return f"{figures}\n\n*{page.machine()}; {conditions}, and {steadiness.in_words(times)}.*"


def main() -> int:
    options = _parse()
    options.cache = options.cache.resolve()
    compileall.compile_dir(Path(cloudidsd.__file__).parent, quiet=1)  # as an installer does
    library, failures = Library(options.cache, options.seed, options.scale), 0
    for part in options.parts:
        say(f"Measuring {part}")
        try:
            figures = _take(part, options, library)
            print(f"## {part}\n\n{figures}\n", flush=True)
            if options.write:
                page.rewrite(PAGE, part, figures)
        except (BenchmarkError, LabError) as error:
            say(f"No figures for {part}: {error}")
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
