"""Frames in, incidents out. It does no I/O and runs on packet time, for live capture and replay alike."""

from collections.abc import Iterable, Iterator

import numpy as np

from cloudidsd.arrays import copied, joined, picked
from cloudidsd.behaviour.examiner import Examiner
from cloudidsd.behaviour.habits import Habits
from cloudidsd.bitcode import load_without_bitcode
from cloudidsd.capture.frames import FRAME, MAX_BATCH, Frames
from cloudidsd.connections.reports import REPORT, TICK_LENGTH
from cloudidsd.connections.tracker import MAX_CONNECTIONS, Tracker
from cloudidsd.decode.decoder import Decoder
from cloudidsd.detect.registry import KINDS, record_detectors, snapshot_detectors, verdict_names
from cloudidsd.features.sampler import MAX_HELD, SnapshotSampler
from cloudidsd.incidents import home
from cloudidsd.incidents.classifier import SnapshotClassifier
from cloudidsd.incidents.evidence import RecentHeaders
from cloudidsd.incidents.findings import Findings, Statistics, Verdicts
from cloudidsd.incidents.incident import Incident
from cloudidsd.incidents.publisher import Publisher
from cloudidsd.incidents.site import Site
from cloudidsd.incidents.table import NO_EXCHANGES, NO_RECORDS, IncidentTable
from cloudidsd.jit import Array
from cloudidsd.model.bundle import Bundle
from cloudidsd.protocols.exchanges import LOGIN
from cloudidsd.protocols.reader import ProtocolReader
from cloudidsd.protocols.traffic import NO_DATA, NO_PACKETS, Reading, read_packets
from cloudidsd.units import HOUR, MINUTE, NEVER

_BYTES_IN_A_PART = 1 << 20
_Work = Iterator[None]
"""It pauses whenever so much has been found that it is better handed out."""


def _classifier(bundle: Bundle, site: Site) -> SnapshotClassifier:
    return SnapshotClassifier(bundle, snapshot_detectors(), site.minimums)


def _during(rows: Array, times: Array) -> Array:
    is_within = (rows["time"] >= times[0]) & (rows["time"] <= times[-1])
    return rows if is_within.all() else picked(rows, is_within)


class _Unjudged:
    """Judging has a fixed cost, so what is read waits for the next tick, or until there is much of it."""

    def __init__(self) -> None:
        self.frames = self.size = 0
        self._rows: list[tuple[Array, Array]] = []

    def add(self, reading: Reading) -> None:
        self._rows.append((reading.records, reading.exchanges))
        self.size += reading.records.nbytes + reading.exchanges.nbytes

    def take(self) -> tuple[Array, Array]:
        records, exchanges = zip(*self._rows or [(NO_RECORDS, NO_EXCHANGES)], strict=True)
        self._rows, self.size = [], 0
        return joined(records), joined(exchanges)


