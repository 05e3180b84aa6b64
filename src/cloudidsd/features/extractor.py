"""Frames to rows of features, for extraction and training."""

from collections.abc import Callable, Iterable, Iterator

from cloudidsd.capture.frames import Frames
from cloudidsd.connections.tracker import MAX_CONNECTIONS, Tracker
from cloudidsd.decode.addresses import EVERYWHERE
from cloudidsd.decode.decoder import Decoder
from cloudidsd.features.per_connection import ConnectionFeatures
from cloudidsd.features.sampler import SnapshotSampler
from cloudidsd.features.snapshots import Snapshots
from cloudidsd.jit import Array


def connection_records(batches: Iterable[Frames], layout: str = "csv") -> Iterator[Snapshots]:
    """The last record of each connection, with the features that this format of `extract` shows."""
    return _rows(
        batches, Tracker(every_end=True, layout=layout), ConnectionFeatures(MAX_CONNECTIONS, layout).take
    )


def all_snapshots(batches: Iterable[Frames]) -> Iterator[Snapshots]:
    """What a running detector would classify."""
    return _rows(batches, Tracker(), SnapshotSampler().take)


def _rows(
    batches: Iterable[Frames], tracker: Tracker, take: Callable[[Array], Snapshots]
) -> Iterator[Snapshots]:
    def reports() -> Iterator[Array]:
        decoder = Decoder(EVERYWHERE)
        for frames in batches:
            for packets in decoder.decode(frames):
                yield from tracker.track(packets)
        yield from tracker.end_all()

    return (rows for each in reports() if len(each) and len((rows := take(each)).subjects))
