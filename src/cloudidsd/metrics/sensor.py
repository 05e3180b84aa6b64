"""Prometheus metrics, read from the daemon's counters when they are scraped, and its health."""

import importlib.metadata
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from prometheus_client import disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from cloudidsd.incidents.findings import Statistics
from cloudidsd.incidents.tally import OUTSIDE_STORIES
from cloudidsd.recording.recorder import Recorder
from cloudidsd.recording.writer import EVE_SINK
from cloudidsd.storage.history.folder import size_of as size_of_history
from cloudidsd.storage.sqlite import size_on_disk
from cloudidsd.views.text import printable

PAGING = "1 for each incident with which a story pages, and without an id for attacks in no story."
STALLED_SECONDS = 10.0
WRITER_STALLED_SECONDS = 60.0


@dataclass(frozen=True, slots=True, kw_only=True)
class SensorStatus:
    """What the daemon knows of itself."""

    statistics: Statistics
    interfaces: Mapping[str, bool]
    """Whether each is up."""
    dropped: int = 0
    """By the kernel, since the start."""
    ring_use: float = 0.0
    bundle: str
    bundle_digest: str = ""
    bundle_fallback: bool = False
    """The wanted bundle was refused, and the default one runs."""
    stalled_seconds: float = 0.0
    """Since the capture loop last came round."""
    reload_failed: bool = False
    list_entries: Mapping[str, int] = field(default_factory=dict)
    list_problems: Mapping[str, str] = field(default_factory=dict)
    programs: Mapping[str, int] = field(default_factory=dict)
    """Incidents about this machine, by whether their program was known when they opened."""
    program_seconds: float = 0.0
    owner_problems: Mapping[str, str] = field(default_factory=dict)
    reads_logs: bool = False
    log_lines: int = 0
    unreadable_log_lines: int = 0


def problems(status: SensorStatus, recorder: Recorder) -> list[str]:
    """Why the sensor may be missing or forgetting attacks. Empty if it is healthy."""
    found = list(dict.fromkeys(recorder.faults.current.values()))
    if status.stalled_seconds > STALLED_SECONDS:
        found.append(f"capture has made no progress for {status.stalled_seconds:.0f} s")
    if not any(status.interfaces.values()):
        found.append("no captured interface is up")
    if not recorder.alive or time.monotonic() - recorder.turned_at > WRITER_STALLED_SECONDS:
        found.append("the thread that stores incidents has stopped")
    return found


def warnings(status: SensorStatus, recorder: Recorder) -> list[str]:
    """What wants mending, though the sensor still watches and remembers."""
    found = [f"sink {worker.name}: {worker.error}" for worker in recorder.writer.workers if worker.error]
    found += [f"{printable(name)} is down" for name, up in status.interfaces.items() if not up]
    found += [*status.list_problems.values(), *status.owner_problems.values()]
    if status.bundle_fallback:
        found.append("the wanted bundle was refused; the default one is in use")
    if status.reload_failed:
        found.append("the last reload was refused; the old configuration is in use")
    return found


class SensorCollector(Collector):
    def __init__(self, status: Callable[[], SensorStatus], recorder: Recorder) -> None:
        self._status = status
        self._recorder = recorder
        self._version = importlib.metadata.version("cloudidsd")
        disable_created_metrics()  # type: ignore[no-untyped-call]

    def health(self) -> tuple[list[str], list[str]]:
        status, recorder = self._status(), self._recorder
        return problems(status, recorder), warnings(status, recorder)

    def collect(self) -> Iterator[Metric]:
        status, recorder = self._status(), self._recorder
        identity = (self._version, recorder.writer.sensor)
        yield gauge(
            "build_info", "The running version, and the sensor's name.", {identity: 1}, "version", "sensor"
        )
        yield gauge("healthy", "1 if /health answers 200.", not problems(status, recorder))
        yield from _sensor_metrics(status)
        yield from _pipeline_metrics(status.statistics)
        yield from _storage_metrics(recorder)
        yield from _alert_metrics(recorder)


def _sensor_metrics(status: SensorStatus) -> Iterator[Metric]:
    yield counter("packets_dropped", "Packets that the kernel dropped for want of room.", status.dropped)
    yield gauge("interface_up", "1 if the interface is up and captured.", status.interfaces, "interface")
    yield gauge("ring_use_ratio", "Share of the capture ring that waits to be read.", status.ring_use)
    yield gauge("stalled_seconds", "Time since the capture loop last came round.", status.stalled_seconds)
    yield gauge(
        "bundle_info", "The bundle in use.", {(status.bundle, status.bundle_digest): 1}, "bundle", "digest"
    )
    yield gauge("bundle_fallback", "1 if the wanted bundle was refused.", status.bundle_fallback)
    yield gauge("reload_failed", "1 if the last reload was refused.", status.reload_failed)
    working = dict.fromkeys(status.list_entries, True) | dict.fromkeys(status.list_problems, False)
    yield gauge("list_entries", "Entries of each threat list in use.", status.list_entries, "list")
    yield gauge("list_up", "0 if the list could not be read or downloaded.", working, "list")
    yield counter("own_incidents", "Incidents that came from this machine.", status.programs, "program")
    yield counter("program_search_seconds", "Time spent on finding programs.", status.program_seconds)
    yield gauge("log_reader_up", "1 while the reader of the host's logs is connected.", status.reads_logs)
    yield counter("log_lines", "Lines of the host's logs.", status.log_lines)
    yield counter(
        "log_lines_unreadable", "Those that were not in their log's format.", status.unreadable_log_lines
    )


