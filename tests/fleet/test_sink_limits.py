"""The sink against a real nats-server that allows only small messages."""

import msgspec
import pytest

from cloudidsd.fleet.settings import CollectSettings
from cloudidsd.fleet.stream import Stream
from cloudidsd.sinks.base import SinkError
from cloudidsd.sinks.nats.messages import REPORT_TOPIC, Envelope, Heartbeat, read_envelope
from cloudidsd.sinks.nats.sink import NatsSink
from cloudidsd.sinks.notice import notice_of, trial_notice
from cloudidsd.sinks.settings import NatsSettings
from tests.findings import incident, opened
from tests.fleet.hub import Nats

pytestmark = [pytest.mark.fleet, pytest.mark.network]


def test_batches_and_reports_are_split_to_fit_the_broker(hub):
    incidents = list(map(incident, range(60)))
    body = msgspec.json.encode(Envelope(incidents=incidents[:30], heartbeat=Heartbeat(time=1, interval=1)))
    report = msgspec.structs.replace(trial_notice("web-1"), topic=REPORT_TOPIC, body=body.decode())
    with hub.enter():
        settings = NatsSettings(url=Nats(hub, "max_payload: 8192").url)
        stream, sink = Stream(CollectSettings(broker=settings)), NatsSink(settings)
        stream.fetch()
        sink.send([report, *(notice_of(opened(each), "web-1") for each in incidents[30:])])
        envelopes = []
        while batch := stream.fetch():
            envelopes += [read_envelope(message.data) for message in batch]
        with pytest.raises(SinkError, match="larger than the broker allows") as refusal:
            sink.send([notice_of(opened(incident(explanation="x" * 9000)), "web-1")])
    assert [each for envelope in envelopes for each in envelope.incidents] == incidents
    assert sum(bool(envelope.heartbeat) for envelope in envelopes) == 1
    assert refusal.value.give_up_after == 0
