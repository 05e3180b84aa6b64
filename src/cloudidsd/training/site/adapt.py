"""A base bundle plus a site's lessons.

Only the operator's marks can take a detection away. Unmarked rows, which an attacker can supply, set the
baseline for anomalies and add to Bayes tables, and only where the base bundle itself sees no attack.
"""

import msgspec
import numpy as np

from cloudidsd.detect.registry import snapshot_detectors
from cloudidsd.features.catalog import FEATURES
from cloudidsd.incidents.classifier import SnapshotClassifier
from cloudidsd.jit import Array
from cloudidsd.model.bundle import Bundle
from cloudidsd.model.learned import with_parts
from cloudidsd.model.parts import Part
from cloudidsd.model.scorer import ANOMALY, ATTACK, NORMAL
from cloudidsd.model.stages import Bayes
from cloudidsd.training.encoding import Encoder
from cloudidsd.training.site.baseline import BASELINE_FEATURES, baseline, would_excuse
from cloudidsd.training.site.lessons import Lessons, Origin
from cloudidsd.training.site.veto import vetoes

# The most that each sort of row may add to a class's Bayes tables, as a share of what they hold.
_BAYES_SHARES = {Origin.SITE: 0.5, Origin.FALSE: 0.1, Origin.TRUE: 0.1}


def adapt(base: Bundle, lessons: Lessons, *, anomalies: bool, seed: int) -> tuple[Bundle, Array]:
    """The bundle, and which of the site's rows were set aside because they look like attacks."""
    random = np.random.RandomState(seed)
    veto = vetoes(base, lessons, random)
    suspect = _suspect(with_parts(base, (*base.parts, *veto)), lessons)
    lessons = lessons.take(~suspect)
    parts = [*(_with_more_counts(part, base, lessons) for part in base.parts), *veto]
    usual = lessons.take(lessons.have(BASELINE_FEATURES)).of(Origin.SITE, Origin.FALSE).X
    if anomalies and len(usual):
        parts.append(baseline(usual, random))
    return with_parts(base, tuple(parts)), suspect


def _suspect(bundle: Bundle, lessons: Lessons) -> Array:
    """Unmarked rows that are attacks by the bundle's verdict, or would excuse a confirmed anomaly."""
    suspect = SnapshotClassifier(bundle, snapshot_detectors()).verdicts(lessons.X)[0] != 0
    confirmed = lessons.of(Origin.TRUE)
    if len(odd := confirmed.X[confirmed.labels == ANOMALY]):
        suspect |= would_excuse(lessons.X, odd)
    unmarked: Array = suspect & (lessons.origins == Origin.SITE)
    return unmarked


def _with_more_counts(part: Part, base: Bundle, lessons: Lessons) -> Part:
    """A Bayes part with the site's rows counted in. Any other part is returned as it is."""
    at = next((index for index, stage in enumerate(part.stages) if isinstance(stage, Bayes)), None)
    if at is None or NORMAL not in part.classes:
        return part
    tables, encoder = part.stages[at], Encoder(FEATURES, part.columns, part.stages[:at])
    assert isinstance(tables, Bayes)
    lessons = lessons.take(lessons.have(column.feature for column in part.columns))
    held = tables.counts[:, 0].sum(axis=1)
    doubted = (lessons.origins == Origin.SITE) & (base.bind().judge(lessons.X)[0] != 0)
    labels = np.where(
        lessons.origins == Origin.TRUE, ATTACK if ATTACK in part.classes else lessons.labels, NORMAL
    )
    for origin, share in _BAYES_SHARES.items():
        for index, name in enumerate(part.classes):
            if len(X := lessons.X[(lessons.origins == origin) & (labels == name) & ~doubted]):
                weight = min(1, share * held[index] / len(X))
                tables = tables.updated(encoder(X).T, np.full(len(X), index), np.full(len(X), weight))
    return msgspec.structs.replace(
        part, stages=(*part.stages[:at], tables, *part.stages[at + 1 :]), site=True
    )
