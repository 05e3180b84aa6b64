"""What a reader works with.

A *dialogue* is what is remembered of one connection, a *draft* is an exchange that is not over yet, and a
*span* describes the bytes at hand. A reader is `read(dialogue, draft, data, at, span)`. It takes one message
from `data[at:span.end]` and returns where the next begins. That may lie far ahead, and all before it is
skipped. To return `at` is to ask for the same bytes again, with more.

A client's reader gets the draft that it left open, and a server's the oldest. Where there is none it gets a
blank one, which it must leave blank unless it gives it a `kind`.
"""

from typing import Any

import numpy as np

from cloudidsd.connections.reports import CONTENT_COUNTS
from cloudidsd.protocols.exchanges import EXCHANGE

CLIENT, SERVER = 0, 1
LONGEST_MESSAGE = 4096
"""Of a line, a hello or a DNS message, no more than this is kept until its rest arrives."""
NOTES = 6


def with_plain_text(rows: np.dtype[np.void]) -> np.dtype[np.void]:
    """The same layout with arrays of bytes in place of strings, since kernels can write only those."""
    fields: dict[str, Any] = dict(rows.fields or {})
    kinds = [("u1", (kind.itemsize,)) if kind.kind == "S" else kind for kind, *_ in fields.values()]
    offsets = [field[1] for field in fields.values()]
    layout = {"names": list(fields), "formats": kinds, "offsets": offsets, "itemsize": rows.itemsize}
    return np.dtype(layout, align=True)  # type: ignore[call-overload,no-any-return]


ROW = with_plain_text(EXCHANGE)

DRAFT = np.dtype(
    [
        ("row", ROW),
        ("due", "i8"),  # when it is given out, finished or not
        ("tag", "i8"),  # what its reply will be known by
        ("client_high", "i8"),  # whom a proxy named
        ("client_low", "i8"),
        ("dialogue", "i4"),
        ("next", "i4"),  # in its dialogue
        ("seq", "i4"),  # of the packet that began it
        ("is_open", "?"),  # the client has more to add
        ("is_done", "?"),
        ("is_heard", "?"),  # no blind forger can have begun it
        ("is_getwork", "?"),
    ],
    align=True,
)

DIALOGUE = np.dtype(
    [
        ("start_time", "i8"),  # with `slot`, it tells the connection
        ("slot", "i4"),
        # These pairs are by the side of the connection.
        ("next", "i8", (2,)),  # the offset of the first byte that is neither read, carried nor skipped
        ("carry", "i2", (2,)),  # which buffer holds the start of a message
        ("carried", "i2", (2,)),
        ("is_adrift", "u1", (2,)),  # bytes were missed, so the next may not begin a message
        ("has_carried", "u1", (2,)),
        ("has_spoken", "u1", (2,)),  # its first bytes told nothing
        ("first", "i2"),  # of its drafts
        ("drafts", "i2"),
        ("burst", "i2"),
        ("is_alive", "?"),
        ("client", "i1"),  # the side of the connection
        ("speaker", "i1"),
        ("tries", "i1"),  # at recognising it
        ("service", "u1"),
        ("reader", "u1"),  # the service whose reader is at work; UNRECOGNISED once there is no more to read
        ("was_cut", "?"),
        ("was_looked_up", "?"),
        ("is_named", "?"),  # by the client
        ("is_proxied", "?"),
        ("is_mining", "?"),
        ("login", "u1"),
        ("failures", "i4"),
        ("client_high", "i8"),  # from a PROXY header
        ("client_low", "i8"),
        # For the reader's own use. These pairs are by CLIENT and SERVER.
        ("stage", "i1", (2,)),
        ("count", "i8", (2,)),
        ("spoke_at", "i8"),
        ("notes", "i4", (NOTES,)),
        ("content", "u1", (CONTENT_COUNTS,)),
        ("name", "u1", (127,)),
        ("words", "u1", (2, 47)),  # SSH: the banners. TLS: JA4 and ALPN.
    ],
    align=True,
)

SPAN = np.dtype(
    [
        ("end", "i8"),  # of the bytes that are there
        ("stop", "i8"),  # of those that were sent. If it is further, nothing that comes later will join on.
        ("clock", "i8"),
        ("seed", "i8"),
        ("side", "i8"),  # of the connection
        ("role", "i8"),
        ("is_adrift", "?"),
        ("is_datagram", "?"),
        ("is_proven", "?"),  # the sender knows the connection's numbers
        ("is_from_proxy", "?"),  # the connection's client is a configured proxy
        ("claims_name", "?"),  # set by a reader: the draft's `name` is what the client calls the server
    ],
    align=True,
)
