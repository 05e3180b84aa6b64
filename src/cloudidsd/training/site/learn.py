"""Learns a bundle for a site, and examines it before it may be promoted."""

import logging
from pathlib import Path

import msgspec
import numpy as np

from cloudidsd.detect.registry import snapshot_detectors, verdict_names
from cloudidsd.errors import InputError
from cloudidsd.incidents.classifier import SnapshotClassifier
from cloudidsd.jit import Array
from cloudidsd.model.bundle import MAX_NAME, Bundle, load_bundle, shipped_bundles
from cloudidsd.model.promoted import promoted_path
from cloudidsd.model.scorer import ANOMALY, ATTACK, NORMAL
from cloudidsd.storage.incidents import open_central_log
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.search import Mark, Search
from cloudidsd.training.evaluation import Acceptance, acceptance_test
from cloudidsd.training.progress import advance
from cloudidsd.training.site.adapt import adapt
from cloudidsd.training.site.lessons import Lessons, Origin, gather
from cloudidsd.training.site.veto import vetoed
from cloudidsd.units import HOUR

FOLDS = 4
REQUIRED_QUIET = 0.99
REQUIRED_OF_EACH = 0.75
_STRETCHES = 20  # of time; rows of one moment are too alike to test each other
_LEAST_FOR_EACH = 8
_log = logging.getLogger(__name__)


class Outcome(msgspec.Struct, frozen=True):
    """What becomes of the rows of one marked incident, or one kind of known attack."""

    rows: int
    flagged: int


class Report(msgspec.Struct, frozen=True):
    base: str
    site_rows: int
    hours: float
    set_aside: int
    """Unmarked rows that look like attacks, and were not learned as normal."""
    acceptance: dict[str, Acceptance]
    quiet: Acceptance | None
    """Whether held-out rows of the site stay within the baseline; None if none was asked for."""
    anomalies: bool
    false_alarms: dict[str, Outcome]
    confirmed: dict[str, Outcome]
    known: dict[str, Outcome]
    objections: list[str]
    """Why the bundle must not be promoted. Empty if it may."""
    unlearned: list[str] = []
    """Incidents marked false of which there is no row to learn from."""


def learn(
    state: StateDirectory, model: str | None = None, *, anomalies: bool = True, seed: int = 0
) -> tuple[Bundle, Report]:
    """Always from a base bundle, never on top of a learned one, so that mistakes do not pile up.

    The base is `model`, else the one that the promoted bundle started from, else the default.
    """
    earlier = _earlier(state)
    model = model or str(earlier.provenance.get("base", "default") if earlier else "default")
    base = load_bundle(model)
    base.bind()
    if "base" in base.provenance or any(part.site for part in base.parts):
        raise InputError(f"{model} was itself learned at a site; name the bundle that it started from")
    lessons = gather(state, base, earlier)
    if not len(lessons.of(Origin.SITE, Origin.FALSE).X):
        raise InputError(f"the behaviour base in {state.path} has no row yet that may be learned as normal")

    verdicts = _cross_validate(base, lessons, anomalies, seed)
    advance("Learning", FOLDS, FOLDS + 1)
    bundle, suspect = adapt(base, lessons, anomalies=anomalies, seed=seed)
    usual = (lessons.origins == Origin.SITE) & ~suspect
    # Wrong anomalies would cost more than the baseline is worth, but are no reason to keep a false alarm.
    quiet = (
        acceptance_test((verdicts[usual] != ANOMALY).sum(), usual.sum(), REQUIRED_QUIET)
        if anomalies
        else None
    )
    if quiet and not quiet.accepted:
        verdicts = _cross_validate(base, lessons, False, seed)
        bundle, _ = adapt(base, lessons, anomalies=False, seed=seed)

    report = _examine(bundle, lessons.take(~suspect), verdicts[~suspect], base, int(suspect.sum()), quiet)
    report = _with_unlearned(report, state)
    origin = model if model in shipped_bundles() else str(Path(model).resolve())
    return bundle.replace(
        name=f"{base.name[: MAX_NAME // 2]}+site",
        sample=lessons.take(~suspect).as_sample(),
        provenance=base.provenance | {"base": origin},
        metrics={"learning": msgspec.to_builtins(report)},
    ), report


def _with_unlearned(report: Report, state: StateDirectory) -> Report:
    """A storm leaves rows of only some of its incidents, so one that has none need not hold up the rest."""
    with open_central_log(state) as log:
        missing = [e for e in log.search(Search(mark=Mark.FALSE)) if e.incident.id not in report.false_alarms]
    objections = report.objections
    if lacking := [entry for entry in missing if entry.is_open or not report.false_alarms]:
        key = lacking[0].incident.id
        objection = (
            f"the behaviour base has no row of the false alarm {key}: if it is new, try again in a minute, "
            f"and otherwise use `alerts silence {key}` and `alerts mark {key} none`"
        )
        objections = [*objections, objection]
    return msgspec.structs.replace(report, objections=objections, unlearned=[e.incident.id for e in missing])


