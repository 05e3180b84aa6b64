"""Frames to rows of features: the part of the pipeline that detection, extraction and training share."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np

from cloudidsd.capture.frames import Frames
from cloudidsd.connections.tracker import MAX_CONNECTIONS, Tracker
from cloudidsd.decode.addresses import EVERYWHERE, Network
from cloudidsd.decode.decoder import Decoder
from cloudidsd.decode.packets import PACKET
from cloudidsd.features.recorder import Recorder
from cloudidsd.features.snapshots import Snapshots
from cloudidsd.jit import Array


class RowMaker(Protocol):
    def take(self, reports: Array) -> Snapshots: ...


class Extractor:
    def __init__(
        self,
        rows: RowMaker,
        tracker: Tracker,
        tunnel_sources: Sequence[Network] = EVERYWHERE,
    ) -> None:
        self.decoder = Decoder(tunnel_sources)
        self.tracker = tracker
        self._rows = rows

    def rows_of(self, packets: Array, *, is_last: bool = False) -> Iterator[Snapshots]:
        for reports in self.tracker.track(packets, is_last=is_last):
            if len(reports):
                rows = self._rows.take(reports)
                if len(rows.subjects):
                    yield rows

    def last_rows(self) -> Iterator[Snapshots]:
        return self.rows_of(np.zeros(0, PACKET), is_last=True)

    def all_rows(self, batches: Iterable[Frames]) -> Iterator[Snapshots]:
        for frames in batches:
            for packets in self.decoder.decode(frames):
                yield from self.rows_of(packets)
        yield from self.last_rows()


def connection_records(batches: Iterable[Frames], layout: str = "csv") -> Iterator[Snapshots]:
    """One row for each connection, as that format of `extract` defines one."""
    return Extractor(Recorder(MAX_CONNECTIONS, layout), Tracker(layout=layout)).all_rows(batches)
