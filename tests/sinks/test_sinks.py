import logging
import os
import re
import socket
import sys
import threading
import time
from datetime import datetime

import msgspec
import pytest

from cloudidsd.errors import InputError
from cloudidsd.incidents.incident import Change, Priority, State, Update
from cloudidsd.recording.recorder import Recorder
from cloudidsd.sinks.digest import take_digest
from cloudidsd.sinks.factory import check_sinks, make_sink, try_sinks
from cloudidsd.sinks.notice import notice_of, trial_notice
from cloudidsd.sinks.settings import (
    AlertmanagerSettings,
    AlertSettings,
    JournalSettings,
    NotifySettings,
    SyslogSettings,
    WebhookSettings,
)
from cloudidsd.storage.incidents import open_central_log
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.settings import StorageSettings
from cloudidsd.units import DAY
from tests.findings import SECOND, START, closed, eventually, incident, later, opened, whole_lives
from tests.recording.state import announced, sinks

pytestmark = pytest.mark.usefixtures("hurried")
HOSTILE = "a\nPRIORITY=0\r\x1b[2J <!channel>"


def notices(*updates):
    return [notice_of(update, "web1") for update in updates]


def test_only_high_incidents_reach_a_webhook_unless_it_asks_for_more(tmp_path, receiver):
    hooks = {"usual": WebhookSettings(url=f"{receiver.url}/usual", token="t0ken")}
    hooks["all"] = WebhookSettings(
        url=receiver.url.replace("//", "//me:p%40ss@") + "/all", priority=Priority.LOW
    )
    with Recorder(tmp_path, alerts=sinks(**hooks), live=True) as recorder:
        recorder.record(whole_lives([incident(1), incident(2, priority=Priority.MEDIUM)]))
    assert sorted(alert["priority"] for alert in receiver.alerts()) == ["high"] * 4 + ["medium"] * 2
    assert {attempt.path: attempt.headers["Authorization"] for attempt in receiver.attempts} == {
        "/usual": "Bearer t0ken",
        "/all": "Basic bWU6cEBzcw==",
    }
    first = next(alert for alert in receiver.alerts() if alert["priority"] == "high")
    assert (first["topic"], first["sensor"], first["event"]["src_ip"]) == ("opened", "web1", "203.0.113.9")


def test_an_outage_with_a_restart_and_a_replay_in_between_loses_no_alert(tmp_path, receiver):
    alerts, receiver.status = sinks(hook=WebhookSettings(url=receiver.url)), 503
    with Recorder(tmp_path, alerts=alerts, live=True) as recorder:
        recorder.record(whole_lives(map(incident, range(60))))
        eventually(lambda: len(receiver.attempts) > 2)
    Recorder(tmp_path).close()
    with Recorder(tmp_path, alerts=alerts, live=True) as recorder:
        recorder.record(whole_lives(map(incident, range(60, 70))))
        receiver.status = 200
        receiver.wait_for_alerts(140)
    Recorder(tmp_path, alerts=alerts, live=True).close()
    expected = [(incident(number).id, topic) for number in range(70) for topic in ("opened", "closed")]
    assert [(alert["id"][:16], alert["topic"]) for alert in receiver.alerts()] == expected


def test_a_posted_notice_is_as_durable_as_an_alert(tmp_path, receiver):
    alerts, receiver.status = sinks(hook=WebhookSettings(url=receiver.url)), 503
    with Recorder(tmp_path, alerts=alerts, live=True) as recorder:
        recorder.post("hook", trial_notice("web1"))
    receiver.status = 200
    Recorder(tmp_path, alerts=alerts, live=True).close()
    assert [alert["topic"] for alert in receiver.alerts()] == ["test"]


def test_mending_a_url_by_reload_delivers_what_was_queued(tmp_path, receiver):
    receiver.status = 404
    with Recorder(
        tmp_path, alerts=sinks(hook=WebhookSettings(url=f"{receiver.url}/typo")), live=True
    ) as recorder:
        recorder.record(whole_lives([incident()]))
        eventually(lambda: receiver.attempts)
        with pytest.raises(InputError, match="sink chat"):
            recorder.reconfigure(StorageSettings(), sinks(chat=NotifySettings(url="nonsense://x")))
        recorder.reconfigure(StorageSettings(), sinks(hook=WebhookSettings(url=f"{receiver.url}/right")))
        eventually(lambda: receiver.attempts[-1].path == "/right")
        receiver.status = 200
        assert len(receiver.wait_for_alerts(2)) == 2


