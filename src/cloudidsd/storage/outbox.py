"""A sink's durable queue.

The queue lives in memory, where its sink reads it, and the writer mirrors it into the central log's
database. So a message is stored in the same transaction as its incident, and a sink goes on working while
the database does not.
"""

import itertools
import threading
import time
from collections.abc import Container, Iterable
from typing import NamedTuple

from cloudidsd.incidents.incident import Priority
from cloudidsd.storage.database import Database

MAX_MESSAGES = 10_000


class Message(NamedTuple):
    position: int
    rank: int
    """Of its priority. A full queue gives up the oldest message of the lowest rank."""
    stored_at: int
    body: bytes


class Outbox:
    """The writer calls everything but `peek`, `acknowledge` and `give_up`, which are the sink's."""

    def __init__(self, sink: str, capacity: int = MAX_MESSAGES) -> None:
        self.sink = sink
        self.dropped = 0
        """Messages that will never be delivered: pushed out of a full queue, or given up."""
        self.overflowed = 0
        self._capacity = capacity
        self._lock = threading.Lock()
        self._by_rank: list[dict[int, Message]] = [{} for _ in Priority]
        self._unsaved: dict[int, Message] = {}
        self._obsolete: list[int] = []
        self._loaded = False
        self._last_position = 0

    def __len__(self) -> int:
        return sum(map(len, self._by_rank))

    @property
    def in_step(self) -> bool:
        return self._loaded and not self._unsaved and not self._obsolete

    def draft(self, priority: Priority, body: bytes) -> Message:
        """A message to `save`, and then to `release`."""
        now = time.time_ns()
        # From the clock, so that it is unique even when the stored queue could not be read yet.
        self._last_position = max(self._last_position + 1, now)
        return Message(self._last_position, priority.rank, now, body)

    def load(self, database: Database) -> None:
        """Take in what an earlier run left undelivered, once."""
        if not self._loaded:
            sql = "SELECT position, priority, stored_at, body FROM outbox WHERE sink = ?"
            stored = [Message(*row) for row in database.execute(sql, [self.sink])]
            with self._lock:
                messages = sorted([*stored, *self._waiting()])
                self._by_rank = [{} for _ in Priority]
                self._add(messages)
            self._last_position = max([self._last_position, *(message.position for message in stored)])
            self._loaded = True

    def save(self, database: Database, drafts: Iterable[Message]) -> tuple[list[int], int]:
        """Inside the caller's transaction. Once that is committed, pass the result to `saved`."""
        with self._lock:
            unsaved, obsolete = list(self._unsaved.values()), list(self._obsolete)
        database.execute_many(
            "DELETE FROM outbox WHERE sink = ? AND position = ?", [(self.sink, key) for key in obsolete]
        )
        database.execute_many(
            "INSERT INTO outbox VALUES (?, ?, ?, ?, ?) ON CONFLICT (sink, position) DO NOTHING",
            [(self.sink, *message) for message in (*unsaved, *drafts)],
        )
        return [message.position for message in unsaved], len(obsolete)

    def saved(self, receipt: tuple[list[int], int]) -> None:
        positions, deleted = receipt
        with self._lock:
            del self._obsolete[:deleted]
            for position in positions:
                if self._unsaved.pop(position, None) is None:
                    self._obsolete.append(position)  # delivered while it was being saved

    def release(self, drafts: list[Message], *, saved: bool) -> None:
        """Let the sink see these messages."""
        with self._lock:
            if not saved:
                self._unsaved |= {message.position: message for message in drafts}
            self._add(drafts)

    def save_again(self) -> None:
        """After the database was lost."""
        with self._lock:
            self._unsaved = {message.position: message for message in self._waiting()}

    def peek(self, count: int, skipping: Container[int] = ()) -> list[Message]:
        """The most urgent messages, in the order in which they were written."""
        with self._lock:
            wanted = (message for message in self._waiting() if message.position not in skipping)
            return sorted(itertools.islice(wanted, count))

    def acknowledge(self, messages: Iterable[Message]) -> None:
        with self._lock:
            for message in messages:
                self._remove(message)

    def give_up(self, messages: list[Message]) -> None:
        self.acknowledge(messages)
        with self._lock:
            self.dropped += len(messages)

    def _waiting(self) -> Iterable[Message]:
        return itertools.chain.from_iterable(queue.values() for queue in reversed(self._by_rank))

    def _add(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self._by_rank[message.rank][message.position] = message
        excess = max(len(self) - self._capacity, 0)
        least_first = itertools.chain.from_iterable(queue.values() for queue in self._by_rank)
        for message in list(itertools.islice(least_first, excess)):
            self._remove(message)
        self.dropped += excess
        self.overflowed += excess

    def _remove(self, message: Message) -> None:
        was_waiting = self._by_rank[message.rank].pop(message.position, None)
        if was_waiting and self._unsaved.pop(message.position, None) is None:
            self._obsolete.append(message.position)


Drafts = dict[Outbox, list[Message]]
