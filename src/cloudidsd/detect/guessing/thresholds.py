"""The least that can be called guessing."""

from cloudidsd.features.spread import FROM_ONE_SUBNET
from cloudidsd.incidents.rows import columns, is_session
from cloudidsd.jit import Array

GUESSES, GUESSES_AT_ONCE, SPRAYED_LOGINS = 6, 4, 20
SUBNET_ADDRESSES, CROWD_ADDRESSES = 8, 20
_TURNS_OF_A_LOGIN = 3


def could_be_guessing(features: Array) -> Array:
    closed, sent, turns = columns(features, "closed", "src_bytes", "turns")
    login_port, web_port = columns(features, "login_port", "web_port")
    # On a port of unknown use, a plain request and its reply are no sign of a login.
    is_login = (login_port > 0) | ((web_port == 0) & (turns >= _TURNS_OF_A_LOGIN))
    is_repeated = repeats_alone(features) | is_in_subnet(features) | is_in_crowd(features)
    guessing: Array = is_session(features) & (closed > 0) & (sent > 0) & is_login & is_repeated
    return guessing


def repeats_alone(features: Array) -> Array:
    lately, short, streak, logins, login_port = columns(
        features, "channel_short_2s", "channel_short_4h", "channel_streak", "source_logins_4h", "login_port"
    )
    is_mechanical = (lately >= GUESSES_AT_ONCE) | (logins >= SPRAYED_LOGINS) | (streak >= GUESSES)
    repeats: Array = (short >= GUESSES) | ((login_port > 0) & is_mechanical)
    return repeats


def is_in_subnet(features: Array) -> Array:
    """Many addresses of the source's network have had short sessions at this service."""
    (addresses,) = columns(features, "subnet_newcomers_4h")
    in_subnet: Array = addresses >= SUBNET_ADDRESSES
    return in_subnet


def is_in_crowd(features: Array) -> Array:
    """It is the source's first short session here, as many others from other networks have been."""
    own, neighbours, others = columns(
        features, "channel_short_4h", "subnet_newcomers_4h", "service_connections_4h"
    )
    in_crowd: Array = (own == 1) & (neighbours <= FROM_ONE_SUBNET) & (others >= CROWD_ADDRESSES)
    return in_crowd
