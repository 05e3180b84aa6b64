"""Every recent guesser, so that one who gets in is named however many others have come since."""

from collections import OrderedDict
from dataclasses import dataclass, field

from cloudidsd.detect.guessing.activity import Guessing
from cloudidsd.detect.guessing.entry import LARGER_BY_BYTES, LONG_SESSION, Guesses
from cloudidsd.detect.guessing.thresholds import repeats_alone
from cloudidsd.incidents.observation import Observation
from cloudidsd.incidents.rows import columns, is_session
from cloudidsd.jit import Array
from cloudidsd.units import SECOND

MAX_GUESSERS = 32_768


@dataclass(slots=True)
class _Guesser:
    first_clock: int
    confidence: float
    last_clock: int = 0
    guesses: Guesses = field(default_factory=Guesses)


class Guessers:
    def __init__(self) -> None:
        self._known: OrderedDict[tuple[int, ...], _Guesser] = OrderedDict()

    def note(self, seen: Observation) -> None:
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
