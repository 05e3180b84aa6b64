"""A trained model as plain data: what it reads, how it scores, and where it came from."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from cloudidsd.errors import InputError
from cloudidsd.features.catalog import FEATURES, Feature
from cloudidsd.jit import Array
from cloudidsd.model.archive import Opener, read_archive, write_archive
from cloudidsd.model.parts import Part
from cloudidsd.model.scorer import CLASSES, NORMAL, Scorer
from cloudidsd.model.stages import require, require_array
from cloudidsd.model.walks import TYPICAL_ROWS

SUFFIX = ".bundle"
DEFAULT_THRESHOLD = 0.5
MAX_FEATURES = 512
MAX_CATEGORIES = 1_024
MAX_PARTS = 16
MAX_NAME = 100
MAX_NESTING = 16

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the repository's models/ inside the package.
SHIPPED = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent.parent / "models"


def default_thresholds(classes: Sequence[str]) -> tuple[float, ...]:
    return (0.0, *[DEFAULT_THRESHOLD] * (len(classes) - 1))


def describe_columns(names: Sequence[str], vocabularies: Mapping[str, Sequence[str]]) -> tuple[Feature, ...]:
    return tuple(Feature(name, "", tuple(vocabularies.get(name, ()))) for name in names)


def rearrange(X: Array, old: Sequence[Feature], new: Sequence[Feature]) -> Array:
    """X in another layout, matched by name. A category that `new` lacks is -1; a column that X lacks, 0."""
    position = {feature.name: index for index, feature in enumerate(old)}
    result = np.zeros((len(X), len(new)), np.float32)
    for target, feature in enumerate(new):
        if (source := position.get(feature.name)) is None:
            continue
        column = X[:, source]
        if feature.values:
            code = {name: index for index, name in enumerate(feature.values)}
            codes = np.array([*(code.get(name, -1) for name in old[source].values), -1])
            column = codes[np.where((column >= 0) & (column < len(codes)), column, -1).astype(np.intp)]
        result[:, target] = column
    return result


class Sample(msgspec.Struct, frozen=True, eq=False, omit_defaults=True, forbid_unknown_fields=True):
    """A few training rows. Explanations start from the first normal ones; `learn` checks the attacks."""

    features: tuple[str, ...]
    X: Array
    labels: tuple[str, ...]
    """Each row's class."""
    kinds: tuple[str, ...]
    """Each row's finest label."""
    lacking: Array | None = None
    """The cells of X that only stand in, because the row is older than the feature."""


