"""Says in the log when the sensor cannot keep up, without flooding the log in turn."""

import logging
import math
from collections import Counter

from cloudidsd.features.channels import MAX_CHANNELS
from cloudidsd.features.kdd import MAX_HOSTS
from cloudidsd.features.scans import MAX_SCANS
from cloudidsd.features.sources import MAX_CONTACTS, MAX_SOURCES
from cloudidsd.features.spread import MAX_GROUPS
from cloudidsd.features.targets import MAX_TARGETS
from cloudidsd.protocols.names import MAX_ADDRESSES
from cloudidsd.protocols.reader import MAX_DIALOGUES

log = logging.getLogger(__name__)

REPEAT_AFTER = 60.0
# These tables remember parties, and make room by forgetting those that they saw only once. Any busy host
# keeps them doing so. A party that matters comes back within the shortest window and is then protected,
# unless the whole table has turned over by then.
_HISTORY_SIZES = {
    "sources": MAX_SOURCES,
    "contacts": MAX_CONTACTS,
    "channels": MAX_CHANNELS,
    "targets": MAX_TARGETS,
    "hosts": MAX_HOSTS,
    "scans": MAX_SCANS,
    "groups": MAX_GROUPS,
    "names": MAX_ADDRESSES,
    "dialogues": MAX_DIALOGUES,
    # A sample of a flood's, or of a busy DNS server's, is all that any verdict needs.
    "messages": math.inf,
    "records": math.inf,
}
_SHORTEST_WINDOW = 2.0
_LEAST_SPAN = 1.0  # of a rate, since entries are shed in batches


class OverloadLog:
    def __init__(self) -> None:
        self._dropped = 0
        self._shed = Counter[str]()
        self._lost = Counter[str]()
        self._observed_at: float | None = None
        self._told_at = 0.0
        self._overloaded = False

    def observe(self, now: float, dropped: int, shed: dict[str, int], *, last: bool = False) -> None:
        """Takes the counts since the start. The first loss is told at once, and then once a minute."""
        self._count_losses(now, Counter(shed))
        if self._overloaded and now - self._told_at < REPEAT_AFTER and not last:
            return
        losses = [f"{dropped - self._dropped:,} packets dropped by the kernel"] * (dropped > self._dropped)
        losses += [f"{count:,} entries shed from {table}" for table, count in self._lost.items()]
        if losses:
            log.warning("overloaded: %s", ", ".join(losses))
        elif self._overloaded and not last:
            log.info("no longer overloaded")
        self._dropped, self._told_at, self._overloaded = dropped, now, bool(losses)
        self._lost.clear()

    def _count_losses(self, now: float, shed: Counter[str]) -> None:
        span = _LEAST_SPAN if self._observed_at is None else max(now - self._observed_at, _LEAST_SPAN)
        for table, new in (shed - self._shed).items():
            if new / span * _SHORTEST_WINDOW >= _HISTORY_SIZES.get(table, 0):
                self._lost[table] += new
        self._shed, self._observed_at = shed, now
