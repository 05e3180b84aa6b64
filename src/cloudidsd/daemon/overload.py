"""Says in the log when the sensor cannot keep up, without flooding the log in turn."""

import logging

log = logging.getLogger(__name__)

REPEAT_AFTER = 60.0


class OverloadLog:
    def __init__(self) -> None:
        self._dropped = 0
        self._shed: dict[str, int] = {}
        self._counted_at = 0.0
        self._overloaded = False

    def observe(self, now: float, dropped: int, shed: dict[str, int], *, last: bool = False) -> None:
        """Takes the counts since the start. The first loss is told at once, and then once a minute."""
        if self._overloaded and now - self._counted_at < REPEAT_AFTER and not last:
            return
        losses = [f"{dropped - self._dropped:,} packets dropped by the kernel"] * (dropped > self._dropped)
        for table, count in shed.items():
            if new := count - self._shed.get(table, 0):
                losses.append(f"{new:,} entries shed from {table}")
        if losses:
            log.warning("overloaded: %s", ", ".join(losses))
        elif self._overloaded and not last:
            log.info("no longer overloaded")
        self._dropped, self._shed, self._counted_at, self._overloaded = dropped, shed, now, bool(losses)
