"""The behaviour base as a learner needs it: each row with what became of its incident."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from cloudidsd.decode.addresses import address_halves
from cloudidsd.detect.registry import kind_of
from cloudidsd.errors import InputError
from cloudidsd.features import catalog
from cloudidsd.incidents.incident import Incident
from cloudidsd.jit import Array
from cloudidsd.storage.behaviour import BEHAVIOUR_BASE, BehaviourBase
from cloudidsd.storage.incidents import Entry, open_central_log
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.search import Mark, Search
from cloudidsd.storage.sqlite import Sqlite
from cloudidsd.units import HOUR, MINUTE

# An attack starts before the first connection that is flagged: by seconds for a flood, by far more for a
# slow scan. A flood's margin is short because it takes in all of the target's clients.
ATTACKER_MARGIN = HOUR
TARGET_MARGIN = MINUTE
_NO_ROWS = np.zeros(0, np.intp)


@dataclass(frozen=True, slots=True)
class Experience:
    """Arrays with one entry for each row, oldest first."""

    names: tuple[str, ...]
    features: Array
    subjects: Array
    category: Array
    confidence: Array
    incident: Array
    """uint64: the id of the incident that the row is tied to, or 0."""
    nearby: Array
    """The row only involves that incident's parties at about its time. It may be harmless or not."""
    mark: Array
    """int8: that incident's `Mark`."""

    @property
    def normal(self) -> Array:
        """The rows that may be learned as normal."""
        unsuspected = (self.category == 0) & (self.incident == 0)
        normal: Array = unsuspected | (self.mark == Mark.FALSE)
        return normal


def read_experience(
    state: StateDirectory, names: Sequence[str] | None = None, *, gap: float = 0
) -> Experience:
    """Safe beside a running daemon. A row that was stored before a feature existed has `gap` for it."""
    names = tuple(catalog.FEATURE_NAMES if names is None else names)
    if not state.behaviour.exists():
        raise InputError(f"no behaviour base in {state.path} yet")
    # Rows are read before incidents, so that an incident which opens meanwhile is not missed.
    with closing(Sqlite(state.behaviour, BEHAVIOUR_BASE, write=False)) as database:
        rows = BehaviourBase(database).read(names, gap=gap)
    subjects, size = rows.snapshots.subjects, len(rows.category)
    experience = Experience(
        names, rows.snapshots.features, subjects, rows.category, rows.confidence, rows.incident,
        nearby=np.zeros(size, bool), mark=np.zeros(size, np.int8),
    )  # fmt: skip
    if size:
        first, last = int(subjects["time"][0]), int(subjects["time"][-1])
        with open_central_log(state) as log:
            _tie(experience, log.search(Search(since=first - ATTACKER_MARGIN, until=last + ATTACKER_MARGIN)))
    return experience


def _tie(experience: Experience, entries: Iterable[Entry]) -> None:
    parties, own_rows = Parties(experience.subjects), _grouped(experience.incident.tolist())
    untied = experience.incident == 0
    for entry in entries:
        key = int(entry.incident.id, 16)
        near = parties.rows_near(entry.incident)
        if not len(near) and key not in own_rows:
            continue
        near = near[untied[near]]
        if entry.mark is Mark.FALSE:
            near = near[experience.incident[near] == 0]  # a false alarm does not clear another's suspects
        experience.incident[near], experience.nearby[near] = key, True
        for rows in (near, own_rows.get(key, _NO_ROWS)):
            experience.mark[rows] = entry.mark


class Parties:
    """Finds the rows that involve an incident's parties. The subjects must be in time order."""

    def __init__(self, subjects: Array) -> None:
        self._times = np.ascontiguousarray(subjects["time"])
        self._from = _grouped(subjects[["src_high", "src_low"]].tolist())
        self._to = _grouped(subjects[["dst_high", "dst_low"]].tolist())

    def rows_near(self, incident: Incident) -> Array:
        return np.concatenate([_NO_ROWS, *self._matches(incident)])

    def _matches(self, incident: Incident) -> Iterator[Array]:
        attacker, target = address_halves(incident.attacker), address_halves(incident.target)
        if attacker in self._from:
            yield self._during(self._from[attacker], incident, ATTACKER_MARGIN)
        if attacker in self._to:  # replies, where the request was not seen
            yield self._during(self._to[attacker], incident, TARGET_MARGIN)
        if target in self._to and (incident.attackers > 1 or kind_of(incident.kind).taints_target):
            yield self._during(self._to[target], incident, TARGET_MARGIN)

    def _during(self, rows: Array, incident: Incident, margin: int) -> Array:
        first, last = np.searchsorted(
            self._times, [incident.first_seen - margin, incident.last_seen + margin]
        )
        return rows[np.searchsorted(rows, first) : np.searchsorted(rows, last)]


def forget(base: BehaviourBase, entries: Sequence[Entry]) -> None:
    """Delete the rows near incidents that are leaving the log, which would otherwise pass as normal."""
    if incidents := [entry.incident for entry in entries if entry.mark is not Mark.FALSE]:
        first = min(incident.first_seen for incident in incidents) - ATTACKER_MARGIN
        last = max(incident.last_seen for incident in incidents) + ATTACKER_MARGIN
        rows = base.read((), (first, last))
        parties = Parties(rows.snapshots.subjects)
        near = np.zeros(len(rows.incident), bool)
        for incident in incidents:
            near[parties.rows_near(incident)] = True
        base.remove(rows.snapshots.subjects[near & (rows.incident == 0)])


def _grouped(keys: list[object]) -> dict[object, Array]:
    positions = defaultdict(list)
    for position, key in enumerate(keys):
        positions[key].append(position)
    return {key: np.array(rows, np.intp) for key, rows in positions.items()}
