"""The least that can be called a scan, a flood or guessing.

The first probe of a scan looks like any failed connection. Below these floors a verdict opens no incident,
and training takes no snapshot as an example of an attack.
"""

import numpy as np

from cloudidsd.features.catalog import COLUMN
from cloudidsd.features.services import SERVICES
from cloudidsd.features.traits import TCP_CLASS
from cloudidsd.features.windows import HORIZONS
from cloudidsd.jit import Array

SCAN_MISSES, SCATTERED_MISSES = 12, 60
_SEVERAL, _HOSTS_FOR_EACH_PORT, _MISSES_OF_ANY_SHAPE = 3, 8, 1000
GUESSES, GUESSES_AT_ONCE, SPRAYED_LOGINS = 6, 4, 20
_MOST_TRIES = 4
_TURNS_OF_A_LOGIN = 3
FLOOD_SIZE, SLOW_FLOOD_SIZE = 100, 400
_STILL_FAILING = _CROWD = 10
TURNED_AWAY = 5
_DNS = SERVICES.index("domain_u")
_LEAST_REQUEST, _LARGEST_QUERY = 32, 256
WASTED_SESSIONS = 750
HOARDED, _IDLE, _IDLE_SECONDS = 30, 200, 2


def _columns(features: Array, *names: str) -> list[Array]:
    return [features[..., COLUMN[name]] for name in names]


_LEAST_OF_EACH = {
    "source_misses_4h": SCAN_MISSES, "channel_short_4h": GUESSES_AT_ONCE, "source_logins_4h": SPRAYED_LOGINS,
    "target_packets_2s": FLOOD_SIZE, "target_failed_2m": SLOW_FLOOD_SIZE,
    "channel_turned_away_2m": TURNED_AWAY, "held_silent": 1, "held_waiting": 1, "held_stalling": 1,
    "empty": 1, "abandoned": 1,
}  # fmt: skip
_EVENTFUL_COLUMNS = [COLUMN[name] for name in _LEAST_OF_EACH]
_EVENTFUL_FROM = np.array(list(_LEAST_OF_EACH.values()), np.float32)


def is_eventful(features: Array) -> Array:
    """A quick test that every row which reaches a floor passes. The rest need not be scored."""
    return np.asarray((features[:, _EVENTFUL_COLUMNS] >= _EVENTFUL_FROM).any(axis=1))


def is_session(features: Array) -> Array:
    protocol, failed, fragments = _columns(features, "protocol_type", "failed", "fragments")
    session: Array = (protocol == TCP_CLASS) & (failed + fragments == 0)
    return session


def is_malformed(features: Array) -> Array:
    """Wrong by definition, whatever a bundle says."""
    land, wrong_fragments = _columns(features, "land", "wrong_fragment")
    malformed: Array = land + wrong_fragments > 0
    return malformed


def dominates_target(features: Array) -> Array:
    """Whether the source sends most of what its target is getting."""
    sent, received = _columns(features, "source_packets_2s", "target_packets_2s")
    dominates: Array = 2 * sent > received
    return dominates


def explores(features: Array) -> Array:
    """Whether this is a try at something new, or a scanner's second try, and not part of a hammering."""
    is_fresh, packets, misses = _columns(features, "fresh_miss", "source_packets_2s", "source_misses_2s")
    exploring: Array = (is_fresh > 0) | (packets < _MOST_TRIES * misses)
    return exploring


def _is_unheard_query(features: Array) -> Array:
    """On a mirror of one direction, a DNS query lacks an answer whether or not it got one."""
    one_way, service, refusals, size = _columns(
        features, "link_one_way", "service", "target_refused_2m", "try_bytes"
    )
    unheard: Array = (one_way > refusals) & (service == _DNS) & (size > 0) & (size <= _LARGEST_QUERY)
    return unheard


