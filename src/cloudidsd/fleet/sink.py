"""The sink that publishes to NATS JetStream."""

from collections.abc import Sequence

import msgspec

from cloudidsd.alerts.notice import Notice
from cloudidsd.alerts.settings import NatsSettings
from cloudidsd.alerts.sinks.base import Sink, SinkError
from cloudidsd.detect.incident import Incident
from cloudidsd.fleet.broker import Broker, Client
from cloudidsd.fleet.messages import REPORT_TOPIC, STREAM, Envelope, subject_of

# The caller's own deadline should find this one passed, with a reason that says more.
_SHARE_OF_TIMEOUT = 0.4


class NatsSink(Sink):
    """A notice counts as delivered once the stream has stored it."""

    batch_size = 200  # a fifth of the megabyte that NATS allows a message by default

    def __init__(self, settings: NatsSettings) -> None:
        self._broker = Broker(settings)
        self._seconds = _SHARE_OF_TIMEOUT * settings.timeout

    def send(self, notices: Sequence[Notice]) -> None:
        messages = [(each.sensor, each.body.encode()) for each in notices if each.topic == REPORT_TOPIC]
        incidents: dict[str, list[Incident]] = {}
        for notice in notices:
            if notice.topic != REPORT_TOPIC:  # a test alert makes an empty envelope
                incidents.setdefault(notice.sensor, []).extend(filter(None, [notice.incident]))
        messages += [(key, msgspec.json.encode(Envelope(incidents=each))) for key, each in incidents.items()]

        async def publish(client: Client) -> None:
            stream = client.jetstream(timeout=self._seconds)
            for sensor, body in messages:
                await stream.publish(subject_of(sensor), body, stream=STREAM)

        was_connected = self._broker.connected
        try:
            self._broker.call(publish, self._seconds)
        except SinkError:
            if not was_connected:
                raise
            self._broker.call(publish, self._seconds)  # the connection may have died unnoticed

    def check(self) -> None:
        self._broker.call(lambda client: client.flush(), self._seconds)
