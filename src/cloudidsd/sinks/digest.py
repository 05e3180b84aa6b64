"""One message a day about the incidents that were not worth an alert."""

from cloudidsd.detect.registry import KINDS, kind_of
from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.wording import counted
from cloudidsd.sinks.notice import Notice
from cloudidsd.storage.database import Database
from cloudidsd.storage.search import Search
from cloudidsd.storage.summary import rankings
from cloudidsd.units import DAY, HOUR
from cloudidsd.views.text import clock_text, printable

_TOP_ATTACKERS = 5


def take_digest(
    database: Database, sink: str, below: Priority, sensor: str, hour: int, now: int
) -> Notice | None:
    """The digest that has fallen due, if it has anything to say. Queue it in the same transaction."""
    stored = database.execute("SELECT covered_until FROM digests WHERE sink = ?", [sink])
    due = now - (now - hour * HOUR) % DAY
    since = stored[0][0] if stored else None
    if since is not None and due <= since <= now:
        return None
    starting = since is None or since > now  # a new sink, or the clock was set back
    database.execute(
        """INSERT INTO digests VALUES (?, ?)
            ON CONFLICT (sink) DO UPDATE SET covered_until = excluded.covered_until""",
        [sink, now if starting else due],
    )
    search = Search(since=since, until=due, below=below)
    if since is None or starting or not (kinds := rankings(database, search, "kind", len(KINDS))):
        return None
    attackers = rankings(database, search, "attacker", _TOP_ATTACKERS)
    lines = [
        f"From {clock_text(since)} to {clock_text(due)} UTC",
        ", ".join(f"{rank.incidents:,} x {printable(kind_of(rank.name).title)}" for rank in kinds),
        "Top sources: " + ", ".join(f"{rank.name} ({rank.incidents:,})" for rank in attackers),
    ]
    total = sum(rank.incidents for rank in kinds)
    return Notice(
        id=f"digest-{due}",
        topic="digest",
        sensor=sensor,
        time=due,
        priority=Priority.LOW,
        title=f"Daily digest: {counted(total, 'incident')} below {below.value} priority",
        body="\n".join(lines),
    )
