"""Labelled captures with their snapshots, which are made once and kept in a cache."""

import functools
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cloudidsd.capture.files import read_captures
from cloudidsd.detect.registry import KINDS, with_thresholds
from cloudidsd.features.services import LOGIN_SORTS
from cloudidsd.features.snapshots import Snapshots
from cloudidsd.incidents.classifier import SnapshotClassifier
from cloudidsd.incidents.incident import Change, Incident
from cloudidsd.incidents.publisher import Publisher
from cloudidsd.incidents.rows import columns
from cloudidsd.incidents.table import IncidentTable
from cloudidsd.jit import Array, source_digest
from cloudidsd.model.bundle import SHIPPED, SUFFIX, load_bundle
from cloudidsd.model.scorer import NORMAL
from cloudidsd.training.captures import Sort, roles, sample_of, snapshots_of, sorts_of
from cloudidsd.training.dataset import Dataset
from cloudidsd.training.manifest import LabelledCapture, read_manifest
from lab.bundles.suspects import Suspects
from lab.bundles.twins import looks_harmless
from lab.bundles.variations import with_variations
from lab.busy.clips import Clip, clips, shift
from lab.busy.protocols import CLOSE_NOTIFY
from lab.score import site_of

CACHE = Path.home() / ".cache/cloudidsd/snapshots"
_ROWS_OF_A_SORT, _SUSPECT_ROWS, _TWIN_WEIGHT = 600, 100, 0.5
_RESTLESS = ("internet_host", "peer_node", "web_server", "control_host")
_DATABASE = LOGIN_SORTS.index("database")


@dataclass(frozen=True)
class Example:
    capture: LabelledCapture
    snapshots: Snapshots

    @property
    def is_from_lab(self) -> bool:
        return "seed" in self.capture.cells

    @property
    def is_simulated(self) -> bool:
        return "@" in self.capture.path.name and self.is_from_lab

    @functools.cached_property
    def _labelled(self) -> list[Sort]:
        return sorts_of(self.capture, self.snapshots)

    @property
    def is_harmless(self) -> Array:
        return np.any([sort.members for sort in self._labelled if sort.category == NORMAL], axis=0)

    @functools.cached_property
    def sorts(self) -> list[Sort]:
        sorts, is_twin = self._labelled, looks_harmless(self.snapshots.features)
        floods = [sort for sort in sorts if sort.category == "dos"]
        return [
            *(sort._replace(members=sort.members & ~is_twin) for sort in floods),
            *(sort for sort in sorts if sort.category != "dos"),
            *(Sort(NORMAL, NORMAL, sort.members & is_twin, _TWIN_WEIGHT) for sort in floods),
        ]

    @functools.cached_property
    def rows(self) -> Dataset:
        return with_variations(sample_of(self.sorts, self.snapshots.features, self.fold_key))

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
    return [_recorded(capture) for capture in read_manifest(manifest)]


def simulated(seeds: Sequence[int]) -> list[Example]:
    """Each keeps only a sample of its snapshots, so it serves for training alone."""
    shifts = (shift(name, seed) for seed in seeds for name in _RESTLESS)
    return [_simulated(clip) for clip in (*clips(seeds), *shifts)]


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


def _recorded(capture: LabelledCapture) -> Example:
    path = capture.path
    name = f"{path.resolve()} {path.stat().st_mtime_ns}"
    return Example(capture, _cached(name, lambda: snapshots_of(read_captures([path]))))


def _simulated(clip: Clip) -> Example:
    capture, name = clip.capture, f"{clip.name} {_simulator_digest()}"
    return Example(capture, _cached(name, lambda: _sample(capture, snapshots_of(clip.frames()))))


@functools.cache
def _simulator_digest() -> str:
    """Of all that shapes a clip's sample: the simulator, the thresholds and the shipped bundle."""
    files = [*sorted((Path(__file__).parents[1] / "busy").rglob("*.py")), SHIPPED / f"default{SUFFIX}"]
    thresholds = [source_digest(type(each).__module__) for each in with_thresholds().values()]
    return hashlib.sha256(
        b"".join(path.read_bytes() for path in files) + repr(thresholds).encode()
    ).hexdigest()


def _sample(capture: LabelledCapture, snapshots: Snapshots) -> Snapshots:
    features = snapshots.features
    loud = [detector.has_enough_evidence(features) for detector in with_thresholds().values()]
    of_attacks = [np.logical_and(*roles(attack, snapshots)[:2]) for attack in capture.attacks]
    # No header tells a program whose database password was changed from a guesser. Only its priority does.
    sort, server_closed, last_reply = columns(features, "login_sort", "server_closed", "last_reply")
    usable = (sort != _DATABASE) | (server_closed == 0) | (last_reply <= CLOSE_NOTIFY)
    kept = np.zeros(len(features), bool)
    for members in (usable, *loud, *of_attacks):
        rows = np.flatnonzero(members & usable)
        if len(rows):
            kept[rows[(np.linspace(0, 1, _ROWS_OF_A_SORT) ** 2 * (len(rows) - 1)).astype(int)]] = True
    is_other = usable & ~np.any([np.zeros_like(usable), *of_attacks], axis=0)
    for suspected, _ in _by_the_shipped_bundle().among(features, is_other):
        kept |= suspected
    return Snapshots(snapshots.subjects[kept], features[kept])


@functools.cache
def _by_the_shipped_bundle() -> Suspects:
    return Suspects(load_bundle("default"), _SUSPECT_ROWS)


def _cached(name: str, make: Callable[[], Snapshots]) -> Snapshots:
    folder = CACHE / _extractor_digest()
    stem = hashlib.sha256(name.encode()).hexdigest()[:24]
    files = [folder / f"{stem}.{part}.npy" for part in ("subjects", "features")]
    if not files[-1].exists():
        folder.mkdir(parents=True, exist_ok=True)
        snapshots = make()
        np.save(files[0], snapshots.subjects)
        np.save(files[1], snapshots.features)
    return Snapshots(*(np.load(file, mmap_mode="c") for file in files))


@functools.cache
def _extractor_digest() -> str:
    return "-".join(source_digest(f"cloudidsd.features.{name}") for name in ("extractor", "sampler"))
