"""What each target has been receiving: the view that shows floods."""

import numpy as np

from cloudidsd.connections import reports as r
from cloudidsd.features import rates, traits
from cloudidsd.features.windows import (
    HOURS,
    LANES,
    MINUTES,
    PERIODS,
    SECONDS,
    add,
    move_holding,
    take_back,
    window_fields,
)
from cloudidsd.jit import Record, helper
from cloudidsd.tables import mix

MAX_TARGETS = 4096

# The first five are in the order of the outcomes.
COUNTERS = (
    "answered", "unanswered", "refused", "half_open", "stray", "connections", "failed", "sources", "bare",
    "packets", "bytes", "failed_packets", "closed", "empty", "abandoned", "relapsed", "same_port",
)  # fmt: skip
CONNECTIONS, FAILED, SOURCES, BARE, PACKETS, BYTES, FAILED_PACKETS = range(5, 12)
CLOSED, EMPTY, ABANDONED, RELAPSED, SAME_PORT = range(12, len(COUNTERS))

TARGET = np.dtype(
    [
        *window_fields(len(COUNTERS), "i8"),
        ("holding", "i4", (r.HOLDINGS,)),
        ("failed_port", "i4"),  # of its latest failed connection
        ("waiting", "i2", (LANES,)),
        *rates.RATE_FIELDS,
    ],
    align=True,
)


@helper
def target_key(seed: int, report: Record) -> int:
    return mix(seed + traits.traffic_class(report), report.dst_high, report.dst_low)


@helper
def count_target(target: Record, report: Record) -> None:
    failed = report.outcome != r.ANSWERED
    if report.occasion & r.FIRST:
        add(target, CONNECTIONS, 1)
        add(target, report.outcome, 1)
        add(target, FAILED, 1 if failed else 0)
        add(target, BARE, 1 if traits.is_bare(report) else 0)
        if failed:
            is_same = target.totals[MINUTES, FAILED] > 1 and target.failed_port == report.dst_port
            add(target, SAME_PORT, 1 if is_same else 0)
            target.failed_port = report.dst_port
    elif not failed and report.outcome_before not in (r.ANSWERED, r.RELATED):
        take_back(target, report.outcome_before, report.start + r.OPENING_TIME)
        take_back(target, FAILED, report.start + r.OPENING_TIME)
        if not traits.is_icmp(report):
            take_back(target, SOURCES, report.start + r.OPENING_TIME)
        add(target, r.ANSWERED, 1)
    # How a session's data is cut into packets depends on offloads, so its packets count for nothing.
    if not traits.is_session(report):
        add(target, PACKETS, report.fresh_packets)
        add(target, BYTES, report.fresh_bytes)
        add(target, FAILED_PACKETS, report.fresh_packets if failed else 0)
    if report.occasion & r.CLOSING:
        add(target, CLOSED, 1)
        add(target, EMPTY, 1 if traits.is_empty(report) else 0)
        add(target, ABANDONED, 1 if traits.is_abandoned(report) else 0)
    move_holding(target, report)


@helper
def count_rates(target: Record, report: Record, is_new: bool) -> None:
    rates.advance_rates(target, report.clock, is_new)
    failed = report.outcome != r.ANSWERED
    if report.occasion & r.FIRST:
        rates.count(target, rates.CONNECTIONS, 1)
        rates.count(target, rates.FAILED, 1 if failed else 0)
        if report.outcome == r.HALF_OPEN and report.src_packets == 1:
            rates.count(target, rates.UNRETRIED, 1)
    elif report.outcome_before not in (r.ANSWERED, r.RELATED):
        if not failed:
            rates.take_back_rate(target, rates.FAILED, report.start)
        if report.outcome_before == r.HALF_OPEN and report.src_packets - 1 == report.fresh_packets > 0:
            rates.take_back_rate(target, rates.UNRETRIED, report.start)
    if not traits.is_session(report):
        rates.count(target, rates.PACKETS, report.fresh_packets)


@helper
def _span(target: Record, window: int, now: int) -> int:
    """How far back the window's connections reach."""
    return int(now - target.begins[window] + (PERIODS[window] if target.older[window, CONNECTIONS] else 0))


@helper
def surge(target: Record, now: int) -> float:
    """In an outage, about as many connections fail as used to be answered. In a flood, far more do."""
    span, recent = _span(target, HOURS, now), 2 * PERIODS[SECONDS]
    usual = target.totals[HOURS, r.ANSWERED] * (recent / max(span, recent))
    return float(target.totals[SECONDS, FAILED] / (1 + usual))


@helper
def growth(target: Record, now: int) -> float:
    """An outage spoils the connections that would have come anyway. A flood comes on top of them."""
    young = rates.total(target, rates.CONNECTIONS, now, 0, rates.YOUNG)
    span, lately = _span(target, MINUTES, now), rates.YOUNG * r.TICK_LENGTH
    earlier = max(target.totals[MINUTES, CONNECTIONS] - young, 0)
    return float(young / (1 + earlier * lately / max(span + r.TICK_LENGTH - lately, PERIODS[SECONDS])))
