"""Chat, mail and pagers, through Apprise."""

import logging
from collections.abc import Sequence

from cloudidsd.alerts.notice import Notice, summarise
from cloudidsd.alerts.settings import NotifySettings
from cloudidsd.alerts.sinks.base import Sink, SinkError
from cloudidsd.detect.incident import Change
from cloudidsd.storage.outbox import MAX_MESSAGES


class NotifySink(Sink):
    batch_size = MAX_MESSAGES  # however much is waiting, a person gets one message
    pause_seconds = 300.0

    def __init__(self, settings: NotifySettings) -> None:
        # These libraries log URLs, or parts of them.
        for library in ("apprise", "urllib3"):
            logging.getLogger(library).setLevel(logging.CRITICAL + 1)
        try:
            import apprise
        except ImportError:
            raise SinkError("needs the `notify` extra: pip install 'cloudidsd[notify]'") from None
        self._apprise = apprise.Apprise()
        if not self._apprise.add(settings.url):
            raise SinkError("Apprise does not understand `url`")

    def send(self, notices: Sequence[Notice]) -> None:
        title, body = summarise(notices)
        alarming = any(notice.topic in (Change.OPENED, Change.ESCALATED) for notice in notices)
        kind = "warning" if alarming else "info"
        # Declared as plain text, which Apprise escapes for services that take HTML.
        if not self._apprise.notify(body=body, title=title, notify_type=kind, body_format="text"):
            raise SinkError("the service could not be reached, or refused the message")
