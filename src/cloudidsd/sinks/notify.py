"""Chat, mail and pagers, through Apprise."""

import copy
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from cloudidsd.sinks.base import Sink
from cloudidsd.sinks.notice import Notice
from cloudidsd.sinks.pagers import key_attribute, page, would_page_for
from cloudidsd.sinks.services import deliver, services_at
from cloudidsd.sinks.settings import NotifySettings
from cloudidsd.storage.outbox import MAX_MESSAGES

_PUSHOVER_QUIET = -1


class NotifySink(Sink):
    batch_size = MAX_MESSAGES  # however much is waiting, a person gets one message
    pause_seconds = 300.0
    whole_incidents = True

    def __init__(self, settings: NotifySettings) -> None:
        self._services = services_at(settings.url)
        self._timeout = settings.timeout
        if any(map(key_attribute, self._services)):  # a pager takes one incident at a time
            self.batch_size, self.pause_seconds = 1, 1.0

    def wants(self, notice: Notice) -> bool:
        return not all(would_page_for(service, notice) for service in self._services)

    def send(self, notices: Sequence[Notice]) -> None:
        with ExitStack() as each_in_turn:  # one that fails keeps nothing from the others
            for service in reversed(self._services):
                each_in_turn.callback(self._send_to, service, notices)

    def _send_to(self, service: Any, notices: Sequence[Notice]) -> None:
        if not (notices := [notice for notice in notices if not would_page_for(service, notice)]):
            return
        if key_attribute(service):
            page(service, notices, self._timeout)
        elif any(notice.is_alarm for notice in notices):
            deliver(service, notices, "warning")
        else:
            if type(service).__name__ == "NotifyPushover" and all(each.topic != "test" for each in notices):
                service = copy.copy(service)  # the URL's priority may ring until it is acknowledged
                service.priority = min(service.priority, _PUSHOVER_QUIET)
            deliver(service, notices, "info")
