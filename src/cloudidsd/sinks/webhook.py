"""A JSON document posted to a URL."""

from collections.abc import Sequence

import msgspec

from cloudidsd.sinks.base import Sink
from cloudidsd.sinks.http import JsonPoster
from cloudidsd.sinks.notice import Notice, shorten, summarise
from cloudidsd.sinks.settings import WebhookSettings
from cloudidsd.views.eve import eve_record
from cloudidsd.views.text import iso_text

# Chat services that take `text` read <...> as links and mentions, and decode these three entities.
_CHAT_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LONGEST_TEXT = 2000  # Discord's limit, the tightest of those services
_LARGEST_BODY = 100_000  # bytes; many servers take no more
_LONGEST_EXPLANATION = 10_000


class WebhookSink(Sink):
    batch_size = 50
    pause_seconds = 5.0

    def __init__(self, settings: WebhookSettings) -> None:
        self._poster = JsonPoster(settings.url, settings.timeout, settings.token)

    def send(self, notices: Sequence[Notice]) -> int:
        alerts = list(map(_alert, notices))
        while True:
            text = "\n".join(summarise(notices[: len(alerts)], _LONGEST_TEXT)).translate(_CHAT_ESCAPES)
            document = {"text": shorten(text, _LONGEST_TEXT), "alerts": alerts}
            if len(alerts) == 1 or len(msgspec.json.encode(document)) <= _LARGEST_BODY:
                self._poster.post(document)
                return len(alerts)
            alerts.pop()

    def check(self) -> None:
        self._poster.connect()


def _alert(notice: Notice) -> dict[str, object]:
    event = None
    if incident := notice.incident:
        explanation = shorten(incident.explanation, _LONGEST_EXPLANATION)
        event = eve_record(msgspec.structs.replace(incident, explanation=explanation), notice.sensor)
    return {
        "id": notice.id,
        "topic": notice.topic,
        "sensor": notice.sensor,
        "time": iso_text(notice.time),
        "priority": notice.priority,
        "quiet": notice.is_quiet,
        "title": notice.title,
        "body": shorten(notice.body, _LONGEST_EXPLANATION),
        "event": event,
    }
