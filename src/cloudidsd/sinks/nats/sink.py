"""The sink that publishes to NATS JetStream."""

from collections.abc import Sequence

import msgspec

from cloudidsd.incidents.incident import Incident
from cloudidsd.sinks.base import RefusedError, Sink, SinkError
from cloudidsd.sinks.nats.broker import Broker, Client
from cloudidsd.sinks.nats.messages import REPORT_TOPIC, STREAM, Envelope, subject_of
from cloudidsd.sinks.notice import Notice
from cloudidsd.sinks.settings import NatsSettings

# isort: split
from nats.js.errors import APIError  # after `broker`, which names the extra if it is missing

# The caller's own deadline should find this one passed, with a reason that says more.
_SHARE_OF_TIMEOUT = 0.4
_HEADER_BYTES = 128  # count towards the broker's `max_payload`
_TOO_LARGE_FOR_STREAM = 10054


class NatsSink(Sink):
    """A notice counts as delivered once the stream has stored it."""

    batch_size = 200  # a fifth of the megabyte that NATS allows a message by default

    def __init__(self, settings: NatsSettings) -> None:
        self._broker = Broker(settings)
        self._seconds = _SHARE_OF_TIMEOUT * settings.timeout

    def send(self, notices: Sequence[Notice]) -> None:
        envelopes = [
            (each.sensor, msgspec.json.decode(each.body, type=Envelope))
            for each in notices
            if each.topic == REPORT_TOPIC
        ]
        incidents: dict[str, list[Incident]] = {}
        for notice in notices:
            if notice.topic != REPORT_TOPIC:  # a test alert makes an empty envelope
                incidents.setdefault(notice.sensor, []).extend(filter(None, [notice.incident]))
        envelopes += [(sensor, Envelope(incidents=each)) for sensor, each in incidents.items()]

        async def publish(client: Client) -> bool:
            return all([await self._publish(client, *each) for each in envelopes])

        was_connected = self._broker.connected
        try:
            is_whole = self._broker.call(publish, self._seconds)
        except SinkError:
            if not was_connected:
                raise
            is_whole = self._broker.call(publish, self._seconds)  # the connection may have died unnoticed
        if not is_whole:
            raise RefusedError("larger than the broker allows a message", give_up_after=0)

    async def _publish(self, client: Client, sensor: str, envelope: Envelope) -> bool:
        """In as many parts as the broker's limits ask for. False if some part is too large even alone."""
        body = msgspec.json.encode(envelope)
        if len(body) + _HEADER_BYTES <= client.max_payload:
            try:
                await client.jetstream(timeout=self._seconds).publish(subject_of(sensor), body, stream=STREAM)
                return True
            except APIError as error:
                if error.err_code != _TOO_LARGE_FOR_STREAM:
                    raise
        halves = _halves(envelope)
        return bool(halves) and all([await self._publish(client, sensor, half) for half in halves])

    def check(self) -> None:
        self._broker.call(lambda client: client.flush(), self._seconds)


def _halves(envelope: Envelope) -> list[Envelope]:
    incidents, sightings = envelope.incidents, envelope.sightings
    if not (middle := (len(incidents) + len(sightings) + bool(envelope.heartbeat)) // 2):
        return []
    cut = max(middle - len(incidents), 0)
    return [
        Envelope(incidents=incidents[:middle], sightings=sightings[:cut]),
        Envelope(incidents=incidents[middle:], sightings=sightings[cut:], heartbeat=envelope.heartbeat),
    ]
