"""The least that can be called a flood of TCP sessions."""

import numpy as np

from cloudidsd.connections.reports import IDLE_TIME
from cloudidsd.features.catalog import COLUMN
from cloudidsd.incidents.rows import FLOOD_SIZE, columns
from cloudidsd.jit import Array
from cloudidsd.units import SECOND

MANY_HELD, _IDLE, _HELD_BY_A_BOT = 30, 200, 8
TURNED_AWAY = 5
EMPTY_SESSIONS, _HABIT = 750, 10
_MOSTLY, _RELAPSES = 0.5, 0.33
_UNUSED_SECONDS = 20
_LEAST_REQUEST = 32  # bytes


def is_holding_idle(features: Array) -> Array:
    """Many sessions are open that get no service."""
    holds = np.zeros(len(features), bool)
    age, sent, sessions = columns(features, "age", "src_bytes", "channel_sessions_2m")
    for habit, least in (("silent", _IDLE), ("waiting", _IDLE), ("stalling", MANY_HELD)):
        this, by_one, by_all = columns(
            features, *(f"{owner}_{habit}" for owner in ("held", "channel", "target"))
        )
        if habit == "waiting":  # a whole request that waits is the server's fault
            this = this * (sent < _LEAST_REQUEST)
        if habit != "stalling":
            this = this * _is_old(features)
        # The browsers of a busy site each leave a few connections unused for a while, also behind a balancer.
        is_bot = (by_one >= _HELD_BY_A_BOT) & (by_one >= _MOSTLY * sessions)
        is_no_browser = (habit == "stalling") | (age >= _UNUSED_SECONDS)
        is_shared = is_bot & (by_all >= least) | is_no_browser & (by_all >= 2 * least)
        holds |= (this > 0) & ((by_one >= least) | is_shared)
    return holds


def is_filling(features: Array) -> Array:
    """The source holds many sessions, and the server has no room for more."""
    turned_away, how_often, held, parked, parked_by_all = columns(
        features, "turned_away", "channel_turned_away_2m", "channel_open", "channel_parked", "target_parked"
    )
    waits, waiting, login_port = columns(features, "held_waiting", "channel_waiting", "login_port")
    refuses = (turned_away > 0) & (how_often >= TURNED_AWAY)
    # A web request may wait for many reasons. A greeting is answered at once.
    ignores = (waits * login_port > 0) & (waiting >= TURNED_AWAY) & _is_old(features)
    squats = (parked >= MANY_HELD) | (parked >= _HELD_BY_A_BOT) & (parked_by_all >= 2 * MANY_HELD)
    fills: Array = refuses & (held >= MANY_HELD) | (refuses | ignores) & squats
    return fills


def is_churning(features: Array) -> Array:
    """Sources do little but waste sessions. On a busy site, ordinary visitors waste a share of theirs too."""
    churns = np.zeros(len(features), bool)
    own_share, own_sessions = columns(features, "channel_wasted_share_2m", "channel_sessions_2m")
    relapsed = features[:, COLUMN["target_relapsed_share_2s"]]
    # Honest programs open and close connections in bursts, but none keeps asking only to hang up.
    for habit, least in (("empty", EMPTY_SESSIONS), ("abandoned", FLOOD_SIZE)):
        this, lately, in_all, share = columns(
            features, habit, *(f"target_{habit}_{what}" for what in ("2s", "2m", "share_2s"))
        )
        is_wilful = (own_share >= _MOSTLY) & ((own_sessions >= _HABIT) | (share >= _MOSTLY))
        if habit == "abandoned":  # bots are told by their number before any has a habit
            is_wilful |= (own_share >= _MOSTLY) & (relapsed >= _RELAPSES)
        churns |= (this > 0) & (lately >= FLOOD_SIZE) & (in_all >= least) & is_wilful
    return churns & ~_is_old(features)


def _is_old(features: Array) -> Array:
    is_old: Array = features[:, COLUMN["age"]] >= IDLE_TIME / SECOND
    return is_old
