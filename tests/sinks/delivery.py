"""A running delivery worker, and Apprise's services played by a receiver."""

import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import msgspec
import requests

from cloudidsd.sinks.notice import notice_of
from cloudidsd.sinks.worker import DeliveryWorker


def queue(worker, *updates):
    notices = [notice_of(update, "web1") for update in updates]
    drafts = [worker.outbox.draft(each.priority, msgspec.json.encode(each)) for each in notices]
    worker.outbox.release(drafts, saved=True)
    worker.wake()


@contextmanager
def delivering(settings, *waiting):
    worker = DeliveryWorker("it", settings)
    queue(worker, *waiting)
    worker.start()
    try:
        yield worker
    finally:
        worker.stop(flush=False)
        worker.join(time.monotonic() + 10)


def play_services(receiver, monkeypatch):
    """Whatever Apprise would send to a service goes to the receiver, and nowhere else."""
    send = requests.adapters.HTTPAdapter.send

    def divert(adapter, request, **options):
        request.url = receiver.url + urlsplit(request.url).path
        return send(adapter, request, **options | {"proxies": {}})

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", divert)
    monkeypatch.setattr("apprise.url.URLBase.throttle", lambda *_, **__: None)
    monkeypatch.setattr("apprise.plugins.opsgenie.OPSGENIE_API_LOOKUP", {"us": f"{receiver.url}/v2/alerts"})
    monkeypatch.setattr("apprise.plugins.jira.JIRA_API_LOOKUP", {"us": f"{receiver.url}/v2/alerts"})
