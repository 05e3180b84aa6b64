"""The least that can be called guessing."""

from cloudidsd.detect.guessing import GUESSES
from cloudidsd.incidents.minimum import NONE_RAISED, Raised
from cloudidsd.incidents.rows import columns, is_session
from cloudidsd.jit import Array

GUESSES_AT_ONCE = GUESSES.default // 2
"""As for a scan, half will do if they come at once."""
SUBNET_ADDRESSES, CROWD_ADDRESSES = 8, 20


def could_be_guessing(features: Array, raised: Raised) -> Array:
    closed, sent, login_port, web_port = columns(features, "closed", "src_bytes", "login_port", "web_port")
    is_login = is_session(features) & (closed > 0) & (sent > 0) & (login_port >= web_port)
    is_repeated = repeats_alone(features, raised) | is_in_subnet(features, raised)
    guessing: Array = is_login & (is_repeated | _is_in_crowd(features, raised))
    return guessing


def repeats_alone(features: Array, raised: Raised = NONE_RAISED) -> Array:
    lately, short, streak, logins, login_port = columns(
        features, "channel_short_2s", "channel_short_4h", "channel_streak", "source_logins_4h", "login_port"
    )
    least = GUESSES.of(raised)
    is_mechanical = (lately >= _scaled(GUESSES_AT_ONCE, raised)) | (logins >= least) | (streak >= least)
    repeats: Array = (short >= least) | ((login_port > 0) & is_mechanical)
    return repeats


def is_in_subnet(features: Array, raised: Raised = NONE_RAISED) -> Array:
    """Many addresses of the source's network have had short sessions at this service."""
    (addresses,) = columns(features, "subnet_newcomers_4h")
    in_subnet: Array = addresses >= _scaled(SUBNET_ADDRESSES, raised)
    return in_subnet


def _is_in_crowd(features: Array, raised: Raised) -> Array:
    """It is the source's first short session here, as many others from other networks have been."""
    own, others = columns(features, "channel_short_4h", "service_connections_4h")
    in_crowd: Array = (own == 1) & (others >= _scaled(CROWD_ADDRESSES, raised))
    return in_crowd


def _scaled(count: int, raised: Raised) -> float:
    """One key raises every way of counting guesses alike."""
    return count * GUESSES.of(raised) / GUESSES.default
