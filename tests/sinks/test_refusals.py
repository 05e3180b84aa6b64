"""Against a receiver with the services' limits, no message holds up the next."""

import socket
import socketserver
import threading
import time
from email.utils import formatdate

import pytest

from cloudidsd.sinks.settings import AlertmanagerSettings, NotifySettings, SyslogSettings, WebhookSettings
from tests.findings import eventually, incident, opened
from tests.sinks.delivery import delivering, play_services, queue

pytestmark = pytest.mark.usefixtures("hurried")
LONG = "5,000 connections to port 80 (of which 100% never completed) <é> " * 6
PUSHOVER, PAGERDUTY = f"pover://{'u' * 30}@{'a' * 30}", "pagerduty://routing@key"
SERVICES = {
    "discord": (f"discord://{'1' * 18}/{'t' * 64}", 2000, lambda sent: sent["content"]),
    "pushover": (PUSHOVER, 1024, lambda sent: sent["message"]),
    "pagerduty": (PAGERDUTY, 1024, lambda sent: sent["payload"]["summary"]),
}


def alarms(numbers, **fields):
    return [opened(incident(number, **fields)) for number in numbers]


def drained(worker):
    eventually(lambda: not len(worker.outbox), 15)


def refusing(word, status):
    return lambda request: status if word in request.body else 200


@pytest.mark.parametrize("service", SERVICES)
@pytest.mark.parametrize("waiting", [alarms(range(8), explanation=LONG), alarms([1], explanation=LONG * 99)])
def test_a_message_fits_its_service_and_still_names_an_incident(receiver, monkeypatch, service, waiting):
    play_services(receiver, monkeypatch)
    url, limit, text_of = SERVICES[service]
    receiver.status_for = lambda request: 400 if len(text_of(request.document)) > limit else 200
    with delivering(NotifySettings(url=url), *waiting) as worker:
        drained(worker)
    assert (worker.delivered, worker.failures) == (len(waiting), 0)
    assert f"alerts show {waiting[0].incident.id}" in text_of(receiver.documents[0])


def test_a_webhooks_requests_fit(receiver):
    receiver.status_for = lambda sent: (
        413 if len(sent.body) > 100_000 or len(sent.document["text"]) > 2000 else 200
    )
    waiting = alarms(range(100), explanation=LONG) + alarms([100], explanation=LONG * 999)
    with delivering(WebhookSettings(url=receiver.url), *waiting) as worker:
        drained(worker)
    assert [alert["id"][:16] for alert in receiver.alerts()] == [each.incident.id for each in waiting]
    assert worker.failures == 0


def test_a_syslog_datagram_fits_and_keeps_the_incidents_id():
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(10)
        url = f"udp://127.0.0.1:{server.getsockname()[1]}"
        with delivering(SyslogSettings(url=url), *alarms([1], explanation="é" * 70_000)):
            line = server.recv(65_536)
    assert len(line) <= 2048 and line.decode().endswith(f"... (incident {incident(1).id})\n")


@pytest.mark.parametrize("status", [400, 403, 413, 422])
@pytest.mark.parametrize("kind", [WebhookSettings, AlertmanagerSettings])
def test_only_the_refused_alerts_of_a_batch_are_given_up(receiver, caplog, status, kind):
    receiver.status_for = refusing(b"POISON", status)
    waiting = [opened(incident(n, explanation="POISON" if n in (0, 17, 18) else "fine")) for n in range(40)]
    with delivering(kind(url=receiver.url), *waiting) as worker:
        drained(worker)
    assert {n for n in range(40) if incident(n).id not in str(receiver.documents)} == {0, 17, 18}
    assert (worker.delivered, worker.outbox.dropped, worker.error) == (37, 3, None)
    assert f"gave up on {incident(17).id}" in caplog.text


@pytest.mark.parametrize("service", SERVICES)
def test_the_alert_after_a_refused_one_reaches_a_person(receiver, monkeypatch, service):
    play_services(receiver, monkeypatch)
    receiver.status_for = refusing(b"POISON", 400)
    with delivering(NotifySettings(url=SERVICES[service][0]), *alarms([1], explanation="POISON")) as worker:
        eventually(lambda: worker.error)
        queue(worker, *alarms([2]))
        drained(worker)
    assert incident(2).id in str(receiver.documents) and worker.outbox.dropped == 1


class Mailbox(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 here\r\n")
        for line in self.rfile:
            answer = b"250 ok\r\n"
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                if b"203.0.113.66" in b"".join(iter(self.rfile.readline, b".\r\n")):
                    answer = b"554 spam\r\n"
            self.wfile.write(answer)


def test_the_mail_after_a_refused_one_arrives(monkeypatch):
    monkeypatch.setattr(socket, "getfqdn", lambda *_: "web1.test")
    with socketserver.TCPServer(("127.0.0.1", 0), Mailbox) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"mailto://127.0.0.1:{server.server_address[1]}?from=ids@example.org&to=me@example.org"
        with delivering(NotifySettings(url=url), *alarms([1], attacker="203.0.113.66")) as worker:
            assert eventually(lambda: worker.error) == "SMTP status 554"
            queue(worker, *alarms([2]))
            drained(worker)
        server.shutdown()
    assert (worker.delivered, worker.outbox.dropped) == (1, 1)


def test_an_alert_that_crashes_the_receiver_is_kept_and_holds_up_nothing(receiver):
    receiver.status_for = refusing(b"POISON", 500)
    with delivering(
        WebhookSettings(url=receiver.url), *alarms([0], explanation="POISON"), *alarms([1])
    ) as it:
        eventually(lambda: it.delivered == 1 and it.failures > 5, 15)
        receiver.status_for = lambda _: 200
        drained(it)
    assert (it.delivered, it.outbox.dropped) == (2, 0)


@pytest.mark.parametrize("status", [400, 401, 403, 404, 429, 500, 503])
def test_a_bad_key_or_an_outage_loses_nothing(receiver, status):
    receiver.status = status
    with delivering(WebhookSettings(url=receiver.url), *alarms(range(3))) as worker:
        eventually(lambda: len(receiver.attempts) > 8)
        assert worker.error == f"HTTP status {status}"
        receiver.status = 200
        drained(worker)
    assert (len(receiver.alerts()), worker.outbox.dropped) == (3, 0)


@pytest.mark.parametrize("form", ["seconds", "date", "for ever", "through apprise"])
def test_retry_after_is_honoured_within_bounds(receiver, monkeypatch, form):
    monkeypatch.setattr("cloudidsd.sinks.worker.LONGEST_BUSY_SECONDS", 1, raising=False)
    values = {"date": formatdate(time.time() + 60, usegmt=True), "for ever": "9" * 400}
    receiver.answer_headers["Retry-After"] = values.get(form, "1")
    receiver.status_for = lambda _: 200 if receiver.attempts else 429
    settings = WebhookSettings(url=receiver.url)
    if form == "through apprise":
        play_services(receiver, monkeypatch)
        settings = NotifySettings(url=PAGERDUTY)
    with delivering(settings, *alarms([1])) as worker:
        drained(worker)
    first, second = receiver.attempts
    assert second.time - first.time >= 1
