"""What one host does, written down as the rows that the packet path would make of it."""

from dataclasses import dataclass, replace
from ipaddress import ip_address
from typing import Any, Self

import numpy as np

from cloudidsd.connections import reports as r
from cloudidsd.connections.records import RECORD
from cloudidsd.decode.addresses import address_halves
from cloudidsd.decode.packets import TCP
from cloudidsd.incidents.site import PRIVATE, Site, parse_networks
from cloudidsd.jit import Array
from cloudidsd.protocols import exchanges as x
from cloudidsd.units import SECOND

HOST = "10.0.1.10"
SITE = Site(parse_networks([HOST]), neighbours=PRIVATE)
"""As the daemon sees the machine that it runs on."""
START = 1_700_000_000 * SECOND
_LINGER = 5.3


@dataclass(frozen=True)
class Peer:
    address: str
    port: int = 443
    service: int = x.TLS
    name: str = ""
    looked_up: bool = True
    protocol: int = TCP
    was_cut: bool = False

    def neighbour(self, number: int) -> Self:
        return replace(self, address=str(ip_address(self.address) + number))


class Diary:
    """Times are seconds from the start. An amount is one number, or one for each row."""

    def __init__(self, random: np.random.Generator, host: str = HOST, start: int = START) -> None:
        self.random, self.host, self.start = random, host, start
        self._records, self._exchanges = [np.zeros(0, RECORD)], [np.zeros(0, x.EXCHANGE)]

    def calls(
        self, peer: Peer, times: Any, sent: Any, received: Any, seconds: Any = 0.1, state: int = r.SF
    ) -> Array:
        rows = self._rows(RECORD, peer, times, np.add(seconds, _LINGER))
        rows["duration"] = np.multiply(seconds, SECOND)
        rows["last"], rows["id"] = (
            rows["start"] + rows["duration"],
            self.random.integers(2**62, size=len(rows)),
        )
        rows["src_bytes"], rows["dst_bytes"], rows["turns"] = sent, received, 2
        rows["state"], rows["failed"], rows["is_final"] = state, state != r.SF, True
        self._records.append(rows)
        return rows

    def serves(self, client: Peer, times: Any, received: Any, sent: Any, **options: Any) -> Array:
        """`client.port` is the host's own."""
        rows = self.calls(replace(client, name=""), times, received, sent, **options)
        for half in ("high", "low"):
            rows[f"src_{half}"], rows[f"dst_{half}"] = rows[f"dst_{half}"].copy(), rows[f"src_{half}"].copy()
        return rows

    def session(
        self,
        peer: Peer,
        times: Any,
        sent: Any,
        received: Any,
        by_peer: Any = False,
        is_text: Any = False,
        opening: tuple[int, int] | None = None,
    ) -> None:
        """One connection, with a burst at each of the times. `opening` is the bytes before the first."""
        if not len(times):
            return
        opening = opening or tuple(self.random.integers(300, size=2))
        begin, end = np.min(times) - 1, np.max(times) + 1
        totals = (np.broadcast_to(each, len(times)).sum() for each in (sent, received))
        (record,) = self.calls(peer, [begin], *totals, end - begin)
        rows = self.exchanges(x.BURST, peer, times)
        for name in ("id", "start", "src_port"):
            rows[name] = record[name]
        rows["request_bytes"], rows["reply_bytes"] = sent, received
        rows["server_first"], rows["is_text"] = by_peer, is_text
        for end, own, greeting in zip(("src", "dst"), ("request", "reply"), opening, strict=True):
            rows[f"{end}_bytes"] = greeting + rows[f"{own}_bytes"].cumsum()

    def exchanges(self, kind: int, peer: Peer, times: Any) -> Array:
        rows = self._rows(x.EXCHANGE, peer, times, x.BURST_PAUSE / SECOND)
        rows["kind"], rows["asked_at"], rows["last"] = kind, rows["start"], rows["time"]
        self._exchanges.append(rows)
        return rows

    def rows(self) -> tuple[Array, Array]:
        """Records and exchanges, in the order in which they would come."""
        records, exchanges = (np.concatenate(parts) for parts in (self._records, self._exchanges))
        return records[records["time"].argsort()], exchanges[exchanges["time"].argsort()]

    def _rows(self, layout: np.dtype[np.void], peer: Peer, times: Any, delay: Any) -> Array:
        rows = np.zeros(len(times), layout)
        rows["start"] = self.start + np.multiply(times, SECOND).astype(np.int64)
        rows["clock"] = rows["time"] = rows["start"] + np.multiply(delay, SECOND).astype(np.int64)
        rows["src_high"], rows["src_low"] = address_halves(self.host)
        rows["dst_high"], rows["dst_low"] = address_halves(peer.address)
        rows["src_port"], rows["dst_port"] = self.random.integers(32_768, 61_000, len(rows)), peer.port
        rows["protocol"], rows["service"], rows["name"] = peer.protocol, peer.service, peer.name
        rows["src_packets"], rows["dst_packets"], rows["proven"] = 6, 5, peer.protocol == TCP
        rows["was_looked_up"], rows["was_cut"] = bool(peer.name) and peer.looked_up, peer.was_cut
        return rows
