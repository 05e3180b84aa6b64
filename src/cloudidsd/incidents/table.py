"""The life cycle that all incidents share: evidence gathers, an incident opens, grows and closes.

Everything happens in the order of the packets' clock, so the result does not depend on how they were batched.
Only flagged snapshots, those of sources under suspicion, and selected rows are looked at one by one.
"""

import heapq
import itertools
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import cast

import numpy as np

from cloudidsd.connections.records import RECORD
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
    Timed,
    Watchlist,
)
from cloudidsd.incidents.evidence import RecentHeaders
from cloudidsd.incidents.findings import Verdicts
from cloudidsd.incidents.observation import Observation, as_dicts
from cloudidsd.incidents.parties import OpenParties
from cloudidsd.incidents.party import NETWORK, Address, Party, network_of
from cloudidsd.incidents.publisher import Publisher
from cloudidsd.incidents.site import Site, within
from cloudidsd.jit import Array
from cloudidsd.protocols.exchanges import EXCHANGE
from cloudidsd.units import FOREVER, NEVER, SECOND

MAX_OPEN = 1024
MAX_REMEMBERED = 1024

Key = tuple[Detector, Party | None]
"""A detection and the party that it groups by. None is its overflow."""
_Sighting = tuple[Timed, Detector | None]
"""An observation, or without a detector a note of the sieve's or a normal snapshot."""

