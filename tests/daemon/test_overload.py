import logging

from cloudidsd.daemon.overload import OverloadLog
from cloudidsd.pipeline import Pipeline
from cloudidsd.units import SECOND
from tests.traffic import CLIENT, PAGE_LOAD, Traffic, batches, default_bundle


def test_overload_is_told_at_once_then_each_minute_and_so_is_its_end(caplog):
    caplog.set_level(logging.INFO, "cloudidsd")
    overload = OverloadLog()
    for second in range(200):
        overload.observe(second, 1000 * min(max(second - 9, 0), 30), {"connections": 5 * (second > 20)})
    assert caplog.messages == [
        "overloaded: 1,000 packets dropped by the kernel",
        "overloaded: 29,000 packets dropped by the kernel, 5 entries shed from connections",
        "no longer overloaded",
    ]


def watch(traffic):
    """Observes as the daemon does, about once a second. Returns the statistics and the kinds found."""
    pipeline, overload, frames, kinds = Pipeline(default_bundle()), OverloadLog(), traffic.whole(), set()
    for batch in batches(frames, int(len(frames.index) / traffic.now)):
        kinds |= {update.incident.kind for update in pipeline.feed(batch).updates}
        overload.observe(batch.index["time"][-1] / SECOND, 0, pipeline.statistics().shed)
    return pipeline.statistics(), kinds


def test_a_busy_client_is_no_overload_and_a_flood_beside_it_is_found(caplog):
    traffic = Traffic()
    for number in range(6000):
        traffic.dialogue(PAGE_LOAD, CLIENT, f"45.{number % 251}.{number // 251}.9", 443, at=number / 200)
    statistics, kinds = watch(traffic.syn_flood(3000, at=26, rate=1000))
    assert statistics.shed["targets"]
    assert kinds == {"syn_flood"}
    assert not caplog.messages


def test_a_table_that_turns_over_within_the_shortest_window_is_overload(caplog):
    watch(Traffic().syn_flood(20_000, rate=5000, dst="64.0.0.0/4"))
    assert "entries shed from targets" in caplog.text
