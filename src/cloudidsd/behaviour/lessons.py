"""What a harmless note teaches."""

import msgspec

from cloudidsd.behaviour import occasions
from cloudidsd.behaviour.habits import Sort
from cloudidsd.behaviour.note import Note
from cloudidsd.behaviour.notetaker import DNS_OVER_TLS_PORT
from cloudidsd.connections.direction import DNS_PORT

MAIL_SERVERS = "servers in an hour"

_HTTPS_PORT = 443
# The large public resolvers, since DNS over HTTPS looks like any other HTTPS.
_OPEN_RESOLVERS = frozenset((
    "dns.google", "dns.google.com", "8.8.8.8", "8.8.4.4", "2001:4860:4860::8888", "2001:4860:4860::8844",
    "cloudflare-dns.com", "one.one.one.one", "1.1.1.1", "1.0.0.1", "2606:4700:4700::1111",
    "2606:4700:4700::1001", "dns.quad9.net", "9.9.9.9", "149.112.112.112", "2620:fe::fe", "doh.opendns.com",
    "dns.adguard-dns.com", "dns.adguard.com", "dns.nextdns.io", "doh.cleanbrowsing.org", "dns.mullvad.net",
    "dns.alidns.com", "doh.pub",
))  # fmt: skip


class Lesson(msgspec.Struct, gc=False):
    sort: Sort
    key: str
    peer: str
    amount: int = 0


def resolver_of(note: Note) -> str:
    """The resolver that a call went to and how, or "" if it went to none."""
    if note.port == DNS_PORT:
        return note.address
    if note.port == DNS_OVER_TLS_PORT:
        return f"{note.peer} over TLS"
    is_open = note.address in _OPEN_RESOLVERS or (
        note.name and (note.name in _OPEN_RESOLVERS or note.name.partition(".")[2] in _OPEN_RESOLVERS)
    )
    return f"{note.peer} over HTTPS" if is_open and note.port == _HTTPS_PORT else ""


def lesson_of(note: Note) -> Lesson | None:
    match note.occasion:
        case occasions.CALL | occasions.RESOLVER if resolver := resolver_of(note):
            return Lesson(Sort.RESOLVERS, resolver, note.peer)
        case occasions.CALL:
            return Lesson(Sort.CALLS, note.peer, note.peer)
        case occasions.RHYTHM | occasions.COMMANDS:
            return Lesson(Sort.CHECK_INS, note.peer, note.peer)
        case occasions.PORT if not note.is_inside:
            return Lesson(Sort.PORTS, note.port_text, note.peer)
        case occasions.UPLOAD:
            return Lesson(Sort.UPLOADS, note.peer, note.peer, note.amount)
        case occasions.MAIL:
            return Lesson(Sort.MAIL, MAIL_SERVERS, "", note.amount)
        case occasions.SERVICE:
            return Lesson(Sort.SERVICES, note.port_text, note.peer)
    return None
