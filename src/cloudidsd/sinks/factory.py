"""Making sinks from their settings, and trying them."""

import functools
import threading
from collections.abc import Callable

from cloudidsd.errors import InputError
from cloudidsd.sinks import settings as types
from cloudidsd.sinks.alertmanager import AlertmanagerSink
from cloudidsd.sinks.base import Sink, SinkError, as_sink_error
from cloudidsd.sinks.journal import JournalSink
from cloudidsd.sinks.notice import trial_notice
from cloudidsd.sinks.settings import AlertSettings, SinkSettings
from cloudidsd.sinks.syslog import SyslogSink
from cloudidsd.sinks.webhook import WebhookSink

_MAX_HUNG_CALLS = 8


def make_sink(name: str, settings: SinkSettings) -> Sink:
    try:
        return _sink_for(settings)
    except SinkError as error:
        raise InputError(f"sink {name}: {error}") from None


def _sink_for(settings: SinkSettings) -> Sink:
    """The libraries of an extra are imported only when its type is used."""
    match settings:
        case types.JournalSettings():
            return JournalSink(settings)
        case types.SyslogSettings():
            return SyslogSink(settings)
        case types.WebhookSettings():
            return WebhookSink(settings)
        case types.AlertmanagerSettings():
            return AlertmanagerSink(settings)
        case types.NotifySettings():
            from cloudidsd.sinks.notify import NotifySink

            return NotifySink(settings)
        case types.NatsSettings():
            from cloudidsd.sinks.nats.sink import NatsSink

            return NatsSink(settings)


class TimedCaller:
    """Gives a whole call a deadline. Socket timeouts miss name look-ups and trickled answers."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._hung: list[threading.Thread] = []

    def call(self, action: Callable[[], object]) -> SinkError | None:
        """Why it failed, or None."""
        self._hung = [thread for thread in self._hung if thread.is_alive()]
        if len(self._hung) >= _MAX_HUNG_CALLS:
            return SinkError("earlier attempts still hang")
        outcome: list[SinkError | None] = []

        def attempt() -> None:
            try:
                action()
                outcome.append(None)
            except Exception as error:  # no fault of a sink may stop the others
                outcome.append(as_sink_error(error))

        thread = threading.Thread(target=attempt, name="sink attempt", daemon=True)
        thread.start()
        thread.join(self._timeout)
        if outcome:
            return outcome[0]
        self._hung.append(thread)
        return SinkError("timed out")


def try_sinks(settings: AlertSettings) -> dict[str, str | None]:
    """Send a test alert to every sink. For each: why it failed, or None."""
    notice = trial_notice(settings.sensor_name())
    return _on_each(settings, lambda sink: sink.send([notice]))


def check_sinks(settings: AlertSettings) -> dict[str, str | None]:
    """Like `try_sinks`, but only connects."""
    return _on_each(settings, lambda sink: sink.check())


def _on_each(settings: AlertSettings, action: Callable[[Sink], object]) -> dict[str, str | None]:
    outcomes: dict[str, str | None] = {}
    for name, sink_settings in settings.active_sinks().items():
        try:
            sink = make_sink(name, sink_settings)
        except InputError as error:
            outcomes[name] = str(error).removeprefix(f"sink {name}: ")
        else:
            failure = TimedCaller(sink_settings.timeout).call(functools.partial(action, sink))
            outcomes[name] = str(failure) if failure else None
    return outcomes
