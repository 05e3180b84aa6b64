"""An incident pages once, and its end stops the page."""

import json
import socket
import subprocess
import urllib.request
from contextlib import suppress

import pytest

from cloudidsd.incidents.incident import Change, Priority, State, Update
from cloudidsd.sinks import notice
from cloudidsd.sinks.factory import make_sink
from cloudidsd.sinks.notice import notice_of
from cloudidsd.sinks.settings import AlertmanagerSettings, NotifySettings
from tests.conftest import ROOT
from tests.findings import SECOND, closed, eventually, incident, later, opened
from tests.sinks.delivery import delivering, play_services, queue

pytestmark = pytest.mark.usefixtures("hurried")
FIRST = incident(kind="port_scan", priority=Priority.MEDIUM)
WORSE = later(FIRST, kind="brute_force", priority=Priority.HIGH, state=State.ESCALATED)
WORST = later(WORSE, kind="syn_flood", got_in=True)
LIFE = [opened(FIRST), Update(Change.ESCALATED, WORSE), Update(Change.ESCALATED, WORST), closed(WORST)]
DISMISSED = closed(later(WORST, dismissed=True))
KEY = f"cloudidsd-{FIRST.id}"
PAGERDUTY = NotifySettings(url="pagerduty://routing@key")


@pytest.fixture
def service(receiver, monkeypatch):
    play_services(receiver, monkeypatch)
    return receiver


def tell(settings, updates):
    """Each by a new sink, as if the daemon restarted in between."""
    for update in updates:
        with delivering(settings, update) as worker:
            eventually(lambda: not len(worker.outbox), 15)


def test_pagerduty_gets_one_alert_that_turns_critical_and_resolves(service):
    tell(PAGERDUTY, LIFE)
    assert {event.get("dedup_key") for event in service.documents} == {KEY}
    assert [event["event_action"] for event in service.documents] == ["trigger"] * 3 + ["resolve"]
    assert [event["payload"]["severity"] for event in service.documents[:2]] == ["warning", "critical"]


def test_after_an_outage_no_end_overtakes_its_start(service):
    with delivering(PAGERDUTY, *LIFE, opened(incident(2))) as worker:
        eventually(lambda: not len(worker.outbox))
    assert [(event.get("dedup_key"), event["event_action"]) for event in service.documents] == [
        (KEY, "trigger"),
        (KEY, "resolve"),
        (f"cloudidsd-{incident(2).id}", "trigger"),
    ]


@pytest.mark.parametrize(
    ("url", "ending"),
    [
        ("splunk://routing@key?action=critical", "RECOVERY"),
        ("pagertree://int_1234567", "resolve"),
        ("signl4://secret?status=new", "resolved"),
        ("goalert://127.0.0.1/12345678-1234-1234-1234-123456789abc", "close"),
        ("ilert://il1api0123456789abcdef", "RESOLVE"),
    ],
)
def test_other_pagers_resolve_what_they_triggered(service, url, ending):
    tell(NotifySettings(url=url), LIFE[2:])
    start, end = (list(document.values()) for document in service.documents)
    assert KEY in start and KEY in end and ending in end and ending not in start


@pytest.mark.parametrize("scheme", ["opsgenie", "jira"])
def test_opsgenie_closes_by_alias(service, scheme):
    tell(NotifySettings(url=f"{scheme}://key"), LIFE[2:])
    start, end = service.attempts
    assert (start.document.get("alias"), start.document["priority"]) == (KEY, "P1")
    assert end.path == f"/v2/alerts/{KEY}/close?identifierType=alias"
    assert end.headers["Authorization"] == "GenieKey key"


def test_a_pager_that_cannot_resolve_hears_of_no_end(service):
    tell(NotifySettings(url=f"spike://{'a' * 32}"), LIFE[2:])
    assert len(service.documents) == 1


def test_an_end_does_not_ring_on_pushover(service):
    tell(NotifySettings(url=f"pover://{'u' * 30}@{'a' * 30}?priority=emergency"), LIFE[2:])
    assert [message["priority"] for message in service.documents] == ["2", "-1"]


def test_a_digest_pages_nobody():
    digest = notice.Notice(
        id="d", topic="digest", sensor="s", time=0, priority=Priority.LOW, title="", body=""
    )
    assert not make_sink("pager", PAGERDUTY).wants(digest)
    assert make_sink("chat", NotifySettings(url="json://127.0.0.1")).wants(digest)


@pytest.fixture
def manager(needs, receiver, tmp_path):
    """A real Alertmanager, with the documented rule, that pages the receiver for critical alerts."""
    needs("prometheus-alertmanager")
    route = {"receiver": "nobody", "group_by": ["..."], "group_wait": "50ms", "group_interval": "100ms"}
    route["routes"] = [{"receiver": "pager", "matchers": ['severity="critical"']}]
    receivers = [{"name": "nobody"}, {"name": "pager", "webhook_configs": [{"url": receiver.url}]}]
    rule = (ROOT / "docs/alerts.md").read_text().split("```yaml\n")[1].split("```")[0]
    (tmp_path / "it.yml").write_text(
        f"route: {json.dumps(route)}\nreceivers: {json.dumps(receivers)}\n{rule}"
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    options = [f"--config.file={tmp_path}/it.yml", f"--storage.path={tmp_path}", "--cluster.listen-address="]
    with subprocess.Popen(
        ["prometheus-alertmanager", f"--web.listen-address={address}", *options]
    ) as process:
        try:
            settings = AlertmanagerSettings(url=f"http://{address}")
            eventually(lambda: firing(settings) is not None, 30)
            yield settings
        finally:
            process.terminate()


def firing(manager):
    with suppress(OSError), urllib.request.urlopen(f"{manager.url}/api/v2/alerts", timeout=10) as answer:
        return json.load(answer)


def pages(receiver):
    return [(alert["status"], alert["labels"]["kind"]) for alert in receiver.alerts()]


@pytest.mark.parametrize("restarts", [False, True])
def test_an_attack_that_changes_kind_and_escalates_pages_once_and_resolves(
    manager, receiver, monkeypatch, restarts
):
    monkeypatch.setattr("cloudidsd.sinks.alertmanager.LEAST_FIRING", 3 * SECOND)
    sink = make_sink("manager", manager)
    for update in LIFE:
        sink = make_sink("manager", manager) if restarts else sink
        sink.send([notice_of(update, "web1")])
        if update.incident is WORSE:
            eventually(lambda: pages(receiver))
    eventually(lambda: firing(manager) == [] and pages(receiver)[-1][0] == "resolved")
    assert pages(receiver) == [("firing", "brute_force"), ("resolved", "brute_force")]


def test_an_operator_stops_alertmanagers_page_at_once(manager, receiver):
    with delivering(manager, LIFE[2]) as worker:
        eventually(lambda: pages(receiver))
        queue(worker, DISMISSED)
        eventually(lambda: len(pages(receiver)) > 1, 15)
    assert pages(receiver) == [("firing", "syn_flood"), ("resolved", "syn_flood")]


def test_an_end_that_comes_after_its_alert_ran_out_does_not_fire(manager):
    tell(manager, LIFE[-1:])
    assert firing(manager) == []
