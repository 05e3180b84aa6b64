"""Every recent guesser, so that one who gets in is named however many others have come since."""

from collections import OrderedDict
from collections.abc import Callable, Container
from dataclasses import dataclass, field

import numpy as np

from cloudidsd.arrays import viewed
from cloudidsd.connections.direction import IS_WEB_PORT
from cloudidsd.detect.guessing.activity import Guessing, is_at_database
from cloudidsd.detect.guessing.attempt import LAYOUT, Attempt
from cloudidsd.detect.guessing.entry import LARGER_BY_BYTES, LONG_SESSION, Guesses
from cloudidsd.detect.guessing.logins import DATABASES, MAX_GUESSERS, Logins
from cloudidsd.detect.guessing.recent import Recent
from cloudidsd.detect.guessing.thresholds import repeats_alone
from cloudidsd.features.services import LOGIN_SORT
from cloudidsd.incidents.observation import Observation, as_dicts
from cloudidsd.incidents.party import Party
from cloudidsd.incidents.rows import columns, is_session
from cloudidsd.incidents.site import Site
from cloudidsd.jit import Array
from cloudidsd.protocols import exchanges as x
from cloudidsd.units import SECOND

_IS_OTHER_PORT = IS_WEB_PORT + LOGIN_SORT == 0
_IS_OTHER_PORT[0] = False  # a log that does not tell it


@dataclass(slots=True)
class _Guesser:
    first_clock: int
    confidence: float
    last_clock: int = 0
    guesses: Guesses = field(default_factory=Guesses)


class Guessers:
    name = "guessers"

    def __init__(self) -> None:
        self.evicted = 0
        self._known: OrderedDict[tuple[int, ...], _Guesser] = OrderedDict()
        self._logins = Logins()
        self._web_servers: Recent[None] = Recent(4096)

    def select_exchanges(self, exchanges: Array, kinds: Container[int]) -> list[Observation]:
        if x.REQUEST in kinds:
            self._note_web_servers(exchanges)
        if x.LOGIN not in kinds:
            return []
        return list(
            map(Attempt, as_dicts(viewed(exchanges, LAYOUT), np.flatnonzero(exchanges["kind"] == x.LOGIN)))
        )

    def _note_web_servers(self, exchanges: Array) -> None:
        """Those at ports that are not the web's own."""
        ports = exchanges["dst_port"]
        if not (is_web := _IS_OTHER_PORT.take(ports)).any():
            return
        is_web &= (exchanges["kind"] == x.REQUEST) & (exchanges["status"] > 0)
        ends = (exchanges[name][is_web].tolist() for name in ("dst_high", "dst_low", "dst_port"))
        for high, low, port in dict.fromkeys(zip(*ends, strict=True)):
            self._web_servers.keep(((high, low), port), None)

    def hear(self, seen: Observation, site: Site, has_incident: Callable[[Party], bool]) -> Attempt | None:
        assert isinstance(seen, Attempt)
        guesser = self._known.get(_key(seen))
        is_recent = guesser and seen.clock - guesser.last_clock <= Guessing.least_timeout
        return self._logins.hear(
            seen, site, has_incident, guesser.guesses.count if guesser and is_recent else 0
        )

    def overrules(self, seen: Observation) -> bool:
        if (seen.dst, seen.port) in self._web_servers:  # its requests tell more
            return True
        if not (read := self._logins.connections.of(seen)):
            return False
        if read.success_origin is not None:
            return True
        if not read.failures:
            return not read.key_refused_at or self._logins.has_logged_in(seen, read.service)
        # The sizes of a guesser's failures are still wanted, for the day that its login cannot be read.
        guesser = self._known.get(_key(seen))
        is_same_incident = is_at_database(seen) == (read.service in DATABASES)
        is_typical = not (guesser and guesser.guesses.are_outdone_by(seen))
        return not (is_same_incident and is_typical and self._logins.is_guessing(seen, read.service))

    def note(self, seen: Observation) -> None:
        if (read := self._logins.connections.of(seen)) and not read.failures:  # a stale key is no guess
            return
        if not repeats_alone(seen.row):  # one mistyped password amid a botnet makes no guesser
            return
        guesser = self._known.pop(_key(seen), None)
        if guesser is None or seen.clock - guesser.last_clock > Guessing.least_timeout:
            guesser = _Guesser(_start_clock(seen), seen.confidence)
        if not guesser.guesses.are_outdone_by(seen):
            guesser.guesses.add(seen)
        guesser.last_clock, self._known[_key(seen)] = seen.clock, guesser
        if len(self._known) > MAX_GUESSERS:
            self._known.popitem(last=False)
            self.evicted += 1

    def share_used(self) -> float:
        return len(self._known) / MAX_GUESSERS

    def select(self, features: Array) -> Array:
        sent, received, age, short, login_port, web_port = columns(
            features, "src_bytes", "dst_bytes", "age", "channel_short_4h", "login_port", "web_port"
        )
        is_heavy = (sent + received >= LARGER_BY_BYTES) | (age >= LONG_SESSION / SECOND)
        selected: Array = is_heavy & ((login_port > 0) | (web_port == 0) & (short > 1)) & is_session(features)
        return selected

    def revive(self, seen: Observation) -> Guessing | None:
        guesser = self._known.get(_key(seen))
        if not guesser or seen.clock - guesser.last_clock > Guessing.least_timeout:
            return None
        if _start_clock(seen) <= guesser.first_clock or not guesser.guesses.are_outdone_by(seen):
            return None
        del self._known[_key(seen)]
        activity = Guessing()
        activity.resume(guesser.guesses, guesser.confidence, seen)
        return activity


def _key(seen: Observation) -> tuple[int, ...]:
    return (*seen.src, *seen.dst, seen.port)


def _start_clock(seen: Observation) -> int:
    return int(seen.about("start") - seen.time + seen.clock)
