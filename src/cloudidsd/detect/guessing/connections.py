"""What has been read of each recent connection's logins."""

from dataclasses import dataclass

from cloudidsd.detect.guessing.attempt import Attempt
from cloudidsd.detect.guessing.failures import MEMORY
from cloudidsd.detect.guessing.recent import Recent
from cloudidsd.incidents.observation import Observation
from cloudidsd.incidents.party import Address
from cloudidsd.protocols import exchanges as x
from cloudidsd.units import MINUTE, SECOND

_LONGEST_LOGIN = 10 * MINUTE
_SLOWEST_ROUND_TRIP = 2 * SECOND
_DOUBTFUL = 32  # of one source


@dataclass(slots=True)
class Connection:
    """Packets and a log may each tell of all its attempts."""

    time: int
    target: Address
    port: int
    service: int
    id: int | None = None
    """None until its packets are seen."""
    sent_failures: int = 0
    logged_failures: int = 0
    key_refused_at: int = 0
    success_origin: int | None = None
    break_in: Attempt | None = None

    @property
    def failures(self) -> int:
        return max(self.sent_failures, self.logged_failures)


class Connections:
    def __init__(self) -> None:
        self._known: Recent[Connection] = Recent(16_384)
        self._doubtful: Recent[list[Connection]] = Recent(1024)

    def of(self, seen: Observation) -> Connection | None:
        """What has been read of a snapshot's connection."""
        known = self._known.get((seen.src, seen.about("src_port")))
        if not known or not -SECOND <= known.time - seen.about("start") <= _LONGEST_LOGIN:
            return None
        return known if known.id is None or (known.target, known.port) == (seen.dst, seen.port) else None

    def doubt(self, seen: Attempt, connection: Connection) -> None:
        """An agent offers several keys in one good login, and a password refused at once looks the same."""
        if not connection.key_refused_at:
            self._doubtful.keep(seen.src, [*self._doubtful.get(seen.src, ()), connection][-_DOUBTFUL:])
        connection.key_refused_at = seen.time

    def given_up(self, seen: Attempt, current: Connection) -> list[Connection]:
        """The source's connections that got no further than a refused key, in the time that this one took."""
        if seen.about("origin") != x.PACKETS or not (doubtful := self._doubtful.pop(seen.src, None)):
            return []
        given_up: list[Connection] = []
        waiting: list[Connection] = []
        for each in doubtful:
            since = seen.about("start") - (0 if each.target == seen.dst else _SLOWEST_ROUND_TRIP)
            if not each.failures and each.success_origin is None and seen.time - each.time <= MEMORY:
                (given_up if each is not current and each.key_refused_at < since else waiting).append(each)
        if waiting:
            self._doubtful.keep(seen.src, waiting)
        return given_up

    def join(self, seen: Attempt) -> Connection:
        key, is_sent = (seen.src, seen.about("src_port")), seen.about("origin") == x.PACKETS
        known = self._known.get(key)
        if is_sent and known and known.id is not None:
            is_same = known.id == seen.about("id")
        else:
            is_same = bool(
                known and known.service == seen.service and seen.time - known.time < _LONGEST_LOGIN
            )
        if not (known and is_same):
            known = self._known.keep(key, Connection(seen.time, seen.dst, seen.port, seen.service))
        if is_sent:
            known.id, known.target, known.port = seen.about("id"), seen.dst, seen.port
        seen.dst, seen.port = known.target, known.port  # a log only guesses them
        return known
