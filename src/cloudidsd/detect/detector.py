"""Verdicts to incidents.

Everything here happens in the order of the snapshots' clock, so the result does not depend on how they were
batched. Only flagged snapshots, and those of sources under suspicion, are looked at one by one.
"""

import heapq
import itertools
from collections import OrderedDict, defaultdict
from collections.abc import Callable

import numpy as np

from cloudidsd.decode.addresses import address_text
from cloudidsd.detect.admission import Admission
from cloudidsd.detect.case import Case
from cloudidsd.detect.clue import Clue
from cloudidsd.detect.evidence import RecentHeaders
from cloudidsd.detect.findings import Verdicts
from cloudidsd.detect.floods import Flood
from cloudidsd.detect.guessing import Guessing
from cloudidsd.detect.herald import Herald
from cloudidsd.detect.judge import DOS, NORMAL, VERDICTS
from cloudidsd.detect.oddities import Crowd, Oddity
from cloudidsd.detect.overlap import Key, Overlap, is_another_flood, overlap
from cloudidsd.detect.scans import Scan
from cloudidsd.detect.site import within
from cloudidsd.features.snapshots import Snapshots
from cloudidsd.jit import Array
from cloudidsd.units import FOREVER, SECOND

MAX_OPEN = 1024
MAX_REMEMBERED = 1024

_NEW_CASE: dict[str, Callable[[], Case]] = {
    "dos": Flood,
    "probe": Scan,
    "r2l": Guessing,
    "u2r": lambda: Oddity("privilege_escalation"),
    "anomaly": lambda: Oddity("anomaly"),
}
_CROWD_KINDS = {"dos": "ip_flood", "probe": "port_scan", "r2l": "brute_force", "u2r": "privilege_escalation"}
_SIZES = {"dos": "target_packets_2m", "probe": "source_misses_4h", "r2l": "channel_short_4h"}
_ODD = 0x2545F4914F6CDD1D
_FOLLOWED = ("probe", "r2l")
_GROWTH_INTERVAL, _GROWTH_SLOWDOWN, _SLOWEST_GROWTH = 2 * SECOND, 10, 30 * SECOND