def test_a_sink_that_hangs_holds_up_nothing_else_and_is_retried(tmp_path, receiver, caplog, monkeypatch):
    monkeypatch.setattr("cloudidsd.sinks.worker.FLUSH_SECONDS", 0.2)
    receiver.status, threads = None, threading.active_count()
    alerts = AlertSettings(sinks={"hook": WebhookSettings(url=receiver.url, timeout=0.3)})
    with Recorder(tmp_path, alerts=alerts, live=True) as recorder:
        recorder.record(whole_lives([incident()]))
        eventually(lambda: "earlier attempts still hang" in caplog.text)
        assert threading.active_count() < threads + 25
        recorder.record(whole_lives([incident(2)]))
        eventually(lambda: len(announced(tmp_path)) == 4 and incident(2).id in caplog.text)
    receiver.status = 200
    with Recorder(tmp_path, alerts=sinks(hook=WebhookSettings(url=receiver.url)), live=True):
        assert len(receiver.wait_for_alerts(4)) == 4


@pytest.mark.parametrize("status", [302, 307, 401, 500, "refused"])
def test_failures_are_named_without_the_url_and_no_redirect_is_followed(tmp_path, receiver, caplog, status):
    caplog.set_level(logging.DEBUG)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        receiver.status, port = (
            status,
            unused.getsockname()[1] if status == "refused" else receiver.server_port,
        )
        place = f"me:SECRET@127.0.0.1:{port}/SECRET?key=SECRET"
        alerts = sinks(
            hook=WebhookSettings(url=f"http://{place}", token="SECRET"),
            manager=AlertmanagerSettings(url=f"http://{place}"),
        )
        if status not in (302, 307):
            alerts.sinks["chat"] = NotifySettings(url=f"json://{place}")
        outcomes = try_sinks(alerts)
        with Recorder(tmp_path, alerts=alerts, live=True) as recorder:
            recorder.record(whole_lives([incident()]))
            eventually(lambda: all(f"sink {name}" in caplog.text for name in outcomes))
    assert all(outcomes.values()) and str(status) in outcomes["hook"]
    assert "SECRET" not in f"{outcomes} {caplog.text} {alerts}"
    assert not any(b"SECRET" in file.read_bytes() for file in tmp_path.iterdir())
    assert not any("elsewhere" in attempt.path for attempt in receiver.attempts)


@pytest.mark.parametrize(
    "url", ["SECRET", "file:///SECRET", "http://h:SECRET/", "http://[SECRET", "http://h/SE CRET"]
)
def test_a_bad_url_is_refused_without_being_repeated(url):
    with pytest.raises(msgspec.ValidationError, match="`url`") as refusal:
        msgspec.convert({"sinks": {"a": {"type": "webhook", "url": url}}}, AlertSettings)
    assert "CRET" not in str(refusal.value)


def test_a_check_connects_and_sends_nothing(receiver):
    assert check_sinks(sinks(hook=WebhookSettings(url=receiver.url))) == {"hook": None}
    assert not receiver.attempts


def test_a_person_gets_one_short_message_however_much_is_waiting(receiver):
    sink = make_sink("chat", NotifySettings(url=receiver.url.replace("http", "json")))
    sink.send(
        notices(*whole_lives(map(incident, range(2000))).updates, opened(incident(2001, kind="port_scan")))
    )
    [document] = receiver.documents
    assert document["title"] == "web1: 2,001 alerts"
    assert document["message"].startswith("[high] Port scan from 203.0.113.9")
    assert "1,996 x SYN flood" in document["message"] and len(document["message"]) < 1500


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    for module in ("notify", "pagers", "services"):
        monkeypatch.delitem(sys.modules, f"cloudidsd.sinks.{module}", raising=False)
    with pytest.raises(InputError, match=r"cloudidsd\[notify\]"):
        make_sink("chat", NotifySettings(url="json://127.0.0.1"))


def test_a_webhooks_text_mentions_nobody(receiver):
    make_sink("hook", WebhookSettings(url=receiver.url)).send(notices(opened(incident(explanation=HOSTILE))))
    assert "&lt;!channel&gt;" in receiver.documents[0]["text"]