_NONE_OPEN: dict[Key, Activity] = {}
NO_RECORDS, NO_EXCHANGES = np.zeros(0, RECORD), np.zeros(0, EXCHANGE)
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
        self.watchlists: dict[Detector, Watchlist] = {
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
        self._selectors = [each for each in readers if isinstance(each, RecordDetector | ExchangeDetector)]
        self._site: Site | None = None
        self._counters_due = FOREVER
        self._postponed: list[tuple[int, int, Observation, Detector]] = []
        self._order = itertools.count()
        self._admissions: defaultdict[Detector, Admission] = defaultdict(Admission)
        self._parties = OpenParties()

    def warm_up(self) -> None:
        for counter in self._counters:
            counter.warm_up()

    def share_used(self) -> float:
        return len(self._open) / MAX_OPEN

    def take(
        self, snapshots: Snapshots, records: Array = NO_RECORDS, exchanges: Array = NO_EXCHANGES
    ) -> Verdicts:
        subjects, features = snapshots.subjects, snapshots.features
        verdicts, confidence = self._publisher.classifier.verdicts(features)
        self.verdict_counts += np.bincount(verdicts, minlength=len(self.verdict_counts))
        observations = self._selected(records, exchanges)
        watched = verdicts != 0
        if self.verdict_counts[1:].any():
            for watchlist in self.watchlists.values():
                watched |= watchlist.select(features)
        if not (len(subjects) and (self._open or watched.any())):
            self._observe_in_order(observations)
            return Verdicts(snapshots, verdicts, confidence, self._parties.incidents_of(subjects))
        incidents, changes = self._parties.incidents_of(subjects), self._parties.changes
        watched |= self._parties.is_followed(subjects, "src", self._follows_source.take(verdicts))
        watched |= self._parties.is_followed(subjects, "dst", self._follows_target.take(verdicts)) & (
            confidence > 0
        )
        rows = np.flatnonzero(watched)
        self._observe_in_order(
            observations, self._sightings(snapshots, rows, confidence, verdicts) if len(rows) else ()
        )
        if self._parties.changes != changes:
            incidents = np.where(incidents, incidents, self._parties.incidents_of(subjects))
        return Verdicts(snapshots, verdicts, confidence, incidents)

    def _sightings(
        self, snapshots: Snapshots, rows: Array, confidence: Array, verdicts: Array
    ) -> Iterator[_Sighting]:
        """One at a time, so that most are let go while they are still in the processor's cache."""
        facts = (
            rows.tolist(),
            as_dicts(snapshots.subjects, rows),
            confidence[rows].tolist(),
            verdicts[rows].tolist(),
        )
        for row, fields, certainty, verdict in zip(*facts, strict=True):
            features = snapshots.features[row].copy()  # a view would keep the whole batch alive
            yield Observation(fields, features, certainty, verdict), self._by_verdict[verdict]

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
            self._schedule(key, activity, activity.active_at + activity.timeout)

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

    def _selected(self, records: Array, exchanges: Array) -> list[_Sighting]:
        if (site := self._publisher.site) is not self._site:
            self._site = site
            for reader in self._readers:
                reader.site = site
        found: list[_Sighting] = []
        for reader in self._selectors:
            if isinstance(reader, ExchangeDetector) and len(exchanges) and not reader.is_idle:
                chosen = reader.select_exchanges(exchanges)
                found += [(seen, reader) for seen in reader.observations(exchanges, chosen)]
            if isinstance(reader, RecordDetector) and len(records) and not reader.is_idle:
                found += [(seen, reader) for seen in reader.observations(records, reader.select(records))]
        if kinds := exchanges["kind"].tobytes():
            self._count([each for each in self._counters if each.exchange_kind in kinds], exchanges, NEVER)
            for owner, watchlist in self.watchlists.items():
                found += [(seen, owner) for seen in watchlist.select_exchanges(exchanges, kinds)]
        if self._sieve and (len(records) or len(exchanges)):
            found += [(note, None) for note in self._sieve.notes(records, exchanges)]
        return found

    def _observe_in_order(self, observations: list[_Sighting], snapshots: Iterable[_Sighting] = ()) -> None:
        clock, sightings = None, snapshots
        if observations:
            observations.sort(key=_clock)
            sightings = heapq.merge(observations, snapshots, key=_clock) if snapshots else observations
        for seen, detector in sightings:
            if seen.clock != clock:
                self.pass_time(clock := seen.clock)
            if not isinstance(seen, Observation):
                if self._sieve and (sign := self._sieve.examine(seen)):
                    self._file(*sign)
            elif seen.is_snapshot:
                self._take_snapshot(seen, cast("SnapshotDetector | None", detector))
            elif detector in self.watchlists:
                self._hear(seen, detector)
            elif detector:
                self._file(seen, detector)

    def _take_snapshot(self, seen: Observation, detector: SnapshotDetector | None) -> None:
        overruled = [owner for owner, watchlist in self.watchlists.items() if watchlist.overrules(seen)]
        self._follow_up(seen, detector, overruled)
        if detector and detector not in overruled:
            key = self._key_of(seen, detector)
            if not self._is_claimed(key, detector, seen):
                self._file_under(key, seen)

    def _hear(self, seen: Observation, detector: Detector) -> None:
        clock, site = seen.clock, self._publisher.site
        if news := self.watchlists[detector].hear(seen, site, lambda party: (detector, party) in self._open):
            if news.clock > clock:
                self._postpone([news], detector)
            else:
                self._file(news, detector)

    def _key_of(self, seen: Observation, detector: Detector) -> Key:
        """Ends the incident under that key, if this is another attack."""
        key = (detector, seen.party or detector.party_of(seen, lambda party: (detector, party) in self._open))
        if (activity := self._open.get(key)) and activity.is_ended_by(seen):
            self._close(key, seen.clock)
        return key

    def _file(self, seen: Observation, detector: Detector) -> None:
        self._file_under(self._key_of(seen, detector), seen)

    def _file_under(self, key: Key, seen: Observation) -> None:
        if activity := self._open.get(key):
            self._grow(key, activity, seen)
        elif seen.is_grave:
            activity = key[0].new_activity()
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
                    self._note_growth(key, activity, seen)
        for key, activity in (
            list(self._by_party.get(seen.dst, _NONE_OPEN).items()) if detector is None else ()
        ):
            if key[0].groups_by_target:
                activity.follow_up(seen)
                self._note_growth(key, activity, seen)
        for owner, watchlist in self.watchlists.items():
            # Grave news opens an incident whatever else is going on.
            if owner not in followers and (revived := watchlist.revive(seen)):
                self._remembered.pop(key := (owner, Party(seen.src)), None)
                self._begin(key, revived, seen)
            elif owner is detector and owner not in overruled:
                watchlist.note(seen)

    def _involving(self, address: Address) -> list[tuple[Key, Activity]]:
        """The open activities that are grouped by this address, or by its network."""
        own = self._by_party.get(address, _NONE_OPEN)
        if not (self._parties.has_networks and (wider := self._by_party.get(first := network_of(address)))):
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

    def _grow(self, key: Key, activity: Activity, seen: Observation) -> None:
        self._open.move_to_end(key)
        activity.add(seen)
        self._gather_evidence(key, activity, seen)
        self._note_growth(key, activity, seen)

    def _admit(self, key: Key, seen: Observation) -> None:
        """Take an observation of a party that has no open incident."""
        detector, _ = key
        size = seen[detector.size_feature] if detector.size_feature and seen.is_snapshot else 1
        allowance = self._admissions[detector].allowance_for(seen.clock, size, lambda: self._is_grave(seen))
        if allowance is None:
            self.crowded_out += 1
            if overflow := self._open.get(key := (detector, None)):
                self._grow(key, overflow, seen)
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
        self._gather_evidence(key, activity, seen)
        self._publisher.publish(activity, seen.clock)
        if activity.party and activity.incident:
            self._parties.add(key, activity.party, activity.incident.id)
        self._schedule(key, activity, seen.clock + activity.timeout)

    def _note_growth(self, key: Key, activity: Activity, seen: Observation) -> None:
        if activity.is_urgent:
            self._publisher.publish(activity, seen.clock)
        elif activity.has_grown and activity.review_at > activity.drawn_up_at + _GROWTH_INTERVAL:
            interval = min(max(_GROWTH_INTERVAL, activity.duration // _GROWTH_SLOWDOWN), _SLOWEST_GROWTH)
            self._schedule(key, activity, max(activity.drawn_up_at + interval, seen.clock))

    def _schedule(self, key: Key, activity: Activity, due: int) -> None:
        if due < activity.review_at:
            activity.review_at = due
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
        self._parties.remove(key)
        return self._open.pop(key)

    def _remember(self, key: Key, activity: Activity) -> None:
        self._remembered[key] = activity
        if len(self._remembered) > MAX_REMEMBERED:
            self._remembered.popitem(last=False)

    def _gather_evidence(self, key: Key, activity: Activity, seen: Observation) -> None:
        if self._recent:
            activity.evidence.gather(self._recent, seen, key[0].groups_by_target, activity.first_seen)


def _clock(sighting: _Sighting) -> int:
    return sighting[0].clock


def _address(key: Key) -> Address | None:
    return key[1].address if key[1] else None
