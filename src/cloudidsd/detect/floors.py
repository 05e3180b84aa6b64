"""The least that can be called a scan, a flood or guessing.

The first probe of a scan looks like any failed connection. Below these floors a verdict opens no incident,
and training takes no snapshot as an example of an attack.
"""

import numpy as np

from cloudidsd.connections.records import IDLE_TIME
from cloudidsd.features.catalog import COLUMN
from cloudidsd.features.services import SERVICES
from cloudidsd.features.traits import TCP_CLASS
from cloudidsd.features.windows import HORIZONS
from cloudidsd.jit import Array
from cloudidsd.units import SECOND

BURST_MISSES, SCAN_MISSES, SCATTERED_MISSES = 10, 12, 60
_SEVERAL, _HOSTS_FOR_EACH_PORT, _MISSES_OF_ANY_SHAPE = 3, 8, 1000
_NEIGHBOURS, _IN_VAIN = 6, 0.6
GUESSES, GUESSES_AT_ONCE, SPRAYED_LOGINS = 6, 4, 20
_MOST_TRIES, _MOST_SYNS = 4, 7
_TURNS_OF_A_LOGIN = 3
FLOOD_SIZE, SLOW_FLOOD_SIZE, _OUTAGE = 100, 400, 400
_STILL_FAILING = _CROWD = 10
TURNED_AWAY = 5
_DNS = SERVICES.index("domain_u")
_LEAST_REQUEST, _LARGEST_QUERY, _AMPLIFIED = 32, 256, 512
EMPTY_SESSIONS, _MOSTLY = 750, 0.5
HOARDED, _IDLE, _SHARE_OF_A_HOARD, _UNUSED_SECONDS = 30, 200, 8, 20


def _columns(features: Array, *names: str) -> list[Array]:
    return [features[..., COLUMN[name]] for name in names]


