"""The consumers that most hosts do without. Each is imported when a configuration first asks for it."""

import logging
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from prometheus_client.core import Metric

from cloudidsd.daemon.settings import Config
from cloudidsd.errors import InputError
from cloudidsd.incidents.findings import Findings
from cloudidsd.incidents.site import Site
from cloudidsd.metrics.sensor import SensorStatus
from cloudidsd.recording.recorder import Recorder

if TYPE_CHECKING:
    from cloudidsd.fleet.reporter import Reporter
    from cloudidsd.response.responder import Responder

log = logging.getLogger(__name__)


class Extras:
    def __init__(
        self, recorder: Recorder, site: Callable[[], Site], status: Callable[[], SensorStatus]
    ) -> None:
        self._recorder, self._site, self._status = recorder, site, status
        self._responder: Responder | None = None
        self._reporter: Reporter | None = None

    @property
    def alive(self) -> bool:
        return all(part.alive for part in self._parts())

    def record(self, findings: Findings) -> None:
        for part in self._parts():
            part.record(findings)

    def reconfigure(self, config: Config) -> None:
        """On the main thread. InputError refuses the reload, and leaves the old settings."""
        # The responder first: it alone can refuse.
        if self._responder:
            self._responder.reconfigure(config.response)
        elif config.response.mode != "off":
            from cloudidsd.response.responder import Responder

            self._responder = Responder(config.response, self._recorder.state, self._site)
        if self._reporter:
            self._reporter.reconfigure(config.alerts)
        elif config.alerts.fleet_sinks():
            from cloudidsd.fleet.reporter import Reporter

            self._reporter = Reporter(config.alerts, self._recorder, self._site, self._status)

    def lift_earlier_blocks(self) -> None:
        """Only those of our own state directory: another daemon on this machine may be blocking."""
        if self._recorder.state.blocking.exists():
            from cloudidsd.response.blocker import lift_all

            try:
                lift_all(self._recorder.state)
            except InputError as error:
                log.warning(
                    "earlier blocks stay until they end, or `sudo cloudidsd blocks lift --all`: %s", error
                )

    def collect(self) -> Iterator[Metric]:
        for part in self._parts():
            yield from part.collect()

    def close(self) -> None:
        for part in self._parts():
            part.close()

    def _parts(self) -> "list[Responder | Reporter]":
        return [part for part in (self._responder, self._reporter) if part]
