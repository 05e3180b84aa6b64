"""The tables that a fleet adds to the central log, in SQL that SQLite and PostgreSQL both take."""

from cloudidsd.storage.database import Migrations
from cloudidsd.units import DAY

VERSION_TABLE = "fleet_version"

FLEET_TABLES: Migrations = (
    (
        # `heard_at` is on a collector's clock. `heartbeat` is the latest, as JSON.
        """CREATE TABLE sensors (
            name TEXT PRIMARY KEY,
            heard_at BIGINT NOT NULL,
            sent_at BIGINT NOT NULL,
            heartbeat TEXT NOT NULL
        )""",
        # `body` is the Sighting as JSON.
        """CREATE TABLE sightings (
            source BYTEA NOT NULL,
            sensor TEXT NOT NULL,
            protocol INTEGER NOT NULL,
            misses INTEGER NOT NULL,
            sent_at BIGINT NOT NULL,
            stored_at BIGINT NOT NULL,
            judged INTEGER NOT NULL,
            body TEXT NOT NULL,
            PRIMARY KEY (source, sensor, protocol)
        )""",
        "CREATE INDEX sightings_unjudged ON sightings (stored_at) WHERE judged = 0",
        "CREATE INDEX sightings_expiry ON sightings (stored_at)",
        # The sources that have an open fleet incident.
        """CREATE TABLE scanners (
            source BYTEA PRIMARY KEY,
            incident TEXT NOT NULL,
            active_at BIGINT NOT NULL,
            drawn_at BIGINT NOT NULL
        )""",
        # To write its one row is to hold the lock under which collectors take turns at their chores.
        "CREATE TABLE turns (taken_at BIGINT NOT NULL)",
        "INSERT INTO turns VALUES (0)",
    ),
    (
        # The days since 1970 on which a collector ran. Age is counted in these.
        "CREATE TABLE days (day BIGINT PRIMARY KEY)",
        f"INSERT INTO days SELECT DISTINCT stored_at / {DAY} FROM incidents",
    ),
    (
        # The addresses of which there is news that may link stories.
        "CREATE TABLE leads (address BYTEA PRIMARY KEY)",
        # The sensors' open incidents that a collector has paged for.
        "CREATE TABLE raised (id TEXT NOT NULL, sensor TEXT NOT NULL, PRIMARY KEY (id, sensor))",
        "CREATE INDEX incidents_by_attacker ON incidents (attacker, last_seen)",
        "CREATE INDEX steps_by_attacker ON incidents (attacker) WHERE story IS NOT NULL",
        "CREATE INDEX steps_by_target ON incidents (target) WHERE story IS NOT NULL",
    ),
)
