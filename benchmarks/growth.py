"""Whether memory levels off, and time grows in step with the packets."""

from dataclasses import replace

from benchmarks.loads import FLOOD, ONE_CONNECTION, Capture
from benchmarks.measure import MEMORY_TARGET, Bench, Cost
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
    return table(["Packets of SYN flood", "CPU seconds", "ns for each", "Peak resident MB"], rows)