def could_be_scan(features: Array) -> Array:
    failed, stray, multicast, misses = _columns(features, "failed", "stray", "multicast", "source_misses_4h")
    per_host, per_port, per_subnet = (
        np.max(_columns(features, *(f"source_misses_per_{unit}_{span}" for span in HORIZONS)), axis=0)
        for unit in ("host", "port", "subnet")
    )
    # A scan is systematic: many ports of a host, or one port of many hosts. Any client has a few dead peers
    # here and there, so scattered misses have to be more.
    is_sweep = (per_port >= _HOSTS_FOR_EACH_PORT) & ((per_subnet >= _SEVERAL) | (misses >= SCATTERED_MISSES))
    is_systematic = (per_host >= _SEVERAL) | is_sweep | (misses >= _MISSES_OF_ANY_SHAPE)
    is_try = (failed > 0) & (stray + multicast == 0) & explores(features)
    is_try &= ~_is_unheard_query(features) | (per_subnet >= _SEVERAL)
    scan: Array = is_try & (misses >= SCAN_MISSES) & is_systematic
    return scan


def is_no_spray(features: Array) -> Array:
    """Whether a try at a new port is not part of a flood on random ports.

    Such a flood soon hits some ports twice by chance. A scan repeats none, or its source hammers just one.
    """
    size, so_far, lately = _columns(features, "try_bytes", "source_retries_2m", "source_retries_2s")
    no_spray: Array = could_be_scan(features) & (size == 0) & ((so_far <= 1) | (lately >= _MOST_TRIES))
    return no_spray


def could_be_guessing(features: Array) -> Array:
    closed, sent, short, login_port, logins, web_port, turns = _columns(
        features,
        "closed",
        "src_bytes",
        "channel_short_4h",
        "login_port",
        "source_logins_4h",
        "web_port",
        "turns",
    )
    # On a port of unknown use, a plain request and its reply are no sign of a login.
    is_login = (login_port > 0) | ((web_port == 0) & (turns >= _TURNS_OF_A_LOGIN))
    is_mechanical = (features[:, COLUMN["channel_short_2s"]] >= GUESSES_AT_ONCE) | (logins >= SPRAYED_LOGINS)
    is_repeated = (short >= GUESSES) | ((login_port > 0) & is_mechanical)
    guessing: Array = is_session(features) & (closed > 0) & (sent > 0) & is_login & is_repeated
    return guessing


def could_be_flood(features: Array) -> Array:
    flood: Array = _pours(features) | _hoards(features) | _churns(features)
    return flood


def _pours(features: Array) -> Array:
    failed, packets, lately, in_all = _columns(
        features, "failed", "target_packets_2s", "target_failed_2s", "target_failed_2m"
    )
    sent, sources = _columns(features, "source_packets_2s", "target_sources_2s")
    # A bystander's one packet says nothing about what a few others are sending.
    takes_part = (sources >= _CROWD) | (sent * _CROWD >= packets)
    drips = (failed > 0) & (lately >= _STILL_FAILING) & (in_all >= SLOW_FLOOD_SIZE)
    pours: Array = ~is_session(features) & ~_is_unheard_query(features) & ((packets >= FLOOD_SIZE) | drips)
    pours &= takes_part
    return pours


def _hoards(features: Array) -> Array:
    """Many sessions are open that get no service, or so many that the server turns new ones away."""
    turned_away, how_often, held = _columns(features, "turned_away", "channel_turned_away_2m", "channel_open")
    hoards: Array = (turned_away > 0) & (how_often >= TURNED_AWAY) & (held >= HOARDED)
    for habit, least in (("silent", _IDLE), ("waiting", _IDLE), ("stalling", HOARDED)):
        this, by_one, by_all = _columns(
            features, *(f"{owner}_{habit}" for owner in ("held", "channel", "target"))
        )
        if habit == "waiting":  # a whole request that waits is the server's fault
            this = this * (features[:, COLUMN["src_bytes"]] < _LEAST_REQUEST)
        if habit != "stalling":  # any client of a loaded machine is idle for a moment
            this = this * (features[:, COLUMN["age"]] >= _IDLE_SECONDS)
        hoards |= (this > 0) & ((by_one >= least) | (by_all >= 2 * least))
    return hoards


def _churns(features: Array) -> Array:
    churns = np.zeros(len(features), bool)
    for habit in ("empty", "abandoned"):
        this, lately, in_all = _columns(features, habit, f"target_{habit}_2s", f"target_{habit}_2m")
        churns |= (this > 0) & (lately >= FLOOD_SIZE) & (in_all >= WASTED_SESSIONS)
    return churns


FLOORS = {"probe": could_be_scan, "r2l": could_be_guessing, "dos": could_be_flood}
