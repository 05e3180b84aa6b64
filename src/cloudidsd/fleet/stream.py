"""The collectors' end of the JetStream stream."""

import time
from collections.abc import Sequence
from contextlib import suppress

from cloudidsd.fleet.broker import Broker, Client
from cloudidsd.fleet.messages import STREAM, SUBJECT_PREFIX
from cloudidsd.fleet.settings import CollectSettings
from cloudidsd.storage.settings import MEGABYTE

from nats.aio.msg import Msg  # isort: skip  (after `broker`, which explains a missing library)
from nats.js import JetStreamContext, api, errors  # isort: skip

__all__ = ["BATCH_MESSAGES", "Msg", "Stream"]

CONSUMER = "collectors"
INBOX = "_CLOUDIDSD_COLLECTOR"
"""Apart from the sensors' inboxes, so that permissions can keep a sensor from listening in."""
BATCH_MESSAGES = 1000
REDELIVERY_SECONDS = 10.0
LATER_FORMAT_SECONDS = 60.0
WAIT_SECONDS = 0.5
_IN_FLIGHT = 64 * BATCH_MESSAGES
_CHECK_SECONDS = 2.0


class Stream:
    """A work queue: a message leaves it when a collector acknowledges it. Every method raises SinkError."""

    def __init__(self, settings: CollectSettings) -> None:
        self.waiting: int | None = None
        """The messages that no collector has stored yet."""
        self._settings = settings
        self._broker = Broker(settings.broker, INBOX)
        self._subscription: tuple[Client, JetStreamContext.PullSubscription] | None = None
        self._checked_at = 0.0

    def fetch(self) -> list[Msg]:
        """Waits a moment at most."""
        return self._broker.call(self._fetch, self._settings.broker.timeout + WAIT_SECONDS)

    def settle(self, done: Sequence[Msg], for_later: Sequence[Msg]) -> None:
        async def answer(client: Client) -> None:
            for message in done:
                await client.publish(message.reply)
            for message in for_later:
                await message.nak(LATER_FORMAT_SECONDS)
            await client.flush()

        self._broker.call(answer, self._settings.broker.timeout)

    def close(self) -> None:
        self._broker.close()

    async def _fetch(self, client: Client) -> list[Msg]:
        if not self._subscription or self._subscription[0] is not client:
            self._subscription, self._checked_at = (client, await self._subscribe(client)), 0.0
        subscription = self._subscription[1]
        # This also finds out that the stream is gone, which a fetch takes for a lull.
        if time.monotonic() - self._checked_at > _CHECK_SECONDS:
            state = await subscription.consumer_info()
            self.waiting = (state.num_pending or 0) + (state.num_ack_pending or 0)
            self._checked_at = time.monotonic()
        with suppress(TimeoutError):
            return await subscription.fetch(BATCH_MESSAGES, WAIT_SECONDS)
        return []

    async def _subscribe(self, client: Client) -> JetStreamContext.PullSubscription:
        """Makes the stream and the consumer, unless they exist: then they are the operator's to tune."""
        jetstream = client.jetstream(timeout=self._settings.broker.timeout)
        try:
            await jetstream.stream_info(STREAM)
        except errors.NotFoundError:
            await jetstream.add_stream(
                name=STREAM,
                subjects=[f"{SUBJECT_PREFIX}>"],
                retention=api.RetentionPolicy.WORK_QUEUE,
                storage=api.StorageType.FILE,
                discard=api.DiscardPolicy.NEW,  # a full stream refuses, so the sensors keep what they have
                max_bytes=self._settings.stream_megabytes * MEGABYTE,
                num_replicas=self._settings.replicas,
            )
        consumer = api.ConsumerConfig(
            ack_policy=api.AckPolicy.EXPLICIT, ack_wait=REDELIVERY_SECONDS, max_ack_pending=_IN_FLIGHT
        )
        return await jetstream.pull_subscribe("", CONSUMER, STREAM, consumer)