class Bundle(msgspec.Struct, frozen=True, eq=False, dict=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    features: tuple[str, ...]
    """The columns that `score`, `judge` and `explain` take, in order."""
    vocabularies: dict[str, tuple[str, ...]]
    """For each categorical feature, the categories whose positions its column holds."""
    classes: tuple[str, ...]
    """"normal", then categories of attack, or "attack"."""
    thresholds: tuple[float, ...]
    """The least probability at which each class counts. Normal's is unused: it is the fallback."""
    provenance: dict[str, Any] = {}
    metrics: dict[str, Any] = {}
    parts: tuple[Part, ...]
    sample: Sample | None = None

    def __post_init__(self) -> None:
        """Raises ValueError unless scoring is safe."""
        for text in (self.name, *self.features):
            require(0 < len(text) <= MAX_NAME and text.isprintable(), "a name is empty, long or unprintable")
        require(
            len(set(self.features)) == len(self.features) <= MAX_FEATURES, "too many or repeated features"
        )
        require(all(0 < len(v) <= MAX_CATEGORIES for v in self.vocabularies.values()), "a vocabulary's size")
        require(self.classes[:1] == (NORMAL,), "the first class must be normal")
        require(1 < len(self.classes) == len(set(self.classes) & set(CLASSES)), "unknown or repeated classes")
        require(len(self.thresholds) == len(self.classes), "each class needs one threshold")
        require(all(0 <= threshold <= 1 for threshold in self.thresholds), "a threshold is not a probability")
        require(
            _nests_within([self.provenance, self.metrics], MAX_NESTING), "its notes are nested too deeply"
        )
        require(0 < len(self.parts) <= MAX_PARTS, f"it must have 1 to {MAX_PARTS} parts")
        for part in self.parts:
            part.widths()
            require(set(part.classes) <= set(self.classes), "a part has a class that the bundle lacks")
            for column in part.columns:
                require(column.feature in self.features, "a part reads a feature that the bundle lacks")
                require((column.values is None) != (column.feature in self.vocabularies), "a column's type")
                numbers = np.array([column.other, *(column.values or {}).values()])
                require(
                    (np.abs(numbers) <= np.finfo(np.float32).max).all(), "a category's number is too large"
                )
        if sample := self.sample:
            require(len(sample.features) <= MAX_FEATURES, "the sample has too many features")
            require_array(sample.X, np.float32, len(sample.labels), len(sample.features))
            if sample.lacking is not None:
                require_array(sample.lacking, np.bool_, *sample.X.shape)
            require(len(sample.kinds) == len(sample.labels), "the sample's labels do not match")
            require(set(sample.labels) <= set(CLASSES), "the sample has an unknown class")
            require(set(self.features) <= set(sample.features), "the sample lacks a feature")

    def bind(self, features: Sequence[Feature] = FEATURES, source: str = "packets do not yield") -> Scorer:
        """A scorer that reads in place from matrices of `features`: by default, the extractor's."""
        categorical = {feature.name: bool(feature.values) for feature in features}
        if missing := [n for n in self.features if categorical.get(n) != (n in self.vocabularies)]:
            raise InputError(f"the bundle {self.name} needs features that {source}: {', '.join(missing)}")
        typical = np.zeros((1, len(features)), np.float32)
        if self.sample and NORMAL in self.sample.labels:
            rows = self.sample.X[np.array(self.sample.labels) == NORMAL][:TYPICAL_ROWS]
            typical = rearrange(rows, describe_columns(self.sample.features, self.vocabularies), features)
        return Scorer(self.parts, self.classes, self.thresholds, features, typical)

    @functools.cached_property
    def _scorer(self) -> Scorer:
        return self.bind(describe_columns(self.features, self.vocabularies))

    def score(self, X: Array) -> Array:
        """See `Scorer.score`."""
        return self._scorer.score(X)

    def judge(self, X: Array) -> tuple[Array, Array]:
        """See `Scorer.judge`."""
        return self._scorer.judge(X)

    def explain(self, row: Array, class_index: int) -> Array:
        """See `Scorer.explain`."""
        return self._scorer.explain(row, class_index)

    def replace(self, **changes: Any) -> "Bundle":
        """A checked copy with other fields, such as `thresholds`, `metrics` or `provenance`."""
        if "thresholds" in changes:
            changes["thresholds"] = tuple(map(float, changes["thresholds"]))
        return Bundle(**msgspec.structs.asdict(self) | changes)

    def save(self, path: str | Path, *, opener: Opener | None = None) -> None:
        """`opener` is as for `open`."""
        write_archive(self, Path(path), opener)


def _nests_within(value: Any, depth: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return depth >= 0 and all(_nests_within(each, depth - 1) for each in inner)


def shipped_bundles() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob(f"*{SUFFIX}"))}


def load_bundle(name_or_path: str | Path = "default") -> Bundle:
    """The shipped bundle of that name, or else the file at that path."""
    shipped = shipped_bundles()
    path = shipped.get(str(name_or_path), Path(name_or_path))
    try:
        found = path.is_file()
    except OSError as error:
        raise InputError(f"cannot read the bundle {path}: {error.strerror}") from error
    if not found:
        names = ", ".join(shipped) or "none"
        raise InputError(f"{name_or_path} is neither a file nor a shipped bundle ({names})")
    return read_archive(path, Bundle)