def _pipeline_metrics(totals: Statistics) -> Iterator[Metric]:
    yield counter("packets", "Packets processed, without those dropped.", totals.packets)
    yield counter("ip_packets", "Packets that held IPv4 or IPv6.", totals.ip_packets)
    yield counter("traffic_bytes", "Length on the wire of the packets processed.", totals.bytes)
    yield counter("packets_skipped", "Packets that could not be read whole.", totals.skipped, "reason")
    yield counter("connections", "Connections seen.", totals.connections)
    yield gauge("table_use_ratio", "Share of each fixed-size table in use.", totals.table_use, "table")
    yield counter("shed", "Entries evicted or left unexamined for want of room.", totals.shed, "table")
    yield counter("verdicts", "Snapshots classified.", totals.verdicts, "category")
    yield counter(
        "incidents", "Incidents, counted once, when they open.", totals.incidents, "kind", "priority"
    )
    yield counter(
        "escalations", "Open incidents that rose to this priority.", totals.escalations, "kind", "priority"
    )
    yield counter("dismissals", "Open incidents that the operator ended.", totals.dismissals, "priority")
    yield counter(
        "incidents_suppressed", "Incidents that a suppression or silence covered.", totals.suppressed
    )
    yield gauge("hosts", "Our hosts, by the state of their habits.", totals.hosts, "habits")
    yield gauge("open_incidents", "Incidents that have not been closed.", totals.open_incidents, "priority")
    yield gauge(
        "active_incidents", "Open incidents with recent traffic.", totals.active_incidents, "priority"
    )
    yield gauge("open_intrusions", "Open signs that somebody is inside.", totals.open_intrusions, "priority")
    now = time.time_ns()
    paging = {OUTSIDE_STORIES: 0} | {page: 1 for page, until in totals.paging_until.items() if until > now}
    yield gauge("paging", PAGING, paging, "incident_id")


def _storage_metrics(recorder: Recorder) -> Iterator[Metric]:
    state, writer, upkeep, faults = recorder.state, recorder.writer, recorder.upkeep, recorder.faults
    sizes = {
        "central_log": size_on_disk(state.central_log),
        "behaviour": size_on_disk(state.behaviour),
        "history": size_of_history(state.history),
        "evidence": writer.evidence.bytes,
        "eve": sum(map(size_on_disk, [state.eve, *writer.eve.rotated().values()])),
    }
    working = {part: part not in faults.current for part in faults.counts}
    depths = {"intake": len(recorder.backlog), "unsaved": len(writer.unsaved)}
    dropped = {"intake": recorder.backlog.dropped, "unsaved": writer.unsaved.dropped}
    set_aside = writer.central_log.files_set_aside + upkeep.behaviour.files_set_aside
    rows = dict(zip(("normal", "abnormal"), upkeep.behaviour_rows, strict=True))
    yield gauge("storage_bytes", "Space taken in the state directory.", sizes, "part")
    with suppress(OSError):
        yield gauge("storage_free_bytes", "Space left on its disk.", shutil.disk_usage(state.path).free)
    yield gauge("storage_up", "1 if the latest write succeeded.", working, "part")
    yield counter("storage_errors", "Failed writes.", faults.counts, "part")
    yield counter("storage_set_aside", "Damaged databases that were moved out of the way.", set_aside)
    yield counter(
        "storage_pruned_incidents", "Incidents deleted by the caps on age and size.", upkeep.retention.removed
    )
    yield gauge("behaviour_rows", "Rows in the behaviour base.", rows, "pool")
    yield counter("history_records", "Records and logins written to the history.", recorder.historian.written)
    yield counter("history_dropped", "Those that could not be written.", recorder.historian.dropped)
    yield gauge("queue_depth", "Incident updates that wait to be stored.", depths, "queue")
    yield counter("queue_dropped", "Incident updates lost to a full queue.", dropped, "queue")
    yield gauge("silences", "Silences in force.", len(recorder.silences))


def _alert_metrics(recorder: Recorder) -> Iterator[Metric]:
    writer, faults = recorder.writer, recorder.faults
    workers, outboxes = writer.workers, writer.outboxes()
    up = {EVE_SINK: "eve" not in faults.current} | {each.name: not each.error for each in workers}
    delivered = {EVE_SINK: writer.eve_lines} | {each.name: each.delivered for each in workers}
    failures = {EVE_SINK: faults.counts["eve"]} | {each.name: each.failures for each in workers}
    depths = {each.sink: len(each) for each in outboxes}
    dropped = {each.sink: each.dropped for each in outboxes}
    yield gauge("sink_up", "0 if the latest attempt failed.", up, "sink")
    yield counter("sink_delivered", "Alerts delivered.", delivered, "sink")
    yield counter("sink_failures", "Failed attempts.", failures, "sink")
    yield gauge("sink_queue_depth", "Alerts that wait for delivery.", depths, "sink")
    yield counter("sink_dropped", "Alerts lost to a full queue, or refused.", dropped, "sink")
    yield from recorder.time_to_alert.collect()


def counter(name: str, meaning: str, values: float | Mapping[Any, float], *labels: str) -> Metric:
    return _filled(CounterMetricFamily(f"cloudidsd_{name}", meaning, labels=labels), values)


def gauge(name: str, meaning: str, values: float | Mapping[Any, float], *labels: str) -> Metric:
    return _filled(GaugeMetricFamily(f"cloudidsd_{name}", meaning, labels=labels), values)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, values: float | Mapping[Any, float]) -> Metric:
    for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        labels = key if isinstance(key, tuple) else (key,)
        family.add_metric([printable(str(label)) for label in labels], float(value))
    return family
