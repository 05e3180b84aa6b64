"""The life cycle that all incidents share: evidence gathers, an incident opens, grows and closes.

Everything happens in the order of the packets' clock, so the result does not depend on how they were batched.
Only flagged snapshots, those of sources under suspicion, and selected rows are looked at one by one.
"""

import heapq
import itertools
from collections import OrderedDict, defaultdict
from collections.abc import Sequence

import numpy as np

from cloudidsd.decode.addresses import address_text
from cloudidsd.features.snapshots import Snapshots
from cloudidsd.incidents.activity import Activity, Claim
from cloudidsd.incidents.admission import Admission, Overflow
from cloudidsd.incidents.detector import (
    CountingDetector,
    Detector,
    ExchangeDetector,
    RecordDetector,
    Sieve,
    SnapshotDetector,
)
from cloudidsd.incidents.evidence import RecentHeaders
from cloudidsd.incidents.findings import Verdicts
from cloudidsd.incidents.observation import Observation, as_dicts
from cloudidsd.incidents.party import NETWORK, Address, Party, network_of
from cloudidsd.incidents.publisher import Publisher
from cloudidsd.incidents.site import within
from cloudidsd.jit import Array
from cloudidsd.protocols.exchanges import EXCHANGE
from cloudidsd.units import FOREVER, NEVER, SECOND

MAX_OPEN = 1024
MAX_REMEMBERED = 1024

Key = tuple[Detector, Party | None]
"""A detection and the party that it groups by. None is its overflow."""
_Sighting = tuple[Observation, Detector | None]

NO_EXCHANGES = np.zeros(0, EXCHANGE)
_ODD = 0x2545F4914F6CDD1D
_GROWTH_INTERVAL, _GROWTH_SLOWDOWN, _SLOWEST_GROWTH = 2 * SECOND, 10, 30 * SECOND


