"""Whatever acts on findings. A new one adds its table to `settings.Config` and itself to `extras`."""

from typing import Protocol

from cloudidsd.daemon.settings import Config
from cloudidsd.incidents.findings import Findings
from cloudidsd.recording.recorder import Recorder


class Consumer(Protocol):
    @property
    def alive(self) -> bool:
        """False makes the daemon exit with an error."""

    def record(self, findings: Findings) -> None:
        """Called on the capture thread for every batch, so it must neither wait nor raise."""

    def reconfigure(self, config: Config) -> None:
        """Called on the main thread. InputError refuses the reload, and must leave the old settings."""


class Recording:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    @property
    def alive(self) -> bool:
        return self._recorder.alive

    def record(self, findings: Findings) -> None:
        self._recorder.record(findings)

    def reconfigure(self, config: Config) -> None:
        self._recorder.reconfigure(config.storage, config.alerts)
