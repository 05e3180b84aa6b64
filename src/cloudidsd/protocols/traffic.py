"""Packets through the connection table and the readers."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cloudidsd.capture.frames import Frames
from cloudidsd.connections.records import records_of
from cloudidsd.connections.tracker import Tracker
from cloudidsd.decode.addresses import EVERYWHERE, Network
from cloudidsd.decode.decoder import Decoder
from cloudidsd.decode.packets import PACKET
from cloudidsd.jit import Array
from cloudidsd.protocols.reader import ProtocolReader

NO_DATA, NO_PACKETS = np.zeros(0, np.uint8), np.zeros(0, PACKET)


class Reading(NamedTuple):
    reports: Array
    """Valid until the next reading."""
    records: Array
    exchanges: Array


def read_packets(
    tracker: Tracker,
    reader: ProtocolReader,
    data: Array,
    packets: Array,
    *,
    is_last: bool = False,
    interim: bool = True,
) -> Iterator[Reading]:
    """The tracker must report every end. `data` is what the packets were decoded from."""
    for reports in tracker.track(packets, is_last=is_last):
        records = records_of(reports, interim=interim)
        exchanges = reader.read(
            data, packets, tracker.segments, reports, records, tracker.clock, interim=interim
        )
        if len(reports) or len(exchanges):
            yield Reading(reports, records, exchanges)


def read_frames(
    batches: Iterable[Frames], tracker: Tracker | None = None, proxies: Sequence[Network] = ()
) -> Iterator[Reading]:
    """A whole capture, with one record for each connection."""
    decoder = Decoder(EVERYWHERE)
    tracker = tracker or Tracker(every_end=True)
    reader = ProtocolReader(decoder.heads, proxies, tracker.capacity)
    for frames in batches:
        for packets in decoder.decode(frames):
            yield from read_packets(tracker, reader, frames.data, packets, interim=False)
    yield from read_packets(tracker, reader, NO_DATA, NO_PACKETS, is_last=True, interim=False)
