import logging

from cloudidsd.daemon.overload import OverloadLog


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
