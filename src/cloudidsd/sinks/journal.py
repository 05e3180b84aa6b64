"""The daemon's own log: the systemd journal, with fields to filter on, or else standard error."""

import logging
import os
import socket
from collections.abc import Sequence

from cloudidsd.incidents.incident import Priority
from cloudidsd.sinks.base import Sink
from cloudidsd.sinks.notice import Notice
from cloudidsd.sinks.settings import JournalSettings
from cloudidsd.sinks.syslog import datagram_socket, syslog_level
from cloudidsd.views.text import printable

log = logging.getLogger(__name__)

JOURNAL_SOCKET = "/run/systemd/journal/socket"
MESSAGE_ID = "7c1f0a9d5e3b4c86a2d4f60b91e8c537"
"""Marks our incidents among all the journal's entries."""
_STDERR = 2


class JournalSink(Sink):
    def __init__(self, settings: JournalSettings) -> None:
        self._timeout = settings.timeout

    def send(self, notices: Sequence[Notice]) -> None:
        if not stderr_is_journal():
            for notice in notices:
                is_minor = notice.priority is Priority.LOW or notice.is_quiet
                log.log(logging.INFO if is_minor else logging.WARNING, "%s", notice.line)
            return
        with datagram_socket(socket.AF_UNIX, JOURNAL_SOCKET, self._timeout) as journal:
            for notice in notices:
                journal.send(_entry(notice))


def stderr_is_journal() -> bool:
    stream = os.fstat(_STDERR)
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


def _entry(notice: Notice) -> bytes:
    fields = {"MESSAGE": notice.line, "PRIORITY": str(syslog_level(notice)), "SYSLOG_IDENTIFIER": "cloudidsd"}
    if incident := notice.incident:
        fields |= {
            "MESSAGE_ID": MESSAGE_ID,
            "INCIDENT_ID": incident.id,
            "INCIDENT_STATE": incident.state.value,
            "INCIDENT_PRIORITY": incident.priority.value,
            "KIND": incident.kind,
            "DIRECTION": incident.direction.value,
            "ATTACKER": incident.attacker,
            "TARGET": incident.target,
        }
        if incident.link:
            fields["STORY_ID"] = incident.link.story
    return "".join(f"{name}={printable(value)}\n" for name, value in fields.items()).encode()
