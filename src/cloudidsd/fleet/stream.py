"""The collectors' end of the JetStream stream."""

import itertools
import time
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from cloudidsd.fleet.settings import CollectSettings
from cloudidsd.sinks.nats.broker import Broker, Client
from cloudidsd.sinks.nats.messages import STREAM, SUBJECT_PREFIX
from cloudidsd.storage.settings import MEGABYTE
from cloudidsd.units import SECOND

from nats.aio.msg import Msg  # isort: skip  (after `broker`, which explains a missing library)
from nats.aio.subscription import Subscription  # isort: skip
from nats.js import api, errors  # isort: skip

__all__ = ["Msg", "Stream"]

CONSUMER = "collectors"
INBOX = "_CLOUDIDSD_COLLECTOR"
"""Apart from the sensors' inboxes, so that permissions can keep a sensor from listening in."""
BATCH_MESSAGES = 1000
BATCH_BYTES = 2 * MEGABYTE
"""Far below the 64 MB of unsent data at which a broker drops its client as a slow consumer."""
REDELIVERY_SECONDS = 10.0
LATER_FORMAT_SECONDS = 60.0
WAIT_SECONDS = 0.5
_IN_FLIGHT = 64 * BATCH_MESSAGES
_CHECK_SECONDS = 2.0
_SILENCE_SECONDS = 4 * WAIT_SECONDS
_SUBJECT_BYTES = 1 << 16  # a pull counts subjects too, which the broker's `max_payload` does not
_PULL_SUBJECT = f"{api.DEFAULT_PREFIX}.CONSUMER.MSG.NEXT.{STREAM}.{CONSUMER}"
_NOTHING_LEFT = (api.StatusCode.NO_MESSAGES, api.StatusCode.REQUEST_TIMEOUT)


class Stream:
    """A work queue: a message leaves it when a collector acknowledges it. Every method raises SinkError."""

    def __init__(self, settings: CollectSettings) -> None:
        self.waiting: int | None = None
        """The messages that no collector has stored yet."""
        self.caught_up = False
        """Whether the latest fetch took all that there was."""
        self._settings = settings
        self._pulls = itertools.count()
        self._broker = Broker(settings.broker, INBOX)
        self._subscription: tuple[Client, Subscription] | None = None
        self._checked_at = 0.0

    def fetch(self) -> list[Msg]:
        """Waits a moment at most."""
        return self._broker.call(self._fetch, self._settings.broker.timeout + _SILENCE_SECONDS)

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
        # This also finds out that the stream is gone, which a fetch takes for a lull.
        if time.monotonic() - self._checked_at > _CHECK_SECONDS:
            state = await client.jsm(timeout=self._settings.broker.timeout).consumer_info(STREAM, CONSUMER)
            self.waiting = (state.num_pending or 0) + (state.num_ack_pending or 0)
            self._checked_at = time.monotonic()
        return await self._pull(*self._subscription)

    async def _pull(self, client: Client, inbox: Subscription) -> list[Msg]:
        """The client's own `fetch` cannot limit bytes."""
        request = {
            "batch": BATCH_MESSAGES,
            # A message that is larger than a pull would hold up the stream for good.
            "max_bytes": max(BATCH_BYTES, client.max_payload + _SUBJECT_BYTES),
            "expires": int(WAIT_SECONDS * SECOND),
            "no_wait": True,
        }
        reply = inbox.subject.replace("*", str(next(self._pulls)))
        await client.publish(_PULL_SUBJECT, msgspec.json.encode(request), reply)
        batch: list[Msg] = []
        self.caught_up = False
        with suppress(TimeoutError):
            while len(batch) < BATCH_MESSAGES:
                message = await inbox.next_msg(_SILENCE_SECONDS)
                if message.reply:
                    batch.append(message)
                elif message.subject == reply:  # the status that ends this pull, and not an earlier one
                    self.caught_up = (message.headers or {}).get(api.Header.STATUS) in _NOTHING_LEFT
                    if not (batch or self.caught_up):
                        raise errors.APIError.from_msg(message)
                    break
        return batch

    async def _subscribe(self, client: Client) -> Subscription:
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
        try:
            await jetstream.consumer_info(STREAM, CONSUMER)
        except errors.NotFoundError:
            await jetstream.add_consumer(
                STREAM,
                name=CONSUMER,
                durable_name=CONSUMER,
                ack_policy=api.AckPolicy.EXPLICIT,
                ack_wait=REDELIVERY_SECONDS,
                max_ack_pending=_IN_FLIGHT,
            )
        return await client.subscribe(f"{client.new_inbox()}.*")
