"""Whether memory levels off, and time grows in step with the packets."""

from dataclasses import replace

from benchmarks.loads import COMPARED, FLOOD, MANY_ATTACKS, ONE_CONNECTION, Capture
from benchmarks.measure import CLOUDIDSD, MEMORY_TARGET, Bench, Cost, measure
from benchmarks.page import against, megabytes, table
from benchmarks.programs import replay

_SIZES = (2_000_000, 6_000_000, 20_000_000)


def grow(bench: Bench) -> str:
    def cost_of(capture: Capture) -> Cost:
        return bench.median(lambda: replay(bench, capture)[0])

    start_up, rows = cost_of(bench.library.capture(ONE_CONNECTION)).cpu, []
    for size in _SIZES:
        capture = bench.library.capture(replace(FLOOD, packets=size))
        cost = cost_of(capture)
        seconds = cost.cpu - start_up
        resident = against(megabytes(cost.resident), cost.resident <= MEMORY_TARGET)
        rows.append(
            [f"{capture.packets:,}", f"{seconds:.2f}", f"{seconds / capture.packets * 1e9:.0f}", resident]
        )
    figures = table(["Packets of SYN flood", "CPU seconds", "ns for each", "Peak resident MB"], rows)
    worst = _with_full_tables(bench).resident
    peak = against(f"{megabytes(worst)} MB", worst <= MEMORY_TARGET)
    return f"{figures}\n\nPeak with the tables full and about a thousand incidents: {peak}."


def _with_full_tables(bench: Bench) -> Cost:
    loads = [*(load for load in COMPARED if load.name in ("scan", "million")), MANY_ATTACKS]
    paths = [bench.library.capture(load).path for load in loads]
    return measure(CLOUDIDSD, "replay", *paths, "--json", "--state-dir", bench.new_folder() / "state")
