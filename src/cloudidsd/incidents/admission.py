"""How fast incidents may open, so that forged attacks cannot bury the operator or a real one."""

from collections.abc import Callable

from cloudidsd.incidents.observation import Observation
from cloudidsd.incidents.repeats import Repeats
from cloudidsd.units import NEVER, SECOND

BURST = 100
_INTERVAL = 2 * SECOND
_STANDS_OUT = 4
_MEMORY = 0.01
_OVERFLOW = (
    "Attacks began too fast to be listed one by one: {count} in {span}, such as {attacker} against {target}. "
    "The sources may be forged. An attack that stands out still gets its own incident."
)


class Allowance:
    def __init__(self) -> None:
        self._spent_until = NEVER

    def has_room(self, clock: int) -> bool:
        return self._spent_until + _INTERVAL <= clock

    def spend(self, clock: int) -> None:
        self._spent_until = max(self._spent_until, clock - BURST * _INTERVAL) + _INTERVAL


class Admission:
    """For one detection. Beyond the ordinary allowance there is a second, for attacks that stand out."""

    def __init__(self) -> None:
        self._ordinary, self._reserve = Allowance(), Allowance()
        self._usual_size = 0.0

    def allowance_for(self, clock: int, size: float, is_grave: Callable[[], bool]) -> Allowance | None:
        stands_out = size >= _STANDS_OUT * max(self._usual_size, 1)
        self._usual_size += (size - self._usual_size) * (_MEMORY if self._usual_size else 1)
        if self._ordinary.has_room(clock):
            return self._ordinary
        return self._reserve if self._reserve.has_room(clock) and (stands_out or is_grave()) else None


class Overflow(Repeats):
    """All the attacks that got no allowance."""

    def __init__(self, kind: str) -> None:
        super().__init__(kind, 1, "more sighting", _OVERFLOW)

    def _share_of_blame(self, seen: Observation) -> float:
        """The first is its example. The busiest is likely to get an incident of its own."""
        return self.observations == 1
