"""Whether memory levels off, and time grows in step with the packets and with the incidents."""

from dataclasses import replace

from benchmarks.loads import FLOOD, MANY_ATTACKS, ONE_CONNECTION, Capture
from benchmarks.measure import MEMORY_TARGET, Bench, Cost, say
from benchmarks.page import against, megabytes, table
from benchmarks.programs import replay
from benchmarks.traffic import PORTS_OF_A_SMALL_SCAN

_PACKETS, _INCIDENTS = (2_000_000, 6_000_000, 20_000_000), (2000, 20_000, 200_000)
_MOST_MILLISECONDS, _LEVEL = 0.5, 1.1


def _cost(bench: Bench, capture: Capture) -> Cost:
    return bench.median(lambda: replay(bench, capture)[0])


def with_packets(bench: Bench) -> str:
    start_up, rows = _cost(bench, bench.library.capture(ONE_CONNECTION)).cpu, []
    for size in _PACKETS:
        capture = bench.library.capture(replace(FLOOD, packets=size))
        cost = _cost(bench, capture)
        seconds = cost.cpu - start_up
        resident = against(megabytes(cost.resident), cost.resident <= MEMORY_TARGET)
        rows.append(
            [f"{capture.packets:,}", f"{seconds:.2f}", f"{seconds / capture.packets * 1e9:.0f}", resident]
        )
    return table(["Packets of SYN flood", "CPU seconds", "ns for each", "Peak resident MB"], rows)


def with_incidents(bench: Bench) -> str:
    start_up, rows, least = _cost(bench, bench.library.capture(ONE_CONNECTION)).cpu, [], 0.0
    for size in _INCIDENTS:
        say(f"  {size:,} scans")
        capture = bench.library.capture(replace(MANY_ATTACKS, packets=size * PORTS_OF_A_SMALL_SCAN))
        cost, kinds = replay(bench, capture)
        seconds, least = cost.cpu - start_up, least or cost.resident
        each = seconds / len(kinds) * 1000
        rows.append(
            [
                *(f"{len(kinds):,}", f"{seconds:.1f}", against(f"{each:.2f}", each <= _MOST_MILLISECONDS)),
                against(megabytes(cost.resident), cost.resident <= min(least * _LEVEL, MEMORY_TARGET)),
            ]
        )
    return table(["Incidents", "CPU seconds", "ms for each", "Peak resident MB"], rows)
