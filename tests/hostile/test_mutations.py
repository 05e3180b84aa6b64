"""A sample of what `tests.hostile.fuzz` does at length."""

import os
import subprocess
import sys

import numpy as np
import pytest

from cloudidsd.capture.frames import Frames
from tests.conftest import ROOT
from tests.decode.reading import Decoded
from tests.hostile.checks import check_decoding, check_pipeline
from tests.hostile.mutation import mutated
from tests.traffic import ATTACKER, Traffic, rows

INTERPRET = """
from tests.hostile.interpreted import decode_strictly
from tests.hostile.mutation import mutated
(batch,) = mutated(3000, 3)
frames = [(link, batch.data[at : at + size].tobytes()) for _, at, size, _, link in batch.index.tolist()]
print(decode_strictly(frames))
"""


def test_the_decoder_reads_nothing_outside_a_frame():
    check_decoding(mutated(200_000, seed=1))


def test_the_decoder_also_runs_as_the_guided_fuzzer_runs_it():
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    assert int(subprocess.check_output([sys.executable, "-c", INTERPRET], cwd=ROOT, env=environment)) > 1000


def test_the_pipeline_takes_mutated_packets():
    statistics = check_pipeline(mutated(300_000, seed=2), max_connections=4096)
    assert statistics.connections > 10_000 and sum(statistics.incidents.values()) > 0
    assert all(statistics.skipped[reason] for reason in ("not_ip", "cut_short", "bad_header"))
    assert not statistics.skipped["reader_fault"]


@pytest.mark.parametrize("layout", ["csv", "kdd", "zeek"])
def test_extract_writes_whole_rows_of_mutated_packets(layout):
    written = rows(mutated(20_000, seed=4), layout)
    assert len(written) > 1000
    assert all(value and value.isprintable() for row in written for value in row.values())


def test_bad_packets_cost_the_rest_of_their_batch_nothing():
    good = Traffic().scan(range(1, 1001)).whole()
    (bad,) = mutated(len(good.index), seed=5)
    bad.index["time"], bad.index["offset"] = good.index["time"], bad.index["offset"] + len(good.data)
    mixed = Frames(np.concatenate([good.data, bad.data]), np.zeros(2 * len(good.index), good.index.dtype))
    mixed.index[::2], mixed.index[1::2] = bad.index, good.index
    assert [packet for packet in Decoded(mixed) if ATTACKER in (packet.src, packet.dst)] == Decoded(good)
