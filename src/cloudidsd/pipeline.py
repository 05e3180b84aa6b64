"""Frames in, incidents out. It does no I/O and runs on packet time, for live capture and replay alike."""

from collections.abc import Iterable, Iterator

import numpy as np

from cloudidsd.capture.frames import FRAME, Frames
from cloudidsd.connections.records import REPORT
from cloudidsd.connections.tracker import MAX_CONNECTIONS, Tracker
from cloudidsd.detect.detector import Detector
from cloudidsd.detect.evidence import RecentHeaders
from cloudidsd.detect.findings import Findings, Statistics, Verdicts
from cloudidsd.detect.herald import Herald
from cloudidsd.detect.judge import VERDICTS, Judge
from cloudidsd.detect.site import Site
from cloudidsd.features.extractor import Extractor
from cloudidsd.features.sampler import Sampler
from cloudidsd.features.snapshots import Snapshots
from cloudidsd.model.bundle import Bundle

_BATCHES_IN_A_PART = 4


class Pipeline:
    def __init__(
        self,
        bundle: Bundle,
        site: Site | None = None,
        *,
        max_connections: int = MAX_CONNECTIONS,
        keep_evidence: bool = False,
    ) -> None:
        site = site or Site()
        self._herald = Herald(Judge(bundle), site)
        self._sampler = Sampler()
        self._extractor = Extractor(self._sampler, Tracker(max_connections), site.tunnel_sources)
        self._recent = RecentHeaders() if keep_evidence else None
        self._detector = Detector(self._herald, self._recent)

    def warm_up(self) -> None:
        """Load or compile every kernel, so that the first packet does not wait for that."""
        self.feed(Frames(np.zeros(0, np.uint8), np.zeros(0, FRAME)))
        self._sampler.take(np.zeros(0, REPORT))
        self._herald.judge.warm_up()
        if self._recent:
            self._recent.warm_up()

    def reconfigure(self, bundle: Bundle, site: Site) -> None:
        """Open incidents stay, unless the site ends them. If the bundle is refused, nothing changes."""
        self._herald.judge, self._herald.site = Judge(bundle), site
        self._detector.end_dismissed(self._extractor.tracker.clock)
        self._extractor.decoder.open_tunnels_from(site.tunnel_sources)

    def feed(self, frames: Frames) -> Findings:
        parts = list(self.feed_in_parts(frames))
        updates = [update for part in parts for update in part.updates]
        return Findings(updates, [verdicts for part in parts for verdicts in part.verdicts])

    def feed_in_parts(self, frames: Frames) -> Iterator[Findings]:
        """For files, where one batch can span minutes and so bring reports on every open connection."""
        verdicts: list[Verdicts] = []
        for packets in self._extractor.decoder.decode(frames):
            if self._recent:
                self._recent.keep(frames.data, packets)
            for snapshots in self._extractor.rows_of(packets):
                verdicts.append(self._detector.judge(snapshots))
                if len(verdicts) == _BATCHES_IN_A_PART:
                    yield Findings(self._herald.take_updates(), verdicts)
                    verdicts = []
        self._detector.pass_time(self._extractor.tracker.clock)
        yield Findings(self._herald.take_updates(), verdicts)

    def finish(self) -> Findings:
        """The end of input: what is still open is judged, and every incident is closed."""
        verdicts = self._judge(self._extractor.last_rows())
        self._detector.finish(self._extractor.tracker.clock)
        return Findings(self._herald.take_updates(), verdicts)

    def _judge(self, batches: Iterable[Snapshots]) -> list[Verdicts]:
        return [self._detector.judge(snapshots) for snapshots in batches]

    def statistics(self) -> Statistics:
        """Safe to call from another thread."""
        decoder, tracker, detector = self._extractor.decoder, self._extractor.tracker, self._detector
        caches = {"fragments": decoder.fragment_cache, **self._sampler.views.caches()}
        return Statistics(
            packets=int(decoder.counters["packets"]),
            ip_packets=int(decoder.counters["ip_packets"]),
            bytes=int(decoder.counters["bytes"]),
            connections=int(tracker.counters["connections"]),
            incidents=dict(self._herald.opened),
            escalations=dict(self._herald.escalated),
            dismissals=dict(self._herald.dismissed),
            suppressed=self._herald.suppressed,
            open_incidents=dict(self._herald.open_now),
            verdicts=dict(zip(VERDICTS, detector.verdict_counts.tolist(), strict=True)),
            skipped=decoder.skipped(),
            shed={
                "connections": int(tracker.counters["evicted"]),
                "snapshots": self._sampler.shed(),
                "incidents": detector.crowded_out,
                **{name: cache.evicted() for name, cache in caches.items()},
            },
            table_use={
                "connections": tracker.share_used(),
                "incidents": detector.share_used(),
                **{name: cache.share_used() for name, cache in caches.items()},
            },
        )
