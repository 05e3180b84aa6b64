"""How fast incidents may open, so that forged attacks cannot bury the operator or a real one."""

from cloudidsd.units import NEVER, SECOND

BURST = 100
_INTERVAL = 2 * SECOND
_STANDS_OUT = 4
_MEMORY = 0.01


class _Allowance:
    def __init__(self) -> None:
        self._spent_until = NEVER

    def take(self, clock: int) -> bool:
        spent_until = max(self._spent_until, clock - BURST * _INTERVAL) + _INTERVAL
        if spent_until > clock:
            return False
        self._spent_until = spent_until
        return True


class Admission:
    """For one category. Beyond the ordinary allowance there is a second, for attacks that stand out."""

    def __init__(self) -> None:
        self._ordinary, self._reserve = _Allowance(), _Allowance()
        self._usual_strength = 0.0

    def admits(self, clock: int, strength: int, *, is_grave: bool) -> bool:
        stands_out = strength >= _STANDS_OUT * self._usual_strength
        self._usual_strength += (strength - self._usual_strength) * (_MEMORY if self._usual_strength else 1)
        return self._ordinary.take(clock) or ((is_grave or stands_out) and self._reserve.take(clock))