class Pipeline:
    def __init__(
        self,
        bundle: Bundle,
        site: Site | None = None,
        *,
        max_connections: int = MAX_CONNECTIONS,
        keep_evidence: bool = False,
        habits: Habits | None = None,
        store_habits_every: int = 5 * MINUTE,
    ) -> None:
        """Given `habits`, it goes on learning them, and hands them out to be stored."""
        load_without_bitcode()
        site, readers = site or Site(), record_detectors()
        self._decoder = Decoder(site.tunnel_sources)
        self._tracker = Tracker(max_connections, every_end=True, spare_floods=True)
        self._protocols = ProtocolReader(self._decoder.heads, site.proxies, max_connections)
        self._sampler = SnapshotSampler()
        self._sampler.compute_only(bundle.features)
        self._recent = RecentHeaders() if keep_evidence else None
        self._publisher = Publisher(_classifier(bundle, site), site, KINDS)
        self._examiner, self._habits_interval = Examiner(readers, self._publisher, habits), store_habits_every
        self._incidents = IncidentTable(self._publisher, readers, self._recent, self._examiner)
        self._unjudged, self._judged_tick = _Unjudged(), NEVER
        self._verdicts: list[Verdicts] = []
        self._records: list[Array] = []
        self._logins: list[Array] = []

    def warm_up(self) -> None:
        """Load or compile every kernel, so that the first packet does not wait for that."""
        self._sampler.count(np.zeros(0, REPORT))
        self.feed(Frames(NO_DATA, np.zeros(0, FRAME)))
        self._publisher.classifier.warm_up()
        self._incidents.warm_up()
        home.warm_up()
        self._examiner.warm_up()
        if self._recent:
            self._recent.warm_up()

    def reconfigure(self, bundle: Bundle, site: Site) -> None:
        """Open incidents stay, unless the site ends them. If the bundle is refused, nothing changes."""
        self._catch_up()
        self._publisher.classifier, self._publisher.site = _classifier(bundle, site), site
        self._sampler.compute_only(bundle.features)
        self._incidents.end_dismissed(self._tracker.clock)
        self._examiner.follow_marks()
        self._decoder.open_tunnels_from(site.tunnel_sources)
        self._protocols.trust(site.proxies)

    def recall(self, incidents: Iterable[Incident]) -> None:
        """Closed incidents of an earlier run, oldest first, so that their stories can go on."""
        self._publisher.stories.recall(each for each in incidents if each.kind in KINDS)

    def feed(self, frames: Frames) -> Findings:
        self._do(self._take(frames))
        return self._findings()

    def feed_in_parts(self, frames: Frames) -> Iterator[Findings]:
        """A batch that spans minutes, or a step of the clock, brings reports on every open connection.

        The findings on its last tenth of a second, or on a batch that has more, may come with a later one.
        """
        return self._in_parts(self._take(frames))

    def feed_logged(
        self, records: Array = NO_RECORDS, exchanges: Array = NO_EXCHANGES, *, moves_clock: bool = True
    ) -> Findings:
        """Rows from logs. Each needs its `time`, and gets its `clock` here; a late one counts as of now.

        Beside live capture `moves_clock` must be off, so that no log's idea of time can end connections.
        """
        self._catch_up()
        if not moves_clock:
            self._take_logged(copied(records), exchanges, self._tracker.clock)
            return self._findings()
        times = np.sort(np.concatenate([records["time"], exchanges["time"]]))
        # The clock shortens long gaps, so each run of rows has its own offset from it.
        for run in filter(len, np.split(times, np.flatnonzero(np.diff(times) > HOUR) + 1)):
            self._pass_time(int(run[0]))
            self._take_logged(copied(_during(records, run)), _during(exchanges, run), None)
            for time in (*range(run[0] + HOUR, run[-1], HOUR), int(run[-1])):
                self._pass_time(time)
        return self._findings()

    def finish(self) -> Findings:
        """The end of input: what is still open is classified, and every incident is closed."""
        self._do(self._take_the_rest())
        return self._findings()

    def finish_in_parts(self) -> Iterator[Findings]:
        """The records of a full table would take over 100 MB at once."""
        return self._in_parts(self._take_the_rest())

    def _do(self, work: _Work) -> None:
        for _ in work:
            pass
        self._catch_up()

    def _in_parts(self, work: _Work) -> Iterator[Findings]:
        for _ in work:
            yield self._findings()
        yield self._findings()

    def _take(self, frames: Frames) -> _Work:
        # An incident's first packets must still be among the recent headers when it opens.
        if self._unjudged.frames + len(frames.index) > MAX_BATCH:
            self._catch_up()
        self._unjudged.frames += len(frames.index)
        for packets in self._decoder.decode(frames):
            if self._recent:
                self._recent.keep(frames.data, packets)
            yield from self._gather(read_packets(self._tracker, self._protocols, frames.data, packets))
        if not frames.has_more and self._tracker.clock // TICK_LENGTH > self._judged_tick:
            self._catch_up()

    def _take_the_rest(self) -> _Work:
        yield from self._gather(
            read_packets(self._tracker, self._protocols, NO_DATA, NO_PACKETS, is_last=True)
        )
        self._judge()
        self._incidents.finish(self._tracker.clock)
        self._examiner.store_soon()

    def _gather(self, readings: Iterable[Reading]) -> _Work:
        for reading in readings:
            self._unjudged.add(reading)
            if self._sampler.count(reading.reports) >= MAX_HELD or self._unjudged.size >= _BYTES_IN_A_PART:
                self._judge()
                yield

    def _catch_up(self) -> None:
        self._judge()
        self._incidents.pass_time(self._tracker.clock)
        self._judged_tick, self._unjudged.frames = self._tracker.clock // TICK_LENGTH, 0

    def _judge(self) -> None:
        snapshots, (records, exchanges) = self._sampler.take(), self._unjudged.take()
        if len(records):
            self._records.append(records)
        elif not len(snapshots.subjects) and not len(exchanges):
            return
        self._keep_logins(exchanges)
        verdicts = self._incidents.take(snapshots, records, exchanges)
        if len(snapshots.subjects):
            self._verdicts.append(verdicts)

    def _take_logged(self, records: Array, exchanges: Array, latest: int | None) -> None:
        for rows in (records, exchanges):
            rows["clock"] = np.clip(rows["time"] - self._tracker.time_offset, self._tracker.clock, latest)
        if len(records):
            self._records.append(records)
        self._keep_logins(exchanges)
        self._incidents.take_logged(records, exchanges)

    def _keep_logins(self, exchanges: Array) -> None:
        if len(exchanges) and LOGIN in exchanges["kind"].tobytes():
            self._logins.append(picked(exchanges, exchanges["kind"] == LOGIN))

    def _pass_time(self, time: int) -> None:
        if time > self._tracker.clock + self._tracker.time_offset:
            self._do(self._take(Frames(NO_DATA, np.zeros(0, FRAME), time)))

    def _findings(self) -> Findings:
        verdicts, records, self._verdicts, self._records = self._verdicts, self._records, [], []
        habits = self._examiner.habits_to_store(self._tracker.clock, self._habits_interval)
        logins, self._logins = self._logins, []
        return Findings(
            self._publisher.take_updates(), verdicts, records, habits, logins, self._publisher.site
        )

    def statistics(self) -> Statistics:
        """Safe to call from another thread."""
        decoder, tracker, incidents = self._decoder, self._tracker, self._incidents
        caches = {
            "fragments": decoder.fragment_cache,
            **self._sampler.views.caches(),
            **self._protocols.caches(),
        }
        tally = self._publisher.tally
        return Statistics(
            packets=int(decoder.counters["packets"]),
            ip_packets=int(decoder.counters["ip_packets"]),
            bytes=int(decoder.counters["bytes"]),
            connections=int(tracker.counters["connections"]),
            incidents=dict(tally.opened),
            escalations=dict(tally.escalated),
            dismissals=dict(tally.dismissed),
            suppressed=self._publisher.suppressed,
            open_incidents=tally.open_now(),
            active_incidents=tally.active_at(tracker.clock + tracker.time_offset),
            open_intrusions=tally.intrusions(),
            paging_until=tally.paging_until(),
            verdicts=dict(zip(verdict_names(), incidents.verdict_counts.tolist(), strict=True)),
            hosts=self._examiner.habits.by_maturity(),
            skipped={**decoder.skipped(), "reader_fault": self._protocols.faults},
            shed={
                "connections": int(tracker.counters["evicted"]),
                "snapshots": self._sampler.shed(),
                "incidents": incidents.crowded_out,
                **{each.name: each.evicted for each in incidents.watchlists.values()},
                "records": int(tracker.counters["unrecorded"]),
                **self._protocols.shed(),
                **{name: cache.evicted() for name, cache in caches.items()},
            },
            table_use={
                "connections": tracker.share_used(),
                "incidents": incidents.share_used(),
                **{each.name: each.share_used() for each in incidents.watchlists.values()},
                **{name: cache.share_used() for name, cache in caches.items()},
            },
        )
