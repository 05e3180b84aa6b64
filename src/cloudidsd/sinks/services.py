"""Sending one message through Apprise, within the service's limits, and learning why it failed.

Apprise reports only that a delivery failed. To tell a refusal from an outage, this module listens to the
answers that its two transports get, requests and smtplib.
"""

import logging
import math
import smtplib
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from cloudidsd.sinks.base import RefusedError, SinkError
from cloudidsd.sinks.http import error_of
from cloudidsd.sinks.notice import Notice, summarise

try:
    import apprise
    import requests
except ImportError:
    raise SinkError("needs the `notify` extra: pip install 'cloudidsd[notify]'") from None

_LONGEST_MESSAGE = 4000
_ROOM_FOR_MARKUP = 0.9
_SMTP_PERMANENT = 500

_answers: ContextVar[list[SinkError | None]] = ContextVar("answers")
"""During a delivery: for each request, its failure, or None."""
_send_request, _send_mail = requests.Session.send, smtplib.SMTP.data


def _overhear_request(session: requests.Session, request: Any, **options: Any) -> requests.Response:
    try:
        answer = _send_request(session, request, **options)
    except OSError:
        _answers.get([]).append(SinkError("the service could not be reached"))
        raise
    _answers.get([]).append(None if answer.ok else error_of(answer.status_code, answer.headers))
    return answer


def _overhear_mail(server: smtplib.SMTP, msg: Any) -> tuple[int, bytes]:
    code, words = _send_mail(server, msg)
    if code >= _SMTP_PERMANENT:
        _answers.get([]).append(RefusedError(f"SMTP status {code}"))
    return code, words


requests.Session.send = _overhear_request  # type: ignore[method-assign, assignment]
smtplib.SMTP.data = _overhear_mail  # type: ignore[method-assign, assignment]

for _library in ("apprise", "urllib3"):  # they log URLs, or parts of them
    logging.getLogger(_library).setLevel(logging.CRITICAL + 1)


def services_at(url: str) -> list[Any]:
    """Apprise's plugin for each address in `url`. A plugin's attributes are its address's parameters."""
    services = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
    if not services.add(url):
        raise SinkError("Apprise does not understand `url`")
    return list(services)


def deliver(service: Any, notices: Sequence[Notice], notify_type: str) -> None:
    room = min(service.body_maxlen or _LONGEST_MESSAGE, _LONGEST_MESSAGE)
    if service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # the default, which heeds no limit
        service.overflow_mode = apprise.OverflowMode.TRUNCATE
    elif service.overflow_mode != apprise.OverflowMode.TRUNCATE:
        room = _LONGEST_MESSAGE
    if service.title_maxlen and not service.overflow_amalgamate_title:  # the title has room of its own
        room += len(summarise(notices, room)[0])
    title, body = summarise(notices, int(room * _ROOM_FOR_MARKUP))
    answers: list[SinkError | None] = []
    token = _answers.set(answers)
    try:
        # Declared as plain text, which Apprise escapes for services that take HTML or Markdown.
        if not apprise.Apprise(service).notify(body, title, notify_type, body_format="text"):
            raise _cause(answers)
    finally:
        _answers.reset(token)


def _cause(answers: list[SinkError | None]) -> SinkError:
    if failures := list(filter(None, answers)):
        return min(failures, key=lambda each: isinstance(each, RefusedError))  # an outage comes first
    if answers:  # some services refuse in the body of a 200, and may mean the key or the message
        return RefusedError("the service refused the message", give_up_after=math.inf)
    return SinkError("the service could not be reached, or refused the message")