class IncidentTable:
    def __init__(
        self,
        publisher: Publisher,
        readers: Sequence[Detector] = (),
        recent: RecentHeaders | None = None,
        sieve: Sieve | None = None,
    ) -> None:
        self._publisher, self._readers, self._recent, self._sieve = publisher, readers, recent, sieve
        self._by_verdict = (None, *publisher.classifier.detectors)
        self._follows_source = np.array(
            [bool(each and not each.groups_by_target) for each in self._by_verdict]
        )
        self._follows_target = np.array([bool(each and each.groups_by_target) for each in self._by_verdict])
        self.watchlists = {
            detector: watchlist
            for detector in publisher.classifier.detectors
            if (watchlist := detector.new_watchlist()) is not None
        }
        self.verdict_counts = np.zeros(len(self._by_verdict), np.int64)
        self.crowded_out = 0
        self._open: OrderedDict[Key, Activity] = OrderedDict()
        self._by_party: dict[Address | None, dict[Key, Activity]] = {}
        self._remembered: OrderedDict[Key, Activity] = OrderedDict()  # not yet enough, or closed
        self._reviews: list[tuple[int, int, Key]] = []
        self._counters = [reader for reader in readers if isinstance(reader, CountingDetector)]
        self._counters_due = FOREVER
        self._postponed: list[tuple[int, int, Observation, Detector]] = []
        self._order = itertools.count()
        self._admissions: defaultdict[Detector, Admission] = defaultdict(Admission)
        self._ids: tuple[Array, Array] | None = None

    def warm_up(self) -> None:
        for counter in self._counters:
            counter.warm_up()

    def share_used(self) -> float:
        return len(self._open) / MAX_OPEN

    def take(
        self, snapshots: Snapshots, records: Array | None = None, exchanges: Array | None = None
    ) -> Verdicts:
        subjects, features = snapshots.subjects, snapshots.features
        verdicts, confidence = self._publisher.classifier.verdicts(features)
        self.verdict_counts += np.bincount(verdicts, minlength=len(self.verdict_counts))
        observations = self._selected(records, exchanges)
        watched = verdicts != 0
        if self.verdict_counts[1:].any():
            for watchlist in self.watchlists.values():
                watched |= watchlist.select(features)
        if not (self._open or observations or watched.any()):
            return Verdicts(snapshots, verdicts, confidence, np.zeros(len(subjects), np.uint64))
        sources, targets = (
            _digests(subjects[f"{end}_high"], subjects[f"{end}_low"]) for end in ("src", "dst")
        )
        incidents = self._incidents_of(subjects, sources, targets)
        watched |= self._is_followed(sources, self._follows_source[verdicts])
        watched |= self._is_followed(targets, self._follows_target[verdicts]) & (confidence > 0)
        rows = np.flatnonzero(watched)
        for row, fields in zip(rows.tolist(), as_dicts(subjects, rows), strict=True):
            seen = Observation(fields, features[row].copy(), confidence.item(row))
            observations.append((seen, self._by_verdict[verdicts.item(row)]))
        self._observe_in_order(observations)
        incidents = np.where(incidents, incidents, self._incidents_of(subjects, sources, targets))
        return Verdicts(snapshots, verdicts, confidence, incidents)

    def _is_followed(self, parties: Array, is_flagged: Array) -> Array:
        """The rows whose party has an incident, or may get one among these rows."""
        has_incident: Array = self._incident_of(parties) != 0
        return has_incident | np.isin(parties, parties[is_flagged]) if is_flagged.any() else has_incident

    def take_logged(self, records: Array, exchanges: Array) -> None:
        self._observe_in_order(self._selected(records, exchanges))

    def pass_time(self, clock: int) -> None:
        """Do all that was due before this moment."""
        if self._counters_due < clock:
            self._count([counter for counter in self._counters if counter.due < clock], NO_EXCHANGES, clock)
        while self._postponed and self._postponed[0][0] < clock:
            due, _, seen, detector = heapq.heappop(self._postponed)
            self._hold_reviews(due)
            self._file(seen, detector)
        self._hold_reviews(clock)

    def _count(self, counters: Sequence[CountingDetector], exchanges: Array, until: int) -> None:
        for counter in counters:
            self._postpone(counter.count(exchanges, until), counter)
        self._counters_due = min((counter.due for counter in self._counters), default=FOREVER)

    def _postpone(self, observations: Sequence[Observation], detector: Detector) -> None:
        for seen in observations:
            heapq.heappush(self._postponed, (seen.clock, next(self._order), seen, detector))

    def _hold_reviews(self, clock: int) -> None:
        while self._reviews and self._reviews[0][0] < clock:
            due, _, key = heapq.heappop(self._reviews)
            activity = self._open.get(key)
            if activity is None or activity.review_at != due:
                continue
            activity.review_at = FOREVER
            if due >= activity.active_at + activity.timeout:
                self._close(key, due)
                continue
            if activity.has_grown:
                self._publisher.publish(activity, due)
            self._schedule(key, activity.active_at + activity.timeout)

    def end_dismissed(self, clock: int) -> None:
        """End the incidents that the operator has closed, marked false or silenced."""
        publisher = self._publisher
        for key, activity in list(self._open.items()):
            if not (activity.announced and (incident := activity.incident)):
                continue
            if incident.id in publisher.site.false_alarms:
                activity.false_alarm = incident
                publisher.dismiss(activity, clock, "It was marked as a false alarm.")
            elif publisher.is_suppressed(activity, incident):
                publisher.dismiss(activity, clock, "It was silenced.")
            elif incident.id in publisher.site.closed:
                publisher.dismiss(activity, clock, "The operator closed it.")
                self._close(key, clock)

    def finish(self, clock: int) -> None:
        self._count(self._counters, NO_EXCHANGES, FOREVER)
        clock = max([clock, *(due + 1 for due, *_ in self._postponed)])
        self.pass_time(clock)
        for key in list(self._open):
            self._close(key, clock)

    def _selected(self, records: Array | None, exchanges: Array | None) -> list[_Sighting]:
        found: list[_Sighting] = []
        for reader in self._readers:
            reader.site = self._publisher.site
            if isinstance(reader, ExchangeDetector) and exchanges is not None and len(exchanges):
                found += [
                    (seen, reader)
                    for seen in reader.observations(exchanges, reader.select_exchanges(exchanges))
                ]
            if isinstance(reader, RecordDetector) and records is not None and len(records):
                found += [(seen, reader) for seen in reader.observations(records, reader.select(records))]
        if exchanges is not None and len(exchanges):
            self._count(self._counters, exchanges, NEVER)
            for owner, watchlist in self.watchlists.items():
                found += [(seen, owner) for seen in watchlist.select_exchanges(exchanges)]
        if self._sieve and records is not None:
            notes = self._sieve.notes(records, NO_EXCHANGES if exchanges is None else exchanges)
            found += [(note, None) for note in notes]
        return found

    def _observe_in_order(self, observations: list[_Sighting]) -> None:
        for seen, detector in sorted(observations, key=lambda pair: pair[0].clock):
            self._observe(seen, detector)

    def _observe(self, seen: Observation, detector: Detector | None) -> None:
        self.pass_time(seen.clock)
        if len(seen.row):
            overruled = [owner for owner, watchlist in self.watchlists.items() if watchlist.overrules(seen)]
            self._follow_up(seen, detector, overruled)
            if detector and detector not in overruled:
                self._file(seen, detector)
        elif isinstance(detector, SnapshotDetector):
            clock, site = seen.clock, self._publisher.site
            if news := self.watchlists[detector].hear(
                seen, site, lambda party: (detector, party) in self._open
            ):
                if news.clock > clock:
                    self._postpone([news], detector)
                else:
                    self._file(news, detector)
        elif detector:
            self._file(seen, detector)
        elif self._sieve and (sign := self._sieve.examine(seen)):
            self._file(*sign)

    def _file(self, seen: Observation, detector: Detector) -> None:
        key = (detector, seen.party or detector.party_of(seen, lambda party: (detector, party) in self._open))
        if key in self._open and self._open[key].is_ended_by(seen):
            self._close(key, seen.clock)
        if isinstance(detector, SnapshotDetector) and len(seen.row) and self._is_claimed(key, detector, seen):
            return
        if key in self._open:
            self._grow(key, seen)
        elif seen.is_grave:
            activity = detector.new_activity()
            activity.party = key[1]
            activity.add(seen)
            self._remembered.pop(key, None)
            self._begin(key, activity, seen)
        elif not self._is_told(key, seen):
            self._admit(key, seen)

    def _is_told(self, key: Key, seen: Observation) -> bool:
        detector, party = key
        return party is not None and any(
            other is not detector and activity.incident and detector.is_told_by(activity.incident, seen)
            for address in {party.address, seen.src, seen.dst}
            for (other, _), activity in self._involving(address)
        )

    def _follow_up(self, seen: Observation, detector: Detector | None, overruled: Sequence[Detector]) -> None:
        followers = set(overruled)
        for key, activity in self._involving(seen.src):
            if key[1] and key[1].is_source and key[0] not in overruled:
                followers.add(key[0])
                if key[0] is not detector:
                    activity.follow_up(seen)
                    self._note_growth(key, seen)
        for key, activity in list(self._by_party.get(seen.dst, {}).items()) if detector is None else ():
            if key[0].groups_by_target:
                activity.follow_up(seen)
                self._note_growth(key, seen)
        for owner, watchlist in self.watchlists.items():
            # Grave news opens an incident whatever else is going on.
            if owner not in followers and (revived := watchlist.revive(seen)):
                self._remembered.pop(key := (owner, Party(seen.src)), None)
                self._begin(key, revived, seen)
            elif owner is detector and owner not in overruled:
                watchlist.note(seen)

    def _involving(self, address: Address) -> list[tuple[Key, Activity]]:
        """The open activities that are grouped by this address, or by its network."""
        first = network_of(address)
        own, wider = self._by_party.get(address, {}), self._by_party.get(first)
        if not wider:
            return list(own.items())
        return [
            *own.items(),
            *(pair for pair in wider.items() if first != address and pair[0][1].scope == NETWORK),  # type: ignore[union-attr]
        ]

    def _is_claimed(self, key: Key, detector: SnapshotDetector, seen: Observation) -> bool:
        """One attack is one incident, though a fast scan can look like a flood."""
        if not detector.defers(seen, key in self._open):
            return False
        for address in dict.fromkeys((seen.src, seen.dst)):
            for (other, party), activity in self._involving(address):
                if other is detector or party is None:
                    continue
                if detector.is_fallback:
                    if address == (seen.src if party.is_source else seen.dst):
                        return True
                elif (claim := activity.claim(seen)) is not Claim.NONE:
                    if claim is Claim.HAND_OVER:
                        successor = detector.new_activity()
                        successor.party = key[1]
                        successor.inherit(self._remove((other, party)))
                        successor.add(seen)
                        self._begin(key, successor, seen)
                    return True
        return False

    def _grow(self, key: Key, seen: Observation) -> None:
        self._open.move_to_end(key)
        self._open[key].add(seen)
        self._gather_evidence(key, seen)
        self._note_growth(key, seen)

    def _admit(self, key: Key, seen: Observation) -> None:
        """Take an observation of a party that has no open incident."""
        detector, _ = key
        size = seen[detector.size_feature] if detector.size_feature and len(seen.row) else 1
        allowance = self._admissions[detector].allowance_for(seen.clock, size, lambda: self._is_grave(seen))
        if allowance is None:
            self.crowded_out += 1
            if (key := (detector, None)) in self._open:
                self._grow(key, seen)
            else:
                (overflow := Overflow(detector.main_kind)).add(seen)
                self._begin(key, overflow, seen)
            return
        activity = self._remembered.pop(key, None) or detector.new_activity()
        activity.party = key[1]
        if activity.observations and seen.clock - activity.active_at > activity.timeout:
            activity.restart()
        activity.add(seen)
        if activity.is_enough:
            allowance.spend(seen.clock)
            self._begin(key, activity, seen)
        else:
            self._remember(key, activity)

    def _is_grave(self, seen: Observation) -> bool:
        """Whether the source has proved its address, or is one of ours."""
        home = self._publisher.site.home_networks
        return seen.about("proven") or (bool(home) and within(address_text(*seen.src), home))

    def _begin(self, key: Key, activity: Activity, seen: Observation) -> None:
        if len(self._open) == MAX_OPEN:
            self._close(next(iter(self._open)), seen.clock)
        _, activity.party = key
        self._open[key] = self._by_party.setdefault(_address(key), {})[key] = activity
        self._ids = None
        self._gather_evidence(key, seen)
        self._publisher.publish(activity, seen.clock)
        self._schedule(key, seen.clock + activity.timeout)

    def _note_growth(self, key: Key, seen: Observation) -> None:
        activity = self._open[key]
        if activity.is_urgent:
            self._publisher.publish(activity, seen.clock)
        elif activity.has_grown:
            interval = min(max(_GROWTH_INTERVAL, activity.duration // _GROWTH_SLOWDOWN), _SLOWEST_GROWTH)
            self._schedule(key, max(activity.drawn_up_at + interval, seen.clock))

    def _schedule(self, key: Key, due: int) -> None:
        if due < self._open[key].review_at:
            self._open[key].review_at = due
            heapq.heappush(self._reviews, (due, next(self._order), key))

    def _close(self, key: Key, clock: int) -> None:
        activity = self._remove(key)
        self._publisher.publish(activity, clock, is_over=True)
        activity.restart()
        self._remember(key, activity)

    def _remove(self, key: Key) -> Activity:
        del self._by_party[address := _address(key)][key]
        if not self._by_party[address]:
            del self._by_party[address]
        self._ids = None
        return self._open.pop(key)

    def _remember(self, key: Key, activity: Activity) -> None:
        self._remembered[key] = activity
        if len(self._remembered) > MAX_REMEMBERED:
            self._remembered.popitem(last=False)

    def _gather_evidence(self, key: Key, seen: Observation) -> None:
        if self._recent:
            activity = self._open[key]
            activity.evidence.gather(self._recent, seen, key[0].groups_by_target, activity.first_seen)

    def _incidents_of(self, subjects: Array, sources: Array, targets: Array) -> Array:
        found = self._incident_of(sources)
        found = np.where(found, found, self._incident_of(targets))
        for end in ("src", "dst") if any(party and party.scope == NETWORK for _, party in self._open) else ():
            high, low = subjects[f"{end}_high"], subjects[f"{end}_low"]
            found = np.where(found, found, self._incident_of(_digests(high, np.where(high, 0, low & ~0xFF))))
        return found

    def _incident_of(self, digests: Array) -> Array:
        """For each address, the id of an open incident that is grouped by it, or 0."""
        if self._ids is None:
            known = [(one.party, one.incident) for one in self._open.values() if one.party and one.incident]
            # The other clients of a service that a crowd guesses at are no part of the incident.
            known = [
                (party, incident)
                for party, incident in known
                if party.is_source or party.scope in (None, NETWORK)
            ]
            halves = np.array([party.address for party, _ in known], np.int64).reshape(-1, 2)
            parties = _digests(halves[:, 0], halves[:, 1])
            ids = np.array([int(incident.id, 16) for _, incident in known], np.uint64)
            order = parties.argsort()
            self._ids = np.append(parties[order], 0), np.append(ids[order], np.uint64(0))
        parties, ids = self._ids
        places = np.searchsorted(parties[:-1], digests)
        return np.where(parties[places] == digests, ids[places], np.uint64(0))


def _address(key: Key) -> Address | None:
    return key[1].address if key[1] else None


def _digests(high: Array, low: Array) -> Array:
    """One number for each address."""
    digests: Array = low ^ high * _ODD
    return digests
