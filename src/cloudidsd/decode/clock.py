"""Packet time that the pipeline can rely on.

Captures step backwards (a clock is set, a second file starts), leap by years, and mix interfaces whose clocks
disagree. The *clock* follows their time, but runs on through such steps, so that windows and timers never see
one. Each step back starts a new *time line*, known by its offset from the clock. The latest few are kept, so
that a return to one of them is not taken for a gap.
"""

from cloudidsd.jit import Record, helper
from cloudidsd.units import FOREVER, HOUR, MILLISECOND, SECOND

MAX_TIME_LINES = 8
MAX_REORDERING = SECOND
LONGEST_GAP = 6 * HOUR  # everything has expired by then
UNTIMED_SPACING = 10 * MILLISECOND  # too slow to pass for a flood
END_OF_TIME = (1 << 32) * SECOND  # early in 2106, where pcap's seconds end

CLOCK_FIELDS = [("clock", "i8"), ("latest_time", "i8"), ("lines", "i8"), ("offsets", "i8", (MAX_TIME_LINES,))]

_ORIGIN = 24 * HOUR
_CLOCK_LIMIT, _SHARE_OF_THE_REST = FOREVER // 2, 1 << 16


@helper
def read_clock(state: Record, time: int) -> tuple[int, int]:
    """A frame's place on the clock, and its time. One without a credible time follows the frame before."""
    if not 0 <= time < END_OF_TIME:
        time = state.latest_time + UNTIMED_SPACING
    state.latest_time = time
    if not state.lines or abs(time + state.offsets[0] - state.clock) > MAX_REORDERING:
        _choose_line(state, time)
    clock: int = time + state.offsets[0]
    state.clock = max(state.clock, clock)
    return clock, time


@helper
def _choose_line(state: Record, time: int) -> None:
    """Put first the line on which this time comes soonest without going back, or else a new one."""
    state.clock = max(state.clock, _ORIGIN)
    chosen, step = state.lines, FOREVER
    for line in range(state.lines):
        ahead = time + state.offsets[line] - state.clock
        if ahead >= -MAX_REORDERING and (chosen == state.lines or ahead < step):
            chosen, step = line, ahead
    if chosen == state.lines:
        state.lines = min(state.lines + 1, MAX_TIME_LINES)
        chosen, step = state.lines - 1, 0
    for line in range(chosen, 0, -1):
        state.offsets[line] = state.offsets[line - 1]
    # Once they add up to decades, gaps shrink further, so that no run of them can overflow the clock.
    longest = min(LONGEST_GAP, max((_CLOCK_LIMIT - state.clock) // _SHARE_OF_THE_REST, MILLISECOND))
    state.offsets[0] = state.clock + min(step, longest) - time
