"""Frames to rows of features, for extraction and training."""

from collections.abc import Iterable, Iterator

from cloudidsd.capture.frames import Frames
from cloudidsd.connections.tracker import MAX_CONNECTIONS, Tracker
from cloudidsd.features.per_connection import ConnectionFeatures
from cloudidsd.features.sampler import SnapshotSampler
from cloudidsd.features.snapshots import Snapshots
from cloudidsd.protocols.traffic import read_frames


def connection_records(batches: Iterable[Frames], layout: str = "csv") -> Iterator[Snapshots]:
    """The last record of each connection, with the features that this format of `extract` shows."""
    features = ConnectionFeatures(MAX_CONNECTIONS, layout)
    readings = read_frames(batches, Tracker(every_end=True, layout=layout))
    return _filled(features.take(each.reports, each.records) for each in readings)


def all_snapshots(batches: Iterable[Frames]) -> Iterator[Snapshots]:
    """What a running detector would classify."""
    sampler = SnapshotSampler()
    return (sampler.take() for each in read_frames(batches) if sampler.count(each.reports))


def _filled(parts: Iterable[Snapshots]) -> Iterator[Snapshots]:
    return (part for part in parts if len(part.subjects))
