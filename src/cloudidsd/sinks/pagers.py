"""The pagers among Apprise's services, where an incident is one alert that its end resolves."""

import copy
import sys
from collections.abc import Sequence
from typing import Any

from cloudidsd.incidents.incident import Priority
from cloudidsd.sinks.http import JsonPoster
from cloudidsd.sinks.notice import Notice
from cloudidsd.sinks.services import deliver

_OPSGENIE_APIS = {"NotifyOpsgenie": "OPSGENIE_API_LOOKUP", "NotifyJira": "JIRA_API_LOOKUP"}
_KEY_ATTRIBUTES = dict.fromkeys(_OPSGENIE_APIS, "alias") | {"NotifySplunk": "entity_id"}
_WITHOUT_RESOLVE = ("NotifyAmonit", "NotifyBetterStack", "NotifySpike", "NotifyXMatters")
_NOTIFY_TYPES = {Priority.HIGH: "failure", Priority.MEDIUM: "warning", Priority.LOW: "warning"}
_OPSGENIE_PRIORITIES = {Priority.HIGH: 1, Priority.MEDIUM: 3, Priority.LOW: 5}


def key_attribute(service: Any) -> str | None:
    """Where the plugin keeps an alert's identity, if it can resolve alerts."""
    arguments = service.template_args
    if "dedup" in arguments and "map" in arguments.get("action", {}).get("values", ()):
        return str(arguments["dedup"].get("alias_of", "dedup"))
    return _KEY_ATTRIBUTES.get(type(service).__name__)


def would_page_for(service: Any, notice: Notice) -> bool:
    """Whether the notice, which is no reason to wake anybody, would arrive as a page."""
    is_for_the_record = notice.is_quiet or notice.topic == "digest"
    if type(service).__name__ in _WITHOUT_RESOLVE and getattr(service, "mode", "") != "logs":
        return notice.is_ending or is_for_the_record
    return is_for_the_record and key_attribute(service) is not None


def page(service: Any, notices: Sequence[Notice], timeout: float) -> None:
    """Bring the alert up to date with these notices, which are all of one incident."""
    latest, key = notices[-1], f"cloudidsd-{notices[-1].subject}"
    service = copy.copy(service)
    setattr(service, str(key_attribute(service)), key)
    news = [notice for notice in notices if not notice.is_ending]
    try:
        if news and not latest.is_dismissal:
            _trigger(service, news[-1])
    finally:  # a refused escalation must not leave the first page ringing
        if latest.is_ending:
            _resolve(service, latest, key, timeout)


def _trigger(service: Any, notice: Notice) -> None:
    if type(service).__name__ in _OPSGENIE_APIS and service.priority == _OPSGENIE_PRIORITIES[Priority.MEDIUM]:
        service.priority = _OPSGENIE_PRIORITIES[notice.priority]  # in place of Apprise's default
    deliver(service, [notice], _NOTIFY_TYPES[notice.priority])


def _resolve(service: Any, notice: Notice, key: str, timeout: float) -> None:
    if table := _OPSGENIE_APIS.get(type(service).__name__):
        # Apprise closes only alerts that it remembers, which a restart ends, and not by their alias.
        api = getattr(sys.modules[type(service).__module__], table)[service.region_name]
        poster = JsonPoster(f"{api}/{key}/close?identifierType=alias", timeout, service.apikey, "GenieKey")
        poster.post({"source": "cloudidsd", "note": notice.line})
    else:
        service.action, service.status = "map", None  # whatever the URL asks for new alerts
        deliver(service, [notice], "success")
