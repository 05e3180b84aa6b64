"""What `alerts show` and the report say of one incident, which came as a fleet's sensor would send it."""

import msgspec
import pytest
from typer.testing import CliRunner

from cloudidsd.cli import app
from cloudidsd.sinks.nats.messages import Envelope, read_envelope
from cloudidsd.storage.incidents import open_central_log
from cloudidsd.storage.layout import StateDirectory
from tests.findings import example, incident
from tests.views.test_report import Page

HOSTILE = '"><img src=x onerror=alert(1)>[/bold]{{ 7*7 }}\x1b[2J\u202e'
SPELLED_OUT = r'"><img src=x onerror=alert(1)>[/bold]{{ 7*7 }}\x1b[2J\u202e'


@pytest.fixture(params=["show", "report"])
def view(request, tmp_path):
    """The words that an operator reads about an incident with these fields."""

    def words(**fields):
        (sent,) = read_envelope(msgspec.json.encode(Envelope(incidents=[incident(**fields)]))).incidents
        with open_central_log(StateDirectory(tmp_path), write=True) as log:
            log.store([("web1", sent)])
        file = tmp_path / "report.html"
        command = ["alerts", "show", sent.id] if request.param == "show" else ["report", "-o", str(file)]
        options = {"env": {"COLUMNS": "400"}, "catch_exceptions": False}
        result = CliRunner().invoke(app, [*command, "--state-dir", str(tmp_path)], **options)
        assert result.exit_code == 0, result.output
        if request.param == "show":
            return result.stdout
        page = Page(file.read_text())
        assert "img" not in page.tags and "onerror" not in page.attributes
        return page.words

    return words


def test_drivers_are_sentences(view):
    words = view(drivers={"target_failed_pace": 1200.0, "of_a_later_version": 2.5})
    assert "Connections to the target have failed steadily for 0.6 s, at 1,200 a second." in words
    assert "Its value is 2.5." in words


def test_example_connections_are_listed_in_order(view):
    ping = example(src_ip="2001:db8::9", src_port=128, dest_ip="2001:db8::1", dest_port=0, protocol=58)
    words = view(examples=(example(), ping))
    first = words.index("2023-11-14 22:13:20 TCP 203.0.113.9:40000 to 192.0.2.10:80, SF, 300 bytes sent")
    assert first < words.index("Example 2") < words.index(" 2001:db8::9 to 2001:db8::1, ")


def test_details_stand_under_their_names(view):
    words = view(details={"packet_bytes": 743, "refused_share": 0.25}).replace(" ", "")
    assert "Packetbytes743" in words and "Refusedshare0.25" in words


@pytest.mark.parametrize(
    "fields",
    [
        {"details": {"name": HOSTILE}},
        {"details": {HOSTILE: 1}},
        {"examples": (example(state=HOSTILE),)},
    ],
    ids=["value", "name", "example"],
)
def test_a_sensors_hostile_text_stays_text(view, fields):
    words = view(**fields)
    assert SPELLED_OUT.lower() in words.lower()
    assert not {"\x1b", "\u202e"} & set(words)
