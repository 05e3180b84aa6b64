"""The stream of connection records."""

import numpy as np
import pytest

from cloudidsd.connections.reports import REJ, S0
from cloudidsd.features.extractor import connection_records
from cloudidsd.features.snapshots import join
from cloudidsd.pipeline import Pipeline
from cloudidsd.units import SECOND
from tests.traffic import CLIENT, GOODBYE, HANDSHAKE, PAGE_LOAD, SERVER, Traffic, default_bundle


def findings_of(traffic, batch_size=8192):
    pipeline = Pipeline(default_bundle())
    return [*map(pipeline.feed, traffic.frames(batch_size)), pipeline.finish()]


def records_of(traffic, batch_size=8192):
    return np.concatenate([part for each in findings_of(traffic, batch_size) for part in each.records])


def mixed():
    traffic = Traffic().scan(range(1, 501), at=1).syn_flood(5000, at=8)
    for number in range(3000):
        traffic.dialogue(PAGE_LOAD, at=number / 200)
    return traffic


@pytest.mark.parametrize("batch_size", [37, 8192])
def test_every_connection_has_the_record_that_extract_writes(batch_size):
    traffic = mixed()
    records = records_of(traffic, batch_size)
    assert len(set(records["id"].tolist())) == len(records) == 8500
    assert records.tolist() == join(list(connection_records(traffic.frames()))).subjects.tolist()


def test_a_flood_gets_few_records_and_takes_none_from_other_connections():
    traffic = Traffic().syn_flood(40_000, rate=40_000).scan(range(1, 12_001), at=0, rate=12_000)
    records = records_of(traffic.dialogue(PAGE_LOAD, at=0.9).dialogue("> S", SERVER, CLIENT, at=0.9))
    refused, flood = records["state"] == REJ, (records["state"] == S0) & (records["src_low"] >> 29 & 7 == 1)
    assert refused.sum() == 12_000 and 10_000 <= flood.sum() <= 11_000 and (~refused & ~flood).sum() == 2


def test_what_a_connection_did_before_a_silence_is_in_the_next_minutes_record():
    bursts = ", > PA 10, < PA 100, wait 8, > PA 10, < PA 100, wait 231" * 12
    records = records_of(Traffic().dialogue(HANDSHAKE + bursts + ", > A"))
    for burst in range(12):
        told = records[records["dst_bytes"] >= 200 * (burst + 1)][0]
        assert told["time"] - told["start"] <= (239 * burst + 8 + 66) * SECOND


def test_a_long_connection_has_a_record_each_minute_under_one_id():
    records = records_of(Traffic().dialogue(HANDSHAKE + ", > PA 10, < PA 100, wait 7" * 30 + f", {GOODBYE}"))
    assert records["is_final"].tolist() == [False, False, False, True]
    assert ((records["time"] - records["start"]) // (60 * SECOND)).tolist() == [1, 2, 3, 3]
    assert len(set(records["id"].tolist())) == 1
    assert (np.diff(records["dst_bytes"]) > 0).all() and records["dst_bytes"][-1] == 3000
