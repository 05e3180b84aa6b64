import numpy as np
import pytest

from cloudidsd.capture.frames import NO_TIME
from cloudidsd.decode.addresses import EVERYWHERE
from cloudidsd.decode.clock import END_OF_TIME, LONGEST_GAP, MAX_REORDERING, UNTIMED_SPACING
from cloudidsd.decode.decoder import Decoder
from cloudidsd.units import FOREVER, HOUR, SECOND
from tests.traffic import CLIENT, SERVER, START, Traffic, ip, udp

DAY = 24 * HOUR


def clocks(times):
    frames = Traffic().flood(ip(CLIENT, SERVER, udp(1, 2)), len(times)).whole()
    frames.index["time"] = times
    return np.concatenate([packets["clock"].copy() for packets in Decoder(EVERYWHERE).decode(frames)])


def steps(*seconds):
    return (np.diff(clocks(START + np.round(np.array(seconds) * SECOND).astype(int))) / SECOND).tolist()


def test_the_clock_follows_time_and_a_little_disorder():
    assert steps(0, 0.5, 0.25, 100, 99.5, 3700) == [0.5, -0.25, 99.75, -0.5, 3600.5]


def test_it_runs_on_through_a_step_back():
    assert steps(0, 1, -3600, -3599, -3590) == [1, 0, 1, 9]


def test_a_long_gap_is_shortened():
    assert steps(0, 10**8, 10**8 + 2) == [LONGEST_GAP / SECOND, 2]


def test_a_straggler_leaves_no_gap_behind_it():
    assert steps(100, 101, 40, 102, 103) == [1, 0, 1, 1]


@pytest.mark.parametrize("skews", [(0, -5), (0, -3600), (0, -1_700_000_000), (0, -7, -3600, -86_400)])
def test_interfaces_whose_clocks_disagree_do_not_stretch_time(skews):
    times = [second + skew for second in np.arange(0, 10, 0.125) for skew in skews]
    assert sum(steps(*times)) == pytest.approx(9.875)


@pytest.mark.parametrize("time", [NO_TIME, -5, END_OF_TIME, 2**63 - 1])
def test_a_frame_without_a_credible_time_follows_the_one_before(time):
    assert np.diff(clocks([START, time, time])).tolist() == [UNTIMED_SPACING] * 2


def test_no_run_of_leaps_overflows_the_clock_or_turns_it_back():
    sawtooth = np.arange(1_500_000) % 150_000 * (LONGEST_GAP + SECOND)
    for times in (sawtooth, np.random.default_rng(0).integers(END_OF_TIME, size=1_000_000)):
        clock = clocks(times)
        assert 0 < clock.min() <= clock.max() < FOREVER - DAY
        assert (np.maximum.accumulate(clock) - clock).max() <= MAX_REORDERING
