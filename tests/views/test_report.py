import re
import shutil
import subprocess
import time
from html.parser import HTMLParser

import pytest

from cloudidsd.incidents.incident import Priority, Program, State
from cloudidsd.storage.incidents import open_central_log
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.search import Mark, Search
from cloudidsd.units import DAY, MINUTE, SECOND
from cloudidsd.views.filters import parse_search
from cloudidsd.views.report import Source, render_report
from cloudidsd.views.report.timeline import MOST_BARS, make_timeline
from tests.conftest import ROOT
from tests.findings import START, incident
from tests.intrusion import INTRUDER, VM, Sensor, attack, sign
from tests.protocols.samples import LOGINS, hello
from tests.storage.history.stores import ask, store
from tests.traffic import ATTACKER, SERVER, Traffic

HOSTILE = "\"'></script></style><img src=x onerror=alert(1)>{{ 7*7 }}\u202e"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.words = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.words += data


@pytest.fixture
def log(tmp_path):
    with open_central_log(StateDirectory(tmp_path), write=True) as log:
        yield log


def fill(log, count):
    """One old flood, and then many scans."""
    scans = (
        incident(
            n, START + n * MINUTE, kind="port_scan", priority=Priority.LOW, attacker=f"198.51.100.{n % 7}"
        )
        for n in range(2, count + 1)
    )
    log.store(("web1", each) for each in (incident(1, state=State.CLOSED), *scans))


def test_an_empty_report_says_so(log):
    assert "No incidents" in Page(render_report(log, Search(), Source(), 10)).words


def test_a_long_report_counts_all_and_lists_the_most_urgent(log):
    fill(log, 3000)
    page = Page(render_report(log, Search(), Source(), 100))
    for words in (
        "3,000 incidents, 1 of high priority",
        "the first 100 of 3,000",
        "SYN flood from 203.0.113.9",
    ):
        assert words in page.words
    assert page.words.count(incident().explanation) == 100 + 1  # the flood has a card too
    assert "2,999 incidents of low priority" in page.words
    narrowed = render_report(log, parse_search(since="2023-11-15", until="2023-11-15T01:00"), Source(), 100)
    assert "60 incidents, none of high priority" in Page(narrowed).words


def test_an_old_intrusion_leads_until_it_is_dealt_with(log):
    def order(*titles):
        words = Page(render_report(log, Search(), Source(), 5)).words
        return [words.index(title) for title in titles] == sorted(map(words.index, titles))

    steps = (
        attack("brute_force", got_in=True),
        sign("mining", 5, program=Program(process="kworker", user="www")),
    )
    log.store(("web1", each) for each in Sensor().open(*steps).close(*steps).told.values())
    floods = [incident(n, START + n * DAY, state=State.CLOSED) for n in range(1000, 1030)]
    log.store(("web1", each) for each in (*floods, incident(2000, time.time_ns(), kind="udp_flood")))
    break_in, program = f"Break-in on {VM} from {INTRUDER}", "Program: kworker, user www"
    assert order(
        "1 intrusion and 1 attack need action", break_in, program, "UDP flood", "Other serious", "SYN flood"
    )
    log.mark(log.find(steps[0].id), Mark.TRUE)
    assert order("1 attack needs action", "UDP flood", "Other serious", break_in, "dealt with")
    log.mark(log.find(incident(2000).id), Mark.FALSE)
    assert order("Nothing serious is going on now", break_in)


def test_a_serious_incident_has_its_peers_history_and_the_open_ports_follow(tmp_path):
    login = b'> {"id":1,"method":"mining.subscribe","params":["lab/1"]}\n'
    traffic = Traffic().talk(login, client=SERVER, server=ATTACKER, port=3333)
    traffic.talk(b"> " + hello(b"drop.example.org"), client=SERVER, server=ATTACKER, port=443)
    store(traffic.talk(*LOGINS["redis"], client=ATTACKER, port=6379), tmp_path)
    words = Page(ask(tmp_path, "report", "-o", "-")).words
    places = [
        f"All that is stored of {ATTACKER}",
        "drop.example.org",
        "Exposure",
        f"tcp/6379 redis at {SERVER}",
    ]
    assert [words.index(each) for each in places] == sorted(map(words.index, places))
    assert "1 intrusion and 1 exposed service need action" in words


@pytest.mark.parametrize("length", [0, 45 * SECOND, 7 * MINUTE, 3 * DAY, 400 * DAY, 50 * 365 * DAY])
def test_the_timeline_holds_every_incident_at_any_scale(log, length):
    log.store(("web1", incident(n, START + length * n // 9)) for n in range(10))
    timeline = make_timeline(log.database, Search(), START, START + length)
    bars = timeline.lanes[0].bars
    assert sum(int(bar.title.split()[-2]) for bar in bars) == 10
    assert all(0 <= bar.left <= 100 - timeline.bar_width + 1e-9 for bar in bars)
    assert timeline.bar_width >= 100 / (MOST_BARS + 1) and 3 <= len(timeline.labels) <= 10


def test_outside_text_stays_text_and_the_page_loads_nothing(log):
    def page(text):
        program = Program(user=text, unit=text, container=text, process=text, executable=text)
        log.store(
            [(text, incident(explanation=text, kind=text, bundle=text, drivers={text: 1}, program=program))]
        )
        log.mark(entry := log.find(incident().id), Mark.TRUE, text)
        pages = [
            render_report(log, Search(sensors=(text,)), source, 10) for source in (Source(), Source((text,)))
        ]
        log.remove([entry])
        return Page("".join(pages))

    harmless, hostile = page("word"), page(HOSTILE)
    assert (hostile.tags, hostile.attributes) == (harmless.tags, harmless.attributes)
    assert hostile.words.count(HOSTILE[:-1]) >= 12 and "\u202e" not in hostile.words
    assert "src" not in hostile.attributes and "link" not in hostile.tags


def test_chromium_runs_the_filter_under_the_pages_own_policy(log, tmp_path, needs):
    needs("chromium")
    fill(log, 20)
    (tmp_path / "report.html").write_text(render_report(log, Search(), Source(), 100))
    # A frame around the page stands in for the reader's click.
    (tmp_path / "reader.html").write_text(
        """<iframe src="report.html" onload="const page = this.contentDocument;
        page.querySelector('a[data-filter=&quot;[198.51.100.3]&quot;]').click();
        const shown = page.querySelectorAll('[open] > .incident:not([hidden])');
        document.title = shown.length + ' shown'"></iframe>"""
    )
    options = "--headless --no-sandbox --disable-gpu --allow-file-access-from-files --dump-dom"
    offline = [
        "--disable-background-networking",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    command = [
        "chromium",
        *options.split(),
        *offline,
        f"--user-data-dir={tmp_path}/profile",
        tmp_path / "reader.html",
    ]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=300).stdout
    assert re.findall("<title>(.*)</title>", dom) == ["3 shown"]


def test_a_report_on_a_capture_and_a_slip_that_would_overwrite_it(cloudidsd, tmp_path):
    capture = shutil.copy(ROOT / "pcaps/port-scan.pcap.gz", tmp_path / "<i>scan.pcap.gz")
    assert cloudidsd("report", capture, cwd=tmp_path).returncode == 0
    words = Page((tmp_path / "cloudidsd-report.html").read_text()).words
    assert "on <i>scan.pcap.gz" in words and "Port scan from" in words
    assert cloudidsd("report", capture, "-o", capture).returncode == 2
    assert capture.read_bytes() == (ROOT / "pcaps/port-scan.pcap.gz").read_bytes()
