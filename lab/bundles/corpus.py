"""Labelled captures with their snapshots, which are made once and kept in a cache."""

import dataclasses
import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cloudidsd.capture.files import read_captures
from cloudidsd.detect.registry import KINDS
from cloudidsd.features.snapshots import Snapshots
from cloudidsd.incidents.classifier import SnapshotClassifier
from cloudidsd.incidents.incident import Change, Incident
from cloudidsd.incidents.publisher import Publisher
from cloudidsd.incidents.table import IncidentTable
from cloudidsd.jit import source_digest
from cloudidsd.training.captures import labelled_rows, snapshots_of
from cloudidsd.training.dataset import Dataset
from cloudidsd.training.manifest import LabelledCapture, read_manifest
from lab.bundles.variations import with_variations
from lab.score import site_of

CACHE = Path.home() / ".cache/cloudidsd/snapshots"


@dataclass(frozen=True)
class Example:
    capture: LabelledCapture
    snapshots: Snapshots

    @property
    def is_from_lab(self) -> bool:
        return "seed" in self.capture.cells

    @functools.cached_property
    def rows(self) -> Dataset:
        rows = with_variations(labelled_rows(self.capture, self.snapshots))
        return dataclasses.replace(rows, groups=np.full(len(rows), self.fold_key))

    @property
    def fold_key(self) -> str:
        """What must stay together: a publisher's captures, or a recording and the copies derived from it."""
        group = self.capture.group
        return f"{group} {self.capture.cells['seed']}" if self.is_from_lab else group

    def incidents(self, classifier: SnapshotClassifier) -> list[Incident]:
        """What a replay of the capture ends with."""
        publisher = Publisher(classifier, site_of(self.capture), KINDS)
        if len(subjects := self.snapshots.subjects):
            table = IncidentTable(publisher)
            table.take(self.snapshots)
            table.finish(int(subjects["clock"][-1]))
        return [update.incident for update in publisher.take_updates() if update.change == Change.CLOSED]


def load(manifest: Path) -> list[Example]:
    return [Example(capture, _snapshots(capture.path)) for capture in read_manifest(manifest)]


def folds(examples: Sequence[Example], count: int) -> list[tuple[list[Example], list[Example]]]:
    """Pairs of what to train on and what to test on. Keys are dealt out in alphabetical order."""
    fold_of = {key: place % count for place, key in enumerate(sorted({each.fold_key for each in examples}))}
    return [
        (
            [e for e in examples if fold_of[e.fold_key] != fold],
            [e for e in examples if fold_of[e.fold_key] == fold],
        )
        for fold in range(count)
    ]


def _snapshots(path: Path) -> Snapshots:
    folder = CACHE / "-".join(
        source_digest(f"cloudidsd.features.{name}") for name in ("extractor", "sampler")
    )
    name = hashlib.sha256(f"{path.resolve()} {path.stat().st_mtime_ns}".encode()).hexdigest()[:24]
    files = [folder / f"{name}.{part}.npy" for part in ("subjects", "features")]
    if not files[-1].exists():
        folder.mkdir(parents=True, exist_ok=True)
        snapshots = snapshots_of(read_captures([path]))
        np.save(files[0], snapshots.subjects)
        np.save(files[1], snapshots.features)
    return Snapshots(*map(np.load, files))
