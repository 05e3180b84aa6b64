"""Which sensors there are, and when each was last heard."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from cloudidsd.recording.writer import interrupted
from cloudidsd.sinks.nats.messages import Heartbeat
from cloudidsd.storage.database import Database
from cloudidsd.storage.incidents import CentralLog
from cloudidsd.storage.search import Search
from cloudidsd.units import SECOND

MISSED_HEARTBEATS = 3
STATES = ("up", "unhealthy", "silent", "stopped")
_decode = msgspec.json.Decoder(Heartbeat).decode


class Member(NamedTuple):
    name: str
    heard_at: int
    heartbeat: Heartbeat

    def is_silent(self, now: int) -> bool:
        return now - self.heard_at > (MISSED_HEARTBEATS + 1) * self.heartbeat.interval * SECOND

    def state(self, now: int) -> str:
        """One of STATES."""
        if self.heartbeat.stopping:
            return "stopped"
        return "silent" if self.is_silent(now) else "unhealthy" if self.heartbeat.problem else "up"


def note_heartbeats(database: Database, heartbeats: Mapping[str, Heartbeat], now: int) -> None:
    # An overtaken heartbeat changes nothing. If they all seem so for a while, a clock was set back.
    database.execute_many(
        """INSERT INTO sensors VALUES (?, ?, ?, ?) ON CONFLICT (name) DO UPDATE
            SET heard_at = excluded.heard_at, sent_at = excluded.sent_at, heartbeat = excluded.heartbeat
            WHERE excluded.sent_at > sensors.sent_at
                OR (excluded.sent_at < sensors.sent_at AND sensors.heard_at < ?)""",
        [
            (name, now, each.time, msgspec.json.encode(each).decode(), now - int(2 * each.interval * SECOND))
            for name, each in sorted(heartbeats.items())
        ],
    )


def members(database: Database) -> list[Member]:
    rows = database.execute("SELECT name, heard_at, heartbeat FROM sensors")
    return sorted(Member(name, heard_at, _decode(heartbeat)) for name, heard_at, heartbeat in rows)


def forget(database: Database, name: str) -> None:
    """Its incidents stay. Those that it left open are closed, since nothing else would close them."""
    log = CentralLog(database)
    with database.transaction():
        left_open = log.search(Search(sensors=(name,), only_open=True))
        log.store([(name, interrupted(entry.incident)) for entry in left_open])
        database.execute("DELETE FROM sensors WHERE name = ?", [name])
