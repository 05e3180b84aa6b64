"""The rows to learn from, each with how far it can be trusted."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from cloudidsd.detect.registry import verdict_names
from cloudidsd.errors import InputError
from cloudidsd.features.catalog import COLUMN, FEATURE_NAMES, KDD_WINDOW_NAMES
from cloudidsd.jit import Array
from cloudidsd.model.bundle import Bundle, Sample
from cloudidsd.model.learned import filled, sample_gaps, sample_rows
from cloudidsd.model.scorer import NORMAL
from cloudidsd.model.walks import TYPICAL_ROWS
from cloudidsd.storage.experience import read_experience
from cloudidsd.storage.incidents import open_central_log
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.search import Mark, Search

_ROWS_OF_AN_INCIDENT = 200
_REMEMBERED_ROWS = 6_000
KDD_WINDOWS = np.isin(FEATURE_NAMES, list(KDD_WINDOW_NAMES))
_ARRAYS = ("X", "lacking", "origins", "labels", "cases")


class Origin(IntEnum):
    SITE = 0
    """Nobody suspected it, and nobody vouched for it."""
    FALSE = 1
    """Flagged in an incident that the operator marked false."""
    TRUE = 2
    """Flagged in an incident that the operator marked true."""
    KNOWN = 3
    """An attack that the base bundle was trained on, and finds."""


@dataclass(frozen=True)
class Lessons:
    X: Array
    """Rows of the extractor's matrix. The site's own are in order of time."""
    lacking: Array
    """The cells of X that only stand in for a feature that was not measured. Nothing is learned from them."""
    origins: Array
    labels: Array
    """The class that each row was given."""
    cases: Array
    """A marked row's incident id, or a known attack's kind."""
    span: int = 0
    """The nanoseconds that the site's rows cover."""

    def take(self, rows: Array) -> "Lessons":
        return replace(self, **{name: getattr(self, name)[rows] for name in _ARRAYS})

    def have(self, features: Iterable[str]) -> Array:
        """Which rows were measured in all of these."""
        return np.asarray(~self.lacking[:, [COLUMN[name] for name in features]].any(axis=1))

    def of(self, *origins: Origin) -> "Lessons":
        return self.take(np.isin(self.origins, origins))

    def as_sample(self) -> Sample:
        """Typical rows for explanations, and the marked rows, which the behaviour base will let go."""
        site = _spread(np.flatnonzero(self.origins == Origin.SITE), TYPICAL_ROWS)
        marked = _spread(np.flatnonzero(np.isin(self.origins, [Origin.FALSE, Origin.TRUE])), _REMEMBERED_ROWS)
        rows = self.take(np.concatenate([site, marked]))
        kinds = (
            f"{Origin(o).name.lower()} {case}".strip()
            for o, case in zip(rows.origins, rows.cases, strict=True)
        )
        lacking = rows.lacking if rows.lacking.any() else None
        return Sample(FEATURE_NAMES, rows.X, tuple(rows.labels.tolist()), tuple(kinds), lacking)


def gather(state: StateDirectory, base: Bundle, earlier: Bundle | None) -> Lessons:
    """`earlier` is the bundle learned last time, which remembers the marked rows of then."""
    experience = read_experience(state, gap=np.nan)
    flagged = (experience.category != 0) & ~experience.nearby
    origins = np.select(
        [flagged & experience.normal, flagged & (experience.mark == Mark.TRUE), experience.normal],
        [Origin.FALSE, Origin.TRUE, Origin.SITE],
        -1,
    )
    labels = np.where(origins == Origin.SITE, NORMAL, np.array(verdict_names())[experience.category])
    ids, position = np.unique(np.where(origins > Origin.SITE, experience.incident, 0), return_inverse=True)
    cases = np.array([f"{key:016x}" if key else "" for key in ids.tolist()], str)[position]
    times = experience.subjects["time"][origins == Origin.SITE]
    stored = Lessons(
        np.nan_to_num(experience.features), np.isnan(experience.features), origins, labels, cases
    )
    parts = [_for_base(stored.take(origins >= 0), base), _known(base)]
    if earlier:
        remembered = _for_base(_remembered(state, earlier), base)
        # An incident's fresh rows replace the remembered ones, unless the behaviour base has thinned them.
        fuller = [c for c in np.unique(remembered.cases) if _count(remembered, c) > _count(parts[0], c)]
        parts = [
            parts[0].take(~np.isin(parts[0].cases, fuller)),
            parts[1],
            remembered.take(np.isin(remembered.cases, fuller)),
        ]
    arrays = {name: np.concatenate([getattr(p, name) for p in parts]) for name in _ARRAYS}
    lessons = Lessons(**arrays, span=int(np.ptp(times)) if len(times) else 0)
    is_marked = np.isin(lessons.origins, [Origin.FALSE, Origin.TRUE])
    marked = [
        _spread(np.flatnonzero(lessons.cases == c), _ROWS_OF_AN_INCIDENT)
        for c in np.unique(lessons.cases[is_marked])
    ]
    return lessons.take(np.concatenate([np.flatnonzero(~is_marked), *marked]))


def _for_base(rows: Lessons, base: Bundle) -> Lessons:
    """With their gaps filled. KDD's windows are gaps too, in rows from under a bundle that read none."""
    lacking = rows.lacking
    if KDD_WINDOW_NAMES.intersection(base.features):
        lacking = lacking | np.outer(rows.X[:, COLUMN["count"]] == 0, KDD_WINDOWS)
    return replace(rows, X=filled(rows.X, lacking, base), lacking=lacking)


def _count(lessons: Lessons, case: str) -> int:
    return int((lessons.cases == case).sum())


def _spread(rows: Array, most: int) -> Array:
    return rows[np.linspace(0, len(rows) - 1, most).round().astype(int)] if len(rows) > most else rows


def _known(base: Bundle) -> Lessons:
    if base.sample is None or set(base.sample.labels) <= {NORMAL}:
        raise InputError(
            f"the bundle {base.name} carries no known attacks to check against; import it again with --data"
        )
    X, labels = sample_rows(base), np.array(base.sample.labels)
    rows = Lessons(
        X, np.zeros(X.shape, bool), np.full(len(X), Origin.KNOWN), labels, np.array(base.sample.kinds)
    )
    return rows.take((labels != NORMAL) & (base.bind().judge(X)[0] != 0))


def _remembered(state: StateDirectory, earlier: Bundle) -> Lessons:
    """The log's marks rule. What was said of an incident that has left the log still holds."""
    said = [kind.partition(" ") for kind in earlier.sample.kinds] if earlier.sample else []
    cases = np.array([case for _, _, case in said], str)
    words = {"false": Origin.FALSE, "true": Origin.TRUE}
    origins = np.array([words.get(word, -1) for word, _, _ in said], int)
    with open_central_log(state) as log:
        wanted = set(cases.tolist())
        for entry in log.search(Search()):
            if entry.incident.id in wanted:
                origins[cases == entry.incident.id] = words.get(entry.mark.name.lower(), -1)
    labels = np.array(earlier.sample.labels if earlier.sample else (), str)
    return Lessons(sample_rows(earlier), sample_gaps(earlier), origins, labels, cases).take(origins >= 0)
