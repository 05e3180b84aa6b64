"""Keeps the daemon's vitals in the state directory."""

import contextlib
import time
from collections import deque
from typing import NamedTuple

from cloudidsd.metrics.sensor import SensorStatus, problems, warnings
from cloudidsd.recording.recorder import Recorder
from cloudidsd.recording.writer import EVE_SINK
from cloudidsd.storage.live_file import LiveFile
from cloudidsd.storage.vitals import Learning, SinkVitals, Vitals
from cloudidsd.units import SECOND
from cloudidsd.views.text import printable

_FILE_BYTES = 4096
_WINDOW_SECONDS = 60.0


class _Reading(NamedTuple):
    time: float
    packets: int
    dropped: int


class Pulse:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._file = LiveFile(recorder.state.vitals, _FILE_BYTES)
        self._started_at = self._heard_at = time.monotonic()
        self._readings = deque([_Reading(self._started_at, 0, 0)])

    def beat(self, status: SensorStatus) -> None:
        recorder, writer, hosts = self._recorder, self._recorder.writer, status.statistics.hosts
        now = _Reading(time.monotonic(), status.statistics.packets, status.dropped)
        if now.packets > self._readings[-1].packets:
            self._heard_at = now.time
        self._readings.append(now)
        while now.time - self._readings[1].time > _WINDOW_SECONDS:
            self._readings.popleft()
        seconds, packets, dropped = (new - old for new, old in zip(now, self._readings[0], strict=True))
        eve_error = recorder.faults.current.get("eve", "")
        sinks = [SinkVitals(EVE_SINK, writer.eve_lines, len(writer.eve_outbox), eve_error)]
        sinks += [
            SinkVitals(each.name, each.delivered, len(each.outbox), printable(each.error or ""))
            for each in writer.workers
        ]
        watched = max((host.watched for host in list(recorder.habits.hosts.values())), default=0)
        vitals = Vitals(
            written_at=now.time,
            sensor=printable(writer.sensor),
            uptime_seconds=round(now.time - self._started_at),
            interfaces=list(map(printable, status.interfaces)),
            bundle=printable(status.bundle),
            packets=now.packets,
            packets_per_second=round(packets / max(seconds, 1), 2),
            dropped_share=dropped / max(packets + dropped, 1),
            silent_seconds=round(now.time - self._heard_at),
            problems=list(map(printable, problems(status, recorder))),
            warnings=list(map(printable, warnings(status, recorder))),
            sinks=sinks,
            learning=Learning(hosts["young"], hosts["mature"], watched // SECOND),
        )
        with contextlib.suppress(OSError):  # the recorder reports a failing disk, and `status` a stale file
            self._file.write(vitals)

    def close(self) -> None:
        self._file.close()
