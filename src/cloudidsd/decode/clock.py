"""Packet time that the pipeline can rely on.

Captures step backwards (a clock is set, a second file starts) and leap by years. The *clock* follows their
time, but runs on through such steps, so that windows and timers never see one.
"""

from cloudidsd.capture.frames import NO_TIME
from cloudidsd.jit import Record, helper
from cloudidsd.units import HOUR, MILLISECOND, SECOND

CLOCK_FIELDS = [("clock", "i8"), ("latest_time", "i8")]

_REORDERING = SECOND
_LONGEST_GAP = 6 * HOUR  # everything has expired by then
_UNTIMED_SPACING = 10 * MILLISECOND  # too slow to pass for a flood
_ORIGIN = 24 * HOUR


@helper
def read_clock(state: Record, time: int) -> tuple[int, int]:
    """A frame's place on the clock, and its time."""
    if time == NO_TIME:
        time = state.latest_time + _UNTIMED_SPACING
    step = time - state.latest_time
    if state.clock == 0:
        state.clock, step = _ORIGIN, 0
    elif -_REORDERING <= step < 0:
        return state.clock + step, time
    state.clock += min(max(step, 0), _LONGEST_GAP)
    state.latest_time = time
    return state.clock, time
