"""The jobs of the command line, for a notebook. `cloudidsd/__init__.py` offers them by name."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cloudidsd.capture.files import CapturePath, read_captures
from cloudidsd.decode.addresses import address_text
from cloudidsd.features.catalog import FEATURES
from cloudidsd.features.extractor import connection_records
from cloudidsd.features.snapshots import join
from cloudidsd.incidents.incident import Incident
from cloudidsd.incidents.site import Site, parse_networks
from cloudidsd.jit import Array
from cloudidsd.lists.reading import read_list
from cloudidsd.model.bundle import Bundle
from cloudidsd.model.learned import load_to_run
from cloudidsd.replaying import replay_frames
from cloudidsd.zeek.files import find_logs

if TYPE_CHECKING:
    from cloudidsd.training.evaluation import Evaluation

Model = str | Path | Bundle


def replay(
    *captures: CapturePath,
    model: Model = "default",
    home_networks: str | Iterable[str] = (),
    lists: CapturePath | Iterable[CapturePath] = (),
    state_dir: CapturePath | None = None,
) -> list[Incident]:
    """The incidents in capture files or Zeek's logs, which are read as one stream."""
    home = parse_networks([home_networks] if isinstance(home_networks, str) else home_networks)
    files = [lists] if isinstance(lists, str | PathLike) else lists
    site = Site(home, lists=tuple(read_list(Path(each)) for each in files))
    folder = None if state_dir is None else Path(state_dir)
    if logs := find_logs(captures):
        from cloudidsd.zeek.reading import ZeekReader

        return replay_frames(ZeekReader(logs), _bundle(model), site, folder).incidents
    return replay_frames(read_captures(captures), _bundle(model), site, folder).incidents


def extract(*captures: CapturePath) -> dict[str, Array]:
    """The columns of `extract --format csv`, a row for each connection. `pandas.DataFrame` takes them."""
    records = join(list(connection_records(read_captures(captures))))
    subjects = records.subjects
    columns = {
        "start": subjects["start"].astype("datetime64[ns]"),
        "src_ip": _addresses(subjects["src_high"], subjects["src_low"]),
        "src_port": subjects["src_port"].copy(),
        "dest_ip": _addresses(subjects["dst_high"], subjects["dst_low"]),
        "dest_port": subjects["dst_port"].copy(),
        "proto": subjects["protocol"].copy(),
    }
    for feature, values in zip(FEATURES, records.features.T, strict=True):
        columns[feature.name] = (
            np.array(feature.values, object)[values.astype(int)] if feature.values else values
        )
    return columns


def train(
    *data: CapturePath,
    selector: Any = "none",
    classifier: Any = "forest",
    binary: bool = False,
    seed: int = 0,
) -> Bundle:
    """A bundle for live traffic. `selector` and `classifier` are names, or configured estimators."""
    from cloudidsd.training import readers
    from cloudidsd.training.train import train as train_bundle

    dataset = readers.read_datasets(map(Path, data), labelled=classifier != "kmeans-elm")
    return train_bundle(dataset, selector, classifier, seed=seed, binary=binary)


def evaluate(*data: CapturePath, model: Model = "default") -> "Evaluation":
    """How a bundle does on labelled data."""
    from cloudidsd.training import evaluation, readers

    return evaluation.evaluate(_bundle(model), readers.read_datasets(map(Path, data)))


def _bundle(model: Model) -> Bundle:
    return model if isinstance(model, Bundle) else load_to_run(model)


def _addresses(high: Array, low: Array) -> Array:
    """Each distinct address is made into text once."""
    (highs, high_at), (lows, low_at) = (np.unique(half, return_inverse=True) for half in (high, low))
    pairs, positions = np.unique(high_at * len(lows) + low_at, return_inverse=True)
    halves = zip(
        highs[pairs // max(len(lows), 1)].tolist(), lows[pairs % max(len(lows), 1)].tolist(), strict=True
    )
    return np.array([address_text(*address) for address in halves], object)[positions]
