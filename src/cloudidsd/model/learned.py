"""A learned bundle is a base bundle plus a site's own parts. After an upgrade, they join the new base."""

import logging
from pathlib import Path

import msgspec
import numpy as np

from cloudidsd.errors import InputError
from cloudidsd.features.catalog import COLUMN, FEATURE_NAMES, FEATURES
from cloudidsd.jit import Array
from cloudidsd.model.bundle import (
    DEFAULT_THRESHOLD,
    Bundle,
    Sample,
    describe_columns,
    load_bundle,
    rearrange,
    shipped_bundles,
)
from cloudidsd.model.parts import Part
from cloudidsd.model.scorer import CLASSES, NORMAL
from cloudidsd.model.stages import Bayes, Dense, Distances, Excess, Rescale

_log = logging.getLogger(__name__)


def load_to_run(name_or_path: str | Path) -> Bundle:
    """Like `load_bundle`, but a learned bundle runs on today's version of its shipped base."""
    bundle, news = carried_over(load_bundle(name_or_path))
    if news:
        _log.info("%s", news)
    return bundle


def carried_over(stored: Bundle) -> tuple[Bundle, str]:
    """The bundle to run, and a line for the log if that is not the stored one."""
    origin = str(stored.provenance.get("base"))
    if origin not in shipped_bundles() or _is_built_on(stored, base := load_bundle(origin)):
        return stored, ""
    own = [_on(base, part) for part in stored.parts if _is_the_sites(part)]
    rows, lacking = sample_rows(stored), sample_gaps(stored)
    normal = np.array(stored.sample.labels if stored.sample else (), str) == NORMAL
    labels = (NORMAL,) * int(normal.sum())
    try:
        bundle = with_parts(base, (*base.parts, *own)).replace(
            name=stored.name,
            provenance=base.provenance | {"base": origin},
            metrics=stored.metrics,
            sample=Sample(FEATURE_NAMES, filled(rows, lacking, base)[normal], labels, labels),
        )
    except ValueError as error:
        raise InputError(f"the bundle {stored.name} does not fit today's {origin}: {error}") from error
    return bundle, (
        f"bundle {stored.name!r} was learned on another version of {origin!r}, "
        "so today's runs, with this site's vetoes and baseline"
    )


def with_parts(base: Bundle, parts: tuple[Part, ...]) -> Bundle:
    """`base` with these parts instead of its own, and the features and classes that they need."""
    used = [*base.features, *(column.feature for part in parts for column in part.columns)]
    classes = tuple(c for c in CLASSES if c in base.classes or any(c in part.classes for part in parts))
    thresholds = dict(zip(base.classes, base.thresholds, strict=True))
    return base.replace(
        features=tuple(dict.fromkeys(used)),
        vocabularies={feature.name: feature.values for feature in FEATURES if feature.values},
        classes=classes,
        thresholds=[thresholds.get(name, DEFAULT_THRESHOLD) for name in classes],
        parts=parts,
        sample=None,
    )


def sample_rows(bundle: Bundle) -> Array:
    """A bundle's sample as rows of the extractor's matrix."""
    if bundle.sample is None:
        return np.empty((0, len(FEATURES)), np.float32)
    return rearrange(bundle.sample.X, describe_columns(bundle.sample.features, bundle.vocabularies), FEATURES)


def sample_gaps(bundle: Bundle) -> Array:
    """Which cells of `sample_rows` were never measured."""
    if (sample := bundle.sample) is None:
        return np.empty((0, len(FEATURES)), bool)
    measured = np.ones(sample.X.shape, bool) if sample.lacking is None else ~sample.lacking
    old, new = describe_columns(sample.features, {}), describe_columns(FEATURE_NAMES, {})
    gaps: Array = rearrange(measured, old, new) == 0
    return gaps


def filled(X: Array, lacking: Array, base: Bundle) -> Array:
    """With the median of the base's normal rows in each gap, where 0 might speak of an attack."""
    if base.sample is None or NORMAL not in base.sample.labels:
        return X
    normal = sample_rows(base)[np.array(base.sample.labels) == NORMAL]
    return np.where(lacking, np.quantile(normal, 0.5, axis=0, method="lower"), X)


def _is_the_sites(part: Part) -> bool:
    """Bayes tables are the base's, even with the site's rows counted in."""
    return part.site and not any(isinstance(stage, Bayes) for stage in part.stages)


def _is_built_on(learned: Bundle, base: Bundle) -> bool:
    """By content, as bundles have no version. A Bayes table's first counts show only in the provenance."""

    def content(bundle: Bundle) -> bytes:
        parts = [
            (part.columns, part.classes, [s.edges if isinstance(s, Bayes) else s for s in part.stages])
            for part in bundle.parts
            if not _is_the_sites(part)
        ]
        thresholds = dict(zip(bundle.classes, bundle.thresholds, strict=True))
        notes = bundle.provenance | {"base": None}
        return msgspec.msgpack.encode(
            [parts, [thresholds.get(name) for name in base.classes], notes], enc_hook=np.ndarray.tobytes
        )

    return content(learned) == content(base)


def _on(base: Bundle, part: Part) -> Part:
    """A veto holds for every class, so also for those that are new in `base`."""
    part = _without_retired_features(part)
    if part.role != "veto":
        return part
    classes = base.classes[1:]
    first = np.eye(1, len(part.classes), dtype=np.float32).repeat(len(classes), axis=0)
    for_each = Dense(first, np.zeros(len(classes), np.float32))
    return msgspec.structs.replace(part, stages=(*part.stages, for_each), classes=classes)


def _without_retired_features(part: Part) -> Part:
    """A veto and a baseline both sum over scaled columns, so they can do without some."""
    kept = [index for index, column in enumerate(part.columns) if column.feature in COLUMN]
    measure: Distances | Excess
    match part.stages:
        case Rescale() as scaling, Distances(centres, scale), *rest:
            measure = Distances(centres.take(kept, axis=1), scale)
        case Rescale() as scaling, Excess(ceilings), *rest:
            measure = Excess(ceilings.take(kept, axis=1))
        case _:
            return part
    scaling = Rescale(scaling.logged[kept], scaling.centre[kept], scaling.scale[kept])
    columns = tuple(part.columns[index] for index in kept)
    return msgspec.structs.replace(part, columns=columns, stages=(scaling, measure, *rest))