_LEAST_OF_EACH = {
    "source_misses_4h": BURST_MISSES, "channel_short_4h": GUESSES_AT_ONCE, "source_logins_4h": SPRAYED_LOGINS,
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
    one_way, service, size = _columns(features, "link_one_way", "service", "try_bytes")
    unheard: Array = (one_way > 0) & (service == _DNS) & (size > 0) & (size <= _LARGEST_QUERY)
    return unheard


def _is_unasked_answer(features: Array) -> Array:
    """On such a mirror an answer shows no query either. Reflected ones are larger than usual."""
    one_way, is_dns, size = _columns(features, "link_one_way", "dns_reply", "target_packet_size_2s")
    unasked: Array = (one_way * is_dns > 0) & (size < _AMPLIFIED)
    return unasked


def could_be_scan(features: Array) -> Array:
    failed, stray, multicast, misses = _columns(features, "failed", "stray", "multicast", "source_misses_4h")
    per_host, per_port, per_subnet = (
        np.max(_columns(features, *(f"source_misses_per_{unit}_{span}" for span in HORIZONS)), axis=0)
        for unit in ("host", "port", "subnet")
    )
    # A scan is systematic: many ports of a host, or one port of many hosts. Any client has a few dead peers
    # here and there, so scattered misses have to be more.
    # That does not excuse SYNs that no real client sends.
    bare, midstream, *shares = _columns(
        features, "bare", "midstream", "source_miss_share_2m", "source_miss_share_4h"
    )
    is_many = (misses >= SCATTERED_MISSES) & (np.maximum(*shares) >= _IN_VAIN) | (bare > midstream)
    is_sweep = (per_port >= _HOSTS_FOR_EACH_PORT) & ((per_subnet >= _NEIGHBOURS) | is_many)
    is_systematic = (per_host >= _SEVERAL) | is_sweep | (misses >= _MISSES_OF_ANY_SHAPE)
    is_try = (failed > 0) & (stray + multicast == 0) & explores(features)
    is_try &= ~_is_unheard_query(features) | (per_subnet >= _SEVERAL)
    scan: Array = is_try & ((misses >= SCAN_MISSES) & is_systematic | is_burst(features))
    return scan


def is_burst(features: Array) -> Array:
    """A scanner that hears nothing sends a first volley, and then waits for a second or more."""
    burst: Array = features[..., COLUMN["source_misses_per_host_2s"]] >= BURST_MISSES
    return burst


def is_no_spray(features: Array) -> Array:
    """Whether a try at a new port is not part of a flood on random ports.

    Such a flood soon hits some ports twice by chance, or comes from a crowd of equals. A scan repeats none,
    or its source hammers just one.
    """
    size, so_far, lately = _columns(features, "try_bytes", "source_retries_2m", "source_retries_2s")
    no_spray: Array = could_be_scan(features) & (size == 0) & ((so_far <= 1) | (lately >= _MOST_TRIES))
    no_spray &= features[..., COLUMN["in_crowd"]] == 0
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
    flood: Array = _pours(features) | _hoards(features) | _fills(features) | _churns(features)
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
    pours &= takes_part & ~_is_unasked_answer(features) & ~(is_plain_syn(features) & (lately < _OUTAGE))
    return pours


def is_plain_syn(features: Array) -> Array:
    """A refused or ignored SYN like any client's, of which a service that is down gets many."""
    protocol, failed, tries = _columns(features, "protocol_type", "failed", "tries")
    signs = np.sum(
        _columns(features, "bare", "half_open", "stray", "midstream", "fragments", "odd_flags"), axis=0
    )
    plain: Array = (protocol == TCP_CLASS) & (failed > 0) & (tries <= _MOST_SYNS) & (signs == 0)
    return plain


def _hoards(features: Array) -> Array:
    """Many sessions are open that get no service."""
    hoards = np.zeros(len(features), bool)
    for habit, least in (("silent", _IDLE), ("waiting", _IDLE), ("stalling", HOARDED)):
        this, by_one, by_all = _columns(
            features, *(f"{owner}_{habit}" for owner in ("held", "channel", "target"))
        )
        if habit == "waiting":  # a whole request that waits is the server's fault
            this = this * (features[:, COLUMN["src_bytes"]] < _LEAST_REQUEST)
        if habit != "stalling":
            this = this * _is_old(features)
        # The browsers of a busy site each leave a few connections unused for a while, also behind a balancer.
        is_bot = (by_one >= _SHARE_OF_A_HOARD) & (
            by_one >= _MOSTLY * features[:, COLUMN["channel_sessions_2m"]]
        )
        is_no_browser = (habit == "stalling") | (features[:, COLUMN["age"]] >= _UNUSED_SECONDS)
        is_shared = is_bot & (by_all >= least) | is_no_browser & (by_all >= 2 * least)
        hoards |= (this > 0) & ((by_one >= least) | is_shared)
    return hoards


def _fills(features: Array) -> Array:
    """The source holds many sessions, and the server has no room for more."""
    turned_away, how_often, held, parked, parked_by_all = _columns(
        features, "turned_away", "channel_turned_away_2m", "channel_open", "channel_parked", "target_parked"
    )
    waits, waiting, login_port = _columns(features, "held_waiting", "channel_waiting", "login_port")
    refuses = (turned_away > 0) & (how_often >= TURNED_AWAY)
    # A web request may wait for many reasons. A greeting is answered at once.
    ignores = (waits * login_port > 0) & (waiting >= TURNED_AWAY) & _is_old(features)
    squats = (parked >= HOARDED) | (parked >= _SHARE_OF_A_HOARD) & (parked_by_all >= 2 * HOARDED)
    fills: Array = refuses & (held >= HOARDED) | (refuses | ignores) & squats
    return fills


def _is_old(features: Array) -> Array:
    is_old: Array = features[:, COLUMN["age"]] >= IDLE_TIME / SECOND
    return is_old


def _churns(features: Array) -> Array:
    """Sources do little but waste sessions. On a busy site, ordinary visitors waste a share of theirs too."""
    churns = np.zeros(len(features), bool)
    own_share, own_sessions = _columns(features, "channel_wasted_share_2m", "channel_sessions_2m")
    # Honest programs open and close connections in bursts, but none keeps asking only to hang up.
    for habit, least in (("empty", EMPTY_SESSIONS), ("abandoned", FLOOD_SIZE)):
        this, lately, in_all, share = _columns(
            features, habit, *(f"target_{habit}_{what}" for what in ("2s", "2m", "share_2s"))
        )
        is_wilful = (own_share >= _MOSTLY) & ((own_sessions >= _CROWD) | (share >= _MOSTLY))
        churns |= (this > 0) & (lately >= FLOOD_SIZE) & (in_all >= least) & is_wilful
    return churns & ~_is_old(features)


FLOORS = {"probe": could_be_scan, "r2l": could_be_guessing, "dos": could_be_flood}