def test_alertmanager_hears_of_an_open_incident_until_it_closes(receiver, monkeypatch):
    def seconds_left():
        ends = {a["labels"]["priority"]: datetime.fromisoformat(a["endsAt"]) for a in receiver.documents[-1]}
        return {priority: round(end.timestamp() - time.time()) // 300 for priority, end in ends.items()}

    sink = make_sink("manager", AlertmanagerSettings(url=f"{receiver.url}/"))
    first = incident(priority=Priority.MEDIUM)
    worse = later(first, priority=Priority.HIGH, state=State.ESCALATED)
    sink.send(notices(opened(first)))
    sink.send([])
    assert [attempt.path for attempt in receiver.attempts] == ["/api/v2/alerts"] * 2
    assert receiver.documents[1][0]["startsAt"] == "2023-11-14T22:13:20.000000Z"
    sink.send(notices(Update(Change.ESCALATED, worse)))
    assert seconds_left() == {"medium": 1, "high": 1}, "nothing may look resolved while it gets worse"
    sink.send(notices(closed(worse)))
    assert seconds_left()["high"] > 0, "a short incident must fire long enough for someone to be told"
    sink.send([])
    assert len(receiver.documents) == 4


def test_the_journal_gets_fields_that_outside_text_cannot_forge(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("cloudidsd.sinks.journal.JOURNAL_SOCKET", "journal")
    monkeypatch.setenv("JOURNAL_STREAM", f"{os.fstat(2).st_dev}:{os.fstat(2).st_ino}")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as journal:
        journal.bind("journal")
        make_sink("journal", JournalSettings()).send(notices(opened(incident(explanation=HOSTILE))))
        fields = [line.split("=", 1) for line in journal.recv(9999).decode().splitlines()]
    assert [value for name, value in fields if name == "PRIORITY"] == ["2"]
    assert dict(fields)["INCIDENT_ID"] == incident().id


@pytest.mark.parametrize("scheme", ["udp", "tcp"])
def test_syslog_gets_one_line_a_notice(scheme):
    with socket.socket(type=socket.SOCK_DGRAM if scheme == "udp" else socket.SOCK_STREAM) as server:
        server.bind(("127.0.0.1", 0))
        if scheme == "tcp":
            server.listen()
        sink = make_sink("log", SyslogSettings(url=f"{scheme}://127.0.0.1:{server.getsockname()[1]}"))
        sink.send(notices(opened(incident(explanation=HOSTILE))))
        with server.accept()[0] if scheme == "tcp" else server as stream:
            line = stream.recv(9999).decode()
    assert re.fullmatch(
        r"<26>1 2023-11-14T22:13:21.000000Z web1 cloudidsd \d+ opened - \[high] SYN[ -~]*\n", line
    )


def test_the_digest_comes_once_a_day_and_covers_what_was_not_announced(tmp_path):
    def digest(at):
        return take_digest(log.database, "chat", Priority.HIGH, "web1", hour=8, now=at)

    with open_central_log(StateDirectory(tmp_path), write=True) as log:
        assert digest(START - SECOND) is None
        log.store(("web1", incident(n, kind="port_scan", priority=Priority.LOW)) for n in range(3))
        log.store([("web1", incident(9))])
        assert digest(START + 9 * 3600 * SECOND) is None  # 07:13
        notice = digest(START + 10 * 3600 * SECOND)
        assert notice.title == "Daily digest: 3 incidents below high priority"
        assert "3 x Port scan" in notice.body and "203.0.113.9 (3)" in notice.body
        assert digest(START + 11 * 3600 * SECOND) is None
        assert digest(START + 2 * DAY) is None


def test_a_digest_that_fell_due_while_the_daemon_was_down_is_sent_once(tmp_path, receiver, monkeypatch):
    alerts, real_time = sinks(hook=WebhookSettings(url=receiver.url)), time.time_ns
    with Recorder(tmp_path, alerts=alerts, live=True) as recorder:
        recorder.record(whole_lives([incident(at=real_time(), priority=Priority.LOW)]))
    monkeypatch.setattr(time, "time_ns", lambda: real_time() + 2 * DAY)
    for _ in range(2):
        Recorder(tmp_path, alerts=alerts, live=True).close()
    assert [alert["topic"] for alert in receiver.alerts()] == ["digest"]
