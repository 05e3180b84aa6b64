"""The parts that silence what the operator marked false."""

import numpy as np

from cloudidsd.features.catalog import FEATURE_NAMES, FEATURES
from cloudidsd.jit import Array
from cloudidsd.model.bundle import DEFAULT_THRESHOLD, Bundle
from cloudidsd.model.learned import sample_gaps, sample_rows
from cloudidsd.model.parts import BoundPart, Part
from cloudidsd.model.scorer import ANOMALY
from cloudidsd.training.encoding import Encoder, standardised
from cloudidsd.training.export import dense
from cloudidsd.training.site.lessons import KDD_WINDOWS, Lessons, Origin
from cloudidsd.training.site.likeness import likeness


def vetoes(base: Bundle, lessons: Lessons, random: np.random.RandomState) -> tuple[Part, ...]:
    """One for the rows that have the base's features, and one for those of each earlier catalog."""
    false = lessons.of(Origin.FALSE)
    whole = false.have(base.features)
    # The base cannot judge an older row, so there the verdict of that time counts.
    flagged = np.where(whole, base.bind().judge(false.X)[0] != 0, false.labels != ANOMALY)
    # A veto on the few old features that the base may read would be too wide, so it takes all that it can.
    comparable = ~sample_gaps(base).any(axis=0) & ~KDD_WINDOWS & ~false.lacking
    used = np.where(whole[:, None], np.isin(FEATURE_NAMES, base.features), comparable)
    attacks = lessons.of(Origin.KNOWN, Origin.TRUE)
    return tuple(
        _veto(
            base, np.flatnonzero(columns), false.X[flagged & (used == columns).all(axis=1)], attacks, random
        )
        for columns in np.unique(used[flagged], axis=0)
        if columns.any()
    )


def vetoed(bundle: Bundle, X: Array) -> Array:
    silenced = np.zeros(len(X), bool)
    for part in bundle.parts:
        if part.role == "veto":
            silenced |= BoundPart(part, FEATURES)(X)[0] > DEFAULT_THRESHOLD
    return silenced


def _veto(base: Bundle, used: Array, false: Array, attacks: Lessons, random: np.random.RandomState) -> Part:
    # The base's own rows set the scales, so that no row of the site can stretch them.
    rows = np.vstack([sample_rows(base), false])[:, used]
    scales = standardised(
        rows, [FEATURES[index] for index in used], 1.0 * (np.arange(len(rows)) < len(rows) - len(false))
    )
    encoder = Encoder(FEATURES, scales.columns, scales.stages)
    like = likeness(encoder, false, _at_their_nearest(attacks, false, encoder), random)
    # For every class: a false scan must not come back as a flood.
    classes = base.classes[1:]
    for_each = dense(np.ones((len(classes), 1)), np.zeros(len(classes)))
    return Part(like.columns, (*like.stages, for_each), classes, "veto", site=True)


def _at_their_nearest(attacks: Lessons, false: Array, encoder: Encoder) -> Array:
    """Each gap takes the value of the likest false row: what was not measured cannot tell the two apart."""
    X, examples = attacks.X.copy(), encoder(false)
    rows = np.flatnonzero(attacks.lacking[:, encoder.sources].any(axis=1))
    measured = ~attacks.lacking[rows][:, encoder.sources]
    distances = measured @ (examples**2).T - 2 * (encoder(X[rows]) * measured) @ examples.T
    X[rows] = np.where(attacks.lacking[rows], false[distances.argmin(axis=1)], X[rows])
    return X
