"""What the dashboards show of a known history, which a real Prometheus holds as one scrape a minute."""

import http.client
import json
import re
import socket
import subprocess
import time
from contextlib import closing, suppress
from urllib.parse import urlencode

import pytest

from lab.network import wait_until
from tests.conftest import ROOT
from tests.metrics.grafana import filled_in, intervals, panels_of

BOARDS = {
    name: json.loads((ROOT / f"monitoring/{name}.json").read_text())
    for name in ("dashboard", "fleet-dashboard")
}
MINUTES = 120
START = int(time.time()) // 3600 * 3600 - 4 * 3600
PHASE = 37  # the second of each minute at which the scrape comes
STEPS = [15, 60, 120, 600]


def panel(title, board="dashboard"):
    return next(each for each in panels_of(BOARDS[board]) if each["title"] == title)


def rate_targets():
    targets = (t for board in BOARDS.values() for each in panels_of(board) for t in each.get("targets", ()))
    return [target for target in targets if "$__rate_interval" in target["expr"]]


def history():
    """Each series as its value by the minute, with None where no scrape succeeded."""

    def series(name, host, labels=""):
        return f'{name}{{job="cloudidsd",instance="{host}"{labels}}}'

    flood, guessing = ',kind="syn_flood",priority="high"', ',kind="password_guessing",priority='
    for name in {name for target in rate_targets() for name in re.findall(r"\w+_total", target["expr"])}:
        if "incidents" not in name:
            yield series(name, "steady"), lambda minute: 86400 + 60 * minute
    # A flood, then guessing that gets in. For some minutes, Prometheus cannot reach this sensor.
    for key, value in {
        series("process_start_time_seconds", "steady"): lambda minute: START - 86400,
        series("cloudidsd_incidents_total", "steady", flood): lambda minute: 5 + (minute >= 23),
        series("cloudidsd_incidents_total", "steady", guessing + '"low"'): lambda minute: minute >= 44,
        series("cloudidsd_escalations_total", "steady", guessing + '"high"'): lambda minute: minute >= 65,
        series("cloudidsd_open_incidents", "steady", ',priority="high"'): lambda minute: minute == 23,
    }.items():
        yield key, lambda minute, value=value: None if 62 < minute < 72 else value(minute)
    # It starts in a flood, and later restarts in another, so its counter is 1 at every scrape.
    yield (
        series("process_start_time_seconds", "new"),
        lambda m: None if m < 33 else START + 60 * (33 if m < 93 else 93),
    )
    yield series("cloudidsd_incidents_total", "new", flood), lambda minute: None if minute < 33 else 1


@pytest.fixture(scope="module")
def draw(needs, tmp_path_factory):
    """Gives a target's values, as a list for each line."""
    needs("prometheus", "promtool")
    folder = tmp_path_factory.mktemp("prometheus")
    lines = [
        f"{name} {float(value(minute))} {START + 60 * minute + PHASE}\n"
        for name, value in history()
        for minute in range(-20, MINUTES)
        if value(minute) is not None
    ]
    (folder / "history").write_text("".join(lines) + "# EOF\n")
    (folder / "prometheus.yml").touch()
    backfill = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "history", "series"]
    subprocess.run(backfill, cwd=folder, check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def get(path):
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            connection.request("GET", path)
            return connection.getresponse().read().decode()

    def is_ready():
        with suppress(ConnectionError):
            return "is Ready" in get("/-/ready")

    def draw(target, step, **version):
        times, end = intervals(target, step, **version), START + 60 * MINUTES
        query = {"query": filled_in(target["expr"], span=60 * MINUTES, **times), "step": times["step"]}
        query |= {"start": end if target.get("instant") else START, "end": end}
        answer = json.loads(get(f"/api/v1/query_range?{urlencode(query)}"))
        assert answer["status"] == "success", answer
        result = answer["data"]["result"]
        return {"".join(line["metric"].values()): [float(v) for _, v in line["values"]] for line in result}

    options = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=series",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    with subprocess.Popen(["prometheus", *options], cwd=folder) as server:
        try:
            wait_until(is_ready, "Prometheus")
            yield draw
        finally:
            server.kill()


@pytest.mark.parametrize("step", STEPS)
def test_each_incident_is_one_bar(draw, step):
    bars = draw(panel("New incidents by kind")["targets"][0], step)
    assert bars == {"syn_flood": [1, 1, 1], "password_guessing": [1]}
    assert draw(panel("Serious incidents by kind")["targets"][0], step) == bars  # the guessing rose
    assert [sum(line) for line in draw(panel("Background noise")["targets"][0], step).values()] == [1]


@pytest.mark.parametrize("step", STEPS)
def test_every_incident_that_became_high_counts_once(draw, step):
    figure = panel("High priority in this range")
    (values,) = draw(figure["targets"][0], step).values()
    (reducer,) = figure["options"]["reduceOptions"]["calcs"]
    assert {"sum": sum(values), "lastNotNull": values[-1]}[reducer] == 4


@pytest.mark.parametrize("step", STEPS)
def test_a_short_attack_shows_at_any_zoom(draw, step):
    for title in ("Open serious incidents", "High priority by host"):
        (values,) = draw(panel(title)["targets"][0], step).values()
        assert max(values) == 1


@pytest.mark.parametrize("older", [False, True])
@pytest.mark.parametrize("step", STEPS)
def test_rates_have_no_gaps(draw, step, older):
    assert len(rate_targets()) > 10
    for target in rate_targets():
        (values,) = draw(target, step, older=older).values()
        points = 60 * MINUTES // intervals(target, step)["step"] + 1
        assert values == pytest.approx([8 if "bytes" in target["expr"] else 1] * points), target["expr"]


@pytest.mark.parametrize("board", BOARDS)
def test_each_variable_can_be_found_by_its_name(board):
    variables = BOARDS[board]["templating"]["list"]
    assert [each.get("id", each["name"]) for each in variables] == ["datasource", "job", "host"]


@pytest.mark.parametrize(
    ("title", "value", "is_green"),
    [
        ("Sensors up", 0, False),
        ("Sensors up", 1, True),
        ("Spread-out scans", 0, True),
        ("Spread-out scans", 1, False),
    ],
)
def test_only_good_news_is_green(title, value, is_green):
    steps = panel(title, "fleet-dashboard")["fieldConfig"]["defaults"]["thresholds"]["steps"]
    reached = [step["color"] for step in steps if step["value"] is None or step["value"] <= value]
    assert (reached[-1] == "green") == is_green
