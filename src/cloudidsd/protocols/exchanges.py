"""Exchanges: one row for each thing that a protocol said, such as a request and its reply.

Packets, the host's logs and Zeek's logs all give these rows. A field that its origin does not know is 0.
Text is hostile: it is any bytes but NUL, cut to the field's size.
"""

import numpy as np

from cloudidsd.connections.records import CONNECTION_FIELDS
from cloudidsd.units import MILLISECOND

SERVICES = (
    "", "dns", "http", "ssl", "ssh", "ftp", "telnet", "smtp", "imap", "pop3", "redis", "mysql", "postgresql",
    "sip", "stratum",
)  # fmt: skip
"""As Zeek names them. Rows hold a position; whatever is stored must hold the name."""
UNRECOGNISED, DNS, HTTP, TLS, SSH, FTP, TELNET, SMTP, IMAP, POP3, REDIS, MYSQL, POSTGRESQL, SIP, STRATUM = (
    range(len(SERVICES))
)

PACKETS, HOST_LOG, ZEEK_LOG = range(3)

LOOKUP = 1  # a DNS query and its answer
REQUEST = 2  # an HTTP request and its reply, whatever credentials it carries
LOGIN = 3  # one attempt in any other protocol
MINING = 4  # a Stratum or getwork login, as soon as the client has sent it
ECHO = 5  # an ICMP echo or reply whose payload is not a ping's. `server_first` tells that it is a reply.
BURST = 6  # talk in a TCP session between two pauses. A session's opening talk makes none.
BURST_PAUSE = 300 * MILLISECOND

UNKNOWN, FAILED, SUCCEEDED = range(3)  # a LOGIN is UNKNOWN if an SSH connection ended before any attempt
TURNED_AWAY = 3  # OpenSSH would not talk to the client, which has a penalty or is one too many
BEGUN = 4  # only in records: SSH's authentication began
NO_REPLY = -1

# A request's credentials: none, Basic, another Authorization scheme, or a password field in its body or query
ANONYMOUS, BASIC, TOKEN, PASSWORD_FIELD = range(4)

MAX_ANSWERS = 8

EXCHANGE = np.dtype(
    [
        ("id", "i8"),  # of the connection's records
        # `src` is the client. `time` is when the exchange was over. The counts are the connection's so far.
        *CONNECTION_FIELDS,
        ("origin", "u1"),
        ("kind", "u1"),
        ("service", "u1"),
        ("outcome", "u1"),  # LOGIN
        ("was_cut", "?"),  # not all of the headers were seen, so an empty field proves nothing
        ("asked_at", "i8"),  # when the request, query or burst began, in nanoseconds since 1970
        ("request_bytes", "i8"),  # from `src`. DNS: the message; HTTP: the body, or -1; else payload
        ("reply_bytes", "i8"),  # the same from `dst`
        ("status", "i2"),  # HTTP's status, DNS's result code, or NO_REPLY
        ("name", "S255"),  # the name asked for, or the HTTP host without its port; lower case, no last dot
        ("was_looked_up", "?"),  # in the other kinds, this and `name` are as in the connection's records
        # LOOKUP
        ("query_type", "u2"),
        ("answer_count", "u2"),  # records of any type
        ("answer_bytes", "u2"),  # their data
        ("address_count", "u1"),
        ("addresses", "i8", (MAX_ANSWERS, 2)),  # the first A and AAAA answers, each as high and low
        # REQUEST
        ("method", "S16"),
        ("path", "S255"),  # as sent, and never with its query string
        ("agent", "S127"),  # MINING too
        ("authentication", "u1"),
        ("has_form", "?"),  # its body is a form, JSON or XML
        ("query", "i8"),  # a digest of the query string; 0 if there is none. ECHO: of the payload
        ("has_cookie", "?"),
        ("has_referrer", "?"),
        ("sets_cookie", "?"),
        ("is_html", "?"),  # the reply
        ("redirect", "i8"),  # a digest of the path in the reply's Location
        ("is_proxied", "?"),  # `src` is the client that a configured proxy named
        ("proxy_high", "i8"),
        ("proxy_low", "i8"),
        # LOGIN and REQUEST. Digests are under a secret of this process, and must not be stored.
        ("account", "S64"),  # only if the login succeeded
        ("account_digest", "i8"),
        ("credential", "i8"),  # a digest of account and password; 0 if hidden, or salted anew each time
        ("failures", "u2"),  # LOGIN: earlier ones in this connection
        ("by_key", "?"),  # LOGIN: SSH, with a key and not a password, as far as can be told
        # BURST
        ("pause", "i8"),  # the silence before it, in nanoseconds
        ("turns", "u1"),  # within it
        ("server_first", "?"),
        ("server_last", "?"),
        ("is_text", "?"),  # its first packet begins with what a terminal would show. ECHO too
        ("midstream", "?"),  # the connection's opening was not seen
    ],
    align=True,
)
