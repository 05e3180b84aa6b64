"""The central log's tables, in SQL that SQLite and PostgreSQL both take. Times are nanoseconds since 1970."""

from cloudidsd.storage.database import Migrations

CENTRAL_LOG: Migrations = (
    (
        # `body` is the whole Incident as JSON. The columns before it are copies, for searching.
        """CREATE TABLE incidents (
            id TEXT NOT NULL,
            sensor TEXT NOT NULL,
            kind TEXT NOT NULL,
            priority INTEGER NOT NULL,
            closed INTEGER NOT NULL,
            attacker BYTEA NOT NULL,
            target BYTEA NOT NULL,
            first_seen BIGINT NOT NULL,
            last_seen BIGINT NOT NULL,
            progress INTEGER NOT NULL,
            updated_at BIGINT NOT NULL,
            stored_at BIGINT NOT NULL,
            worth INTEGER NOT NULL,
            mark INTEGER NOT NULL DEFAULT 0,
            note TEXT NOT NULL DEFAULT '',
            body TEXT NOT NULL,
            PRIMARY KEY (id, sensor)
        )""",
        # Holds every column that a search filters on, so that any mix of filters is one pass over it,
        # newest first, which never reads a row that does not match.
        """CREATE INDEX incidents_search ON incidents
            (last_seen, id, sensor, first_seen, priority, closed, mark, kind, attacker, target)""",
        "CREATE INDEX incidents_expiry ON incidents (worth, stored_at)",
        """CREATE TABLE evidence (
            id TEXT PRIMARY KEY,
            priority INTEGER NOT NULL,
            stored_at BIGINT NOT NULL,
            bytes BIGINT NOT NULL
        )""",
        "CREATE INDEX evidence_expiry ON evidence (priority, stored_at)",
        """CREATE TABLE outbox (
            sink TEXT NOT NULL,
            position BIGINT NOT NULL,
            priority INTEGER NOT NULL,
            stored_at BIGINT NOT NULL,
            body BYTEA NOT NULL,
            PRIMARY KEY (sink, position)
        )""",
        "CREATE TABLE digests (sink TEXT PRIMARY KEY, covered_until BIGINT NOT NULL)",
        """CREATE TABLE silences (
            id TEXT PRIMARY KEY,
            attacker TEXT,
            target TEXT,
            port INTEGER,
            kind TEXT,
            until BIGINT NOT NULL,
            note TEXT NOT NULL
        )""",
    ),
    (
        "ALTER TABLE incidents ADD COLUMN story TEXT",
        "CREATE INDEX incidents_story ON incidents (story) WHERE story IS NOT NULL",
    ),
)
OLDEST_READABLE = 1
"""A log in this format holds no story, so a reader never misses the column."""
