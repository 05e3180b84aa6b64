import numpy as np

from benchmarks import loads
from cloudidsd.capture.files import read_captures
from cloudidsd.features import sources, windows
from cloudidsd.features.extractor import all_snapshots
from cloudidsd.jit import kernel


@kernel
def add_packets(rows, amount):
    windows.add(rows[0], sources.PACKETS, amount)


def test_a_full_counter_does_not_go_negative():
    rows = np.zeros(1, sources.SOURCE)
    for _ in range(3):
        add_packets(rows, 1_000_000_000)
    assert rows["totals"][0, windows.HOURS, sources.PACKETS] == 2_000_000_000


def test_a_wide_scan_is_described_by_a_few_of_its_targets(tmp_path):
    scan = next(load for load in loads.COMPARED if load.name == "scan")
    capture = loads.Library(tmp_path, 0, 0.05).capture(scan)  # 80 hosts, for 40 ticks
    batches = all_snapshots(read_captures([capture.path]))
    assert 40 <= sum(len(rows.subjects) for rows in batches) <= 40 * 8
