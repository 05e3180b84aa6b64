"""A JSON document posted to a URL."""

from collections.abc import Sequence

from cloudidsd.alerts.eve import eve_record
from cloudidsd.alerts.notice import Notice, summarise
from cloudidsd.alerts.settings import WebhookSettings
from cloudidsd.alerts.sinks.base import Sink
from cloudidsd.alerts.sinks.http import JsonPoster
from cloudidsd.alerts.text import iso_text

# Chat services that take `text` read <...> as links and mentions, and decode these three entities.
_CHAT_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


class WebhookSink(Sink):
    batch_size = 50  # keeps a request under the 100 kB that many servers allow
    pause_seconds = 5.0

    def __init__(self, settings: WebhookSettings) -> None:
        self._poster = JsonPoster(settings.url, settings.timeout, settings.token)

    def send(self, notices: Sequence[Notice]) -> None:
        alerts = [
            {
                "id": notice.id,
                "topic": notice.topic,
                "sensor": notice.sensor,
                "time": iso_text(notice.time),
                "priority": notice.priority,
                "title": notice.title,
                "body": notice.body,
                "event": notice.incident and eve_record(notice.incident, notice.sensor),
            }
            for notice in notices
        ]
        self._poster.post({"text": "\n".join(summarise(notices)).translate(_CHAT_ESCAPES), "alerts": alerts})

    def check(self) -> None:
        self._poster.connect()