def _earlier(state: StateDirectory) -> Bundle | None:
    path = promoted_path(state.path)
    try:
        return load_bundle(path) if path.exists() else None
    except (InputError, OSError) as error:
        _log.warning("starting afresh, since the promoted bundle cannot be read: %s", error)
        return None


def _verdicts(bundle: Bundle, base: Bundle, lessons: Lessons) -> Array:
    """The pipeline's verdicts, but the bundle's own on known attacks, which may lack some features.

    So may a marked row from before an upgrade. If the base cannot judge it, it is what it was, unless vetoed.
    """
    pipelines = np.array(verdict_names())[
        SnapshotClassifier(bundle, snapshot_detectors()).verdicts(lessons.X)[0]
    ]
    own = np.array(bundle.classes)[bundle.bind().judge(lessons.X)[0]]
    unjudged = ~lessons.have(base.features) & (lessons.labels != ANOMALY)
    older = np.where(unjudged & ~vetoed(bundle, lessons.X), lessons.labels, own)
    is_older = (lessons.origins != Origin.SITE) & lessons.lacking.any(axis=1) & (pipelines == NORMAL)
    return np.select([lessons.origins == Origin.KNOWN, is_older], [own, older], pipelines)


def _cross_validate(base: Bundle, lessons: Lessons, anomalies: bool, seed: int) -> Array:
    """Each row's verdict by a bundle that was learned without it."""
    position = np.arange(len(lessons.X))
    site = lessons.origins == Origin.SITE
    fold = np.where(site, (np.cumsum(site) - 1) * _STRETCHES // max(site.sum(), 1), position) % FOLDS
    verdicts = np.full(len(fold), NORMAL, object)
    for held in range(FOLDS):
        advance("Learning", held, FOLDS + 1)
        trial, _ = adapt(base, lessons.take(fold != held), anomalies=anomalies, seed=seed)
        verdicts[fold == held] = _verdicts(trial, base, lessons.take(fold == held))
    return verdicts.astype(str)


def _examine(
    bundle: Bundle, lessons: Lessons, held_out: Array, base: Bundle, set_aside: int, quiet: Acceptance | None
) -> Report:
    site, known = lessons.origins == Origin.SITE, lessons.origins == Origin.KNOWN
    found = held_out != NORMAL
    # A flood that is only an anomaly now is not "still found".
    found[known] &= (held_out[known] != ANOMALY) | (lessons.labels[known] == ANOMALY)
    final = _verdicts(bundle, base, lessons) != NORMAL
    # A false alarm that cannot be silenced is reported as such, and does not hold up the others.
    harmless = site | ((lessons.origins == Origin.FALSE) & ~final)

    def outcomes(origin: Origin, flagged: Array) -> dict[str, Outcome]:
        rows = lessons.origins == origin
        cases, flagged = lessons.cases[rows], flagged[rows]
        return {
            str(c): Outcome(int((cases == c).sum()), int(flagged[cases == c].sum())) for c in np.unique(cases)
        }

    acceptance = {
        NORMAL: acceptance_test((~found[harmless]).sum(), harmless.sum()),
        ATTACK: acceptance_test(found[known].sum(), known.sum()),
    }
    confirmed, kinds = outcomes(Origin.TRUE, final), outcomes(Origin.KNOWN, found)
    objections = [
        f"{test.right:,} of {test.rows:,} {name} rows right does not show more than {test.required:.0%}"
        for name, test in acceptance.items()
        if not test.accepted
    ]
    objections += [
        f"only {outcome.flagged} of {outcome.rows} rows of {what} {name} are still found"
        for what, least, group in (
            ("the known attack", _LEAST_FOR_EACH, kinds),
            ("the confirmed incident", 1, confirmed),
        )
        for name, outcome in group.items()
        if outcome.rows >= least and outcome.flagged < REQUIRED_OF_EACH * outcome.rows
    ]
    if set_aside > site.sum():
        objections.append("most unmarked rows look like attacks")
    return Report(
        base=base.name,
        site_rows=int(site.sum()),
        hours=round(lessons.span / HOUR, 2),
        set_aside=set_aside,
        acceptance=acceptance,
        quiet=quiet,
        anomalies=bool(quiet and quiet.accepted),
        false_alarms=outcomes(Origin.FALSE, final),
        confirmed=confirmed,
        known=kinds,
        objections=objections,
    )
