"""What stories need to know of earlier incidents."""

from cloudidsd.detect.registry import KINDS
from cloudidsd.incidents.incident import Incident
from cloudidsd.incidents.stories import attackers, teller
from cloudidsd.storage.database import placeholders
from cloudidsd.storage.incidents import CentralLog
from cloudidsd.storage.search import Mark


def recollect(log: CentralLog, now: int) -> list[Incident]:
    """After a restart: the recent steps of stories and attacks on us, oldest first."""
    kinds = [name for name, kind in KINDS.items() if not kind.is_forgeable]
    usable = f"closed = 1 AND mark <> {Mark.FALSE:d} AND last_seen > ?"
    steps = log.entries(
        f"story > '' AND {usable} ORDER BY priority DESC, last_seen DESC LIMIT ?",
        [now - attackers.REMEMBERED, teller.MAX_CLOSED_STEPS],
    )
    attacks = log.entries(
        f"{usable} AND kind IN ({placeholders(kinds)}) ORDER BY last_seen DESC LIMIT ?",
        [now - attackers.REMEMBERED, *kinds, attackers.MAX_HOSTILE],
    )
    found = {each.id: each for each, *_ in (*steps, *attacks) if teller.still_counts(each)}
    return sorted(found.values(), key=lambda each: each.updated_at)
