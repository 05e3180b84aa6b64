"""Says in the log when the sensor cannot keep up, without flooding the log in turn."""

import logging

log = logging.getLogger(__name__)

REPEAT_AFTER = 60.0
SELF_EMPTYING_TABLES = ("connections", "incidents")
"""The others fill up on any machine in time, and from then on each new entry replaces a stale one."""
ORDINARY_TURNOVER = 1000
"""Entries a second. Up to this rate, what those other tables forget is old."""


class OverloadLog:
    def __init__(self, now: float) -> None:
        self._dropped = 0
        self._shed: dict[str, int] = {}
        self._counted_at = now
        self._overloaded = False

    def observe(self, now: float, dropped: int, shed: dict[str, int], *, last: bool = False) -> None:
        """Takes the counts since the start. The first loss is told at once, and then once a minute."""
        elapsed = now - self._counted_at
        if self._overloaded and elapsed < REPEAT_AFTER and not last:
            return
        losses = [f"{dropped - self._dropped:,} packets dropped by the kernel"] * (dropped > self._dropped)
        for table, count in shed.items():
            ordinary = 0 if table in SELF_EMPTYING_TABLES else ORDINARY_TURNOVER * max(elapsed, 1)
            if (new := count - self._shed.get(table, 0)) > ordinary:
                losses.append(f"{new:,} entries shed from {table}")
        if losses:
            log.warning("overloaded: %s", ", ".join(losses))
        elif self._overloaded and not last:
            log.info("no longer overloaded")
        self._dropped, self._shed, self._counted_at, self._overloaded = dropped, shed, now, bool(losses)
