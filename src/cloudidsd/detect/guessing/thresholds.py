"""The least that can be called guessing."""

from cloudidsd.incidents.rows import columns, is_session
from cloudidsd.jit import Array

GUESSES, GUESSES_AT_ONCE, SPRAYED_LOGINS = 6, 4, 20
_TURNS_OF_A_LOGIN = 3


def could_be_guessing(features: Array) -> Array:
    closed, sent, turns = columns(features, "closed", "src_bytes", "turns")
    login_port, web_port = columns(features, "login_port", "web_port")
    lately, short, logins = columns(features, "channel_short_2s", "channel_short_4h", "source_logins_4h")
    # On a port of unknown use, a plain request and its reply are no sign of a login.
    is_login = (login_port > 0) | ((web_port == 0) & (turns >= _TURNS_OF_A_LOGIN))
    is_mechanical = (lately >= GUESSES_AT_ONCE) | (logins >= SPRAYED_LOGINS)
    is_repeated = (short >= GUESSES) | ((login_port > 0) & is_mechanical)
    guessing: Array = is_session(features) & (closed > 0) & (sent > 0) & is_login & is_repeated
    return guessing