class Detector:
    def __init__(self, herald: Herald, recent: RecentHeaders | None) -> None:
        self.herald = herald
        self.verdict_counts = np.zeros(len(VERDICTS), np.int64)
        self.crowded_out = 0
        self._recent = recent
        self._open: OrderedDict[Key, Case] = OrderedDict()
        self._remembered: OrderedDict[Key, Case] = OrderedDict()  # not yet ripe, or closed
        self._reviews: list[tuple[int, int, Key]] = []
        self._order = itertools.count()
        self._admissions: defaultdict[str, Admission] = defaultdict(Admission)
        self._parties: tuple[Array, Array] | None = None

    def share_used(self) -> float:
        return len(self._open) / MAX_OPEN

    def judge(self, snapshots: Snapshots) -> Verdicts:
        subjects, features = snapshots.subjects, snapshots.features
        verdicts, confidence = self.herald.judge.verdicts(features)
        self.verdict_counts += np.bincount(verdicts, minlength=len(VERDICTS))
        flagged = verdicts != NORMAL
        incidents = np.zeros(len(subjects), np.uint64)
        if self._open or flagged.any():
            sources, targets = (
                _digests(subjects[f"{end}_high"], subjects[f"{end}_low"]) for end in ("src", "dst")
            )
            incidents = self._incidents_of(sources, targets)
            suspects = sources[flagged & (verdicts != DOS)]
            watched = flagged | (self._incident_of(sources) != 0)
            rows = np.flatnonzero(watched | np.isin(sources, suspects) if len(suspects) else watched)
            for row, subject, verdict in zip(
                rows, subjects[rows].tolist(), verdicts[rows].tolist(), strict=True
            ):
                self._take(Clue(subject, features[row].copy(), confidence.item(row)), VERDICTS[verdict])
            incidents = np.where(incidents, incidents, self._incidents_of(sources, targets))
        return Verdicts(snapshots, verdicts, confidence, incidents)

    def pass_time(self, clock: int) -> None:
        """Hold the reviews that were due before this moment."""
        while self._reviews and self._reviews[0][0] < clock:
            due, _, key = heapq.heappop(self._reviews)
            case = self._open.get(key)
            if case is None or case.review_at != due:
                continue
            case.review_at = FOREVER
            if due >= case.active_at + case.patience:
                self._close(key, due)
                continue
            if case.has_grown:
                self.herald.tell(case, due)
            self._schedule(key, case, case.active_at + case.patience)

    def end_dismissed(self, clock: int) -> None:
        """End the incidents that the operator has closed, marked false or silenced."""
        site = self.herald.site
        for key, case in list(self._open.items()):
            if not (case.announced and case.incident):
                continue
            if case.incident.id in site.false_alarms:
                case.false_alarm = case.incident
                self.herald.dismiss(case, clock, "It was marked as a false alarm.")
            elif self.herald.is_suppressed(case, case.incident):
                self.herald.dismiss(case, clock, "It was silenced.")
            elif case.incident.id in site.closed:
                self.herald.dismiss(case, clock, "The operator closed it.")
                self._close(key, clock)

    def finish(self, clock: int) -> None:
        self.pass_time(clock)
        for key in list(self._open):
            self._close(key, clock)

    def _take(self, clue: Clue, category: str) -> None:
        self.pass_time(clue.clock)
        for followed in _FOLLOWED:
            if followed != category and (case := self._open.get((followed, clue.src))):
                case.follow_up(clue)
                self._note_growth((followed, clue.src), case, clue)
        if category == "normal":
            return
        if category == "dos" and is_another_flood(self._open, clue):
            self._close(("dos", clue.dst), clue.clock)
        key: Key = (category, clue.dst if category == "dos" else clue.src)
        match overlap(self._open, clue, category):
            case Overlap.WAS_A_FLOOD:
                self._take_over(("probe", clue.src), key, clue)
            case Overlap.NONE if key in self._open:
                self._grow(key, clue)
            case Overlap.NONE:
                self._admit(key, clue)

    def _grow(self, key: Key, clue: Clue) -> None:
        case = self._open[key]
        self._open.move_to_end(key)
        case.add(clue)
        self._gather_evidence(key[0], case, clue)
        self._note_growth(key, case, clue)

    def _admit(self, key: Key, clue: Clue) -> None:
        """Take a clue about a party that has no open incident."""
        category, _ = key
        allowance = self._admissions[category].allowance_for(
            clue.clock, _size(clue, category), lambda: self._is_grave(clue)
        )
        if allowance is None:
            self._add_to_crowd(category, clue)
            return
        case = self._remembered.pop(key, None) or _NEW_CASE[category]()
        if case.clues and clue.clock - case.active_at > case.patience:
            case.restart()
        case.add(clue)
        if case.is_ripe:
            allowance.spend(clue.clock)
            self._begin(key, case, clue)
        else:
            self._remember(key, case)

    def _add_to_crowd(self, category: str, clue: Clue) -> None:
        self.crowded_out += 1
        if (key := (category, None)) in self._open:
            self._grow(key, clue)
        else:
            crowd = Crowd(_CROWD_KINDS.get(category, category))
            crowd.add(clue)
            self._begin(key, crowd, clue)

    def _take_over(self, old: Key, new: Key, clue: Clue) -> None:
        """What began like a scan is a flood on many ports. It stays the same incident."""
        scan, flood = self._open.pop(old), Flood()
        flood.inherit(scan)
        flood.add(clue)
        self._begin(new, flood, clue)

    def _is_grave(self, clue: Clue) -> bool:
        """Whether the source has proved its address, or is one of ours."""
        home = self.herald.site.home_networks
        return clue.about("proven") or (bool(home) and within(address_text(*clue.src), home))

    def _begin(self, key: Key, case: Case, clue: Clue) -> None:
        if len(self._open) == MAX_OPEN:
            self._close(next(iter(self._open)), clue.clock)
        self._open[key], self._parties = case, None
        self._gather_evidence(key[0], case, clue)
        self.herald.tell(case, clue.clock)
        self._schedule(key, case, clue.clock + case.patience)

    def _note_growth(self, key: Key, case: Case, clue: Clue) -> None:
        if case.is_urgent:
            self.herald.tell(case, clue.clock)
        elif case.has_grown:
            interval = min(max(_GROWTH_INTERVAL, case.duration // _GROWTH_SLOWDOWN), _SLOWEST_GROWTH)
            self._schedule(key, case, max(case.drawn_up_at + interval, clue.clock))

    def _schedule(self, key: Key, case: Case, due: int) -> None:
        if due < case.review_at:
            case.review_at = due
            heapq.heappush(self._reviews, (due, next(self._order), key))

    def _close(self, key: Key, clock: int) -> None:
        case, self._parties = self._open.pop(key), None
        self.herald.tell(case, clock, is_over=True)
        case.restart()
        self._remember(key, case)

    def _remember(self, key: Key, case: Case) -> None:
        self._remembered[key] = case
        if len(self._remembered) > MAX_REMEMBERED:
            self._remembered.popitem(last=False)

    def _gather_evidence(self, category: str, case: Case, clue: Clue) -> None:
        if self._recent:
            case.evidence.gather(self._recent, clue, category, case.first_seen)

    def _incidents_of(self, sources: Array, targets: Array) -> Array:
        by_source = self._incident_of(sources)
        return np.where(by_source, by_source, self._incident_of(targets))

    def _incident_of(self, digests: Array) -> Array:
        """For each address, the id of an open incident that gathers by it, or 0."""
        if self._parties is None:
            cases = [
                (party, case.incident) for (_, party), case in self._open.items() if party and case.incident
            ]
            halves = np.array([party for party, _ in cases], np.int64).reshape(-1, 2)
            parties = _digests(halves[:, 0], halves[:, 1])
            ids = np.array([int(incident.id, 16) for _, incident in cases], np.uint64)
            order = parties.argsort()
            self._parties = np.append(parties[order], 0), np.append(ids[order], np.uint64(0))
        parties, ids = self._parties
        places = np.searchsorted(parties[:-1], digests)
        return np.where(parties[places] == digests, ids[places], np.uint64(0))


def _digests(high: Array, low: Array) -> Array:
    """One number for each address."""
    digests: Array = low ^ high * _ODD
    return digests


def _size(clue: Clue, category: str) -> float:
    return clue[_SIZES[category]] if category in _SIZES else 1
