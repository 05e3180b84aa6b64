"""One try to log in, as packets or a log tell of it."""

import functools
from typing import Any

from cloudidsd.incidents import wording
from cloudidsd.incidents.observation import Observation
from cloudidsd.protocols.exchanges import EXCHANGE

_FIELDS = [
    *("id", "clock", "time", "start", "last", "asked_at", "src_high", "src_low", "dst_high", "dst_low"),
    *(
        "src_port",
        "dst_port",
        "protocol",
        "proven",
        "state",
        "src_bytes",
        "dst_bytes",
        "src_packets",
        "dst_packets",
    ),
    *("origin", "service", "outcome", "account", "account_digest", "credential", "by_key"),
]
LAYOUT = EXCHANGE[_FIELDS]


class Attempt(Observation):
    """A row of a login. Once it is evidence, it also says what is known of its party."""

    failures = 0
    """Those that its party's incident has not been told of."""
    all_failures = connections = accounts = first_time = 0
    sources = 1
    may_be_stale = is_proven = False
    unread_sessions = 0
    """The short sessions that a break-in follows, if their outcomes were hidden."""

    def __init__(self, fields: dict[str, Any]) -> None:
        super().__init__(fields)
        self.service: int = fields["service"]
        self.account: int = fields["account_digest"]

    @functools.cached_property
    def user(self) -> str:
        return wording.quoted(self.about("account"))
