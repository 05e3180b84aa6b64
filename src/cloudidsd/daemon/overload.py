"""Says in the log when the sensor cannot keep up, without flooding the log in turn."""

import logging

log = logging.getLogger(__name__)

REPEAT_AFTER = 60.0


class OverloadLog:
    def __init__(self) -> None:
        self._reported: dict[str, int] = {}
        self._reported_at: float | None = None

    def observe(self, now: float, dropped: int, shed: dict[str, int], *, last: bool = False) -> None:
        """Takes the counts since the start. The first loss is told at once, and then once a minute."""
        if self._reported_at is not None and now - self._reported_at < REPEAT_AFTER and not last:
            return
        totals = {"packets dropped by the kernel": dropped}
        totals |= {f"entries shed from {table}": count for table, count in shed.items()}
        losses = {what: count - self._reported.get(what, 0) for what, count in totals.items()}
        self._reported = totals
        if told := [f"{count:,} {what}" for what, count in losses.items() if count]:
            log.warning("overloaded: %s", ", ".join(told))
            self._reported_at = now
        elif self._reported_at is not None and not last:
            log.info("no longer overloaded")
            self._reported_at = None
