"""Builds the fleet's dashboard: python monitoring/fleet_dashboard.py > monitoring/fleet-dashboard.json"""

from dashboard import NOISE, SERIOUS, by_priority, figure, graph, label_variable, peak, rate, source_variable
from grafana_foundation_sdk.builders import dashboard, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder

# Every collector reports the whole fleet, so its figures are never added up across collectors.
ONCE = "max by (sensor, priority) ({})"
OPEN = "cloudidsd_fleet_open_incidents"
HIGH = OPEN + '{priority="high"}'
HEARD = "max by (sensor) (cloudidsd_fleet_sensor_heard_timestamp_seconds)"


def panels() -> list[stat.Panel | timeseries.Panel]:
    opened_here = ONCE.format(OPEN + '{sensor="fleet"}')
    return [
        figure(
            "Under attack?",
            "High-priority incidents that are open now, on any sensor.",
            f"sum({ONCE.format(HIGH)})", {1: "red"}, zero="No",
        ),
        figure(
            "Spread-out scans",
            "Open incidents that no one sensor saw. Run `cloudidsd alerts list --sensor fleet`.",
            f"sum({opened_here})", {1: "blue"}, zero="None",
        ),
        figure(
            "Sensors up",
            "Heard, and healthy.",
            'max(cloudidsd_fleet_sensors{state="up"})', {1: "green"}, base="red",
        ),
        figure(
            "Sensors in trouble",
            "Silent, stopped or unhealthy. `cloudidsd sensors` says which.",
            'sum(max by (state) (cloudidsd_fleet_sensors{state!="up"}))', {1: "red"}, zero="None",
        ),
        figure(
            "Collectors in trouble",
            "Down, or without the broker or the database.",
            "count(up) - (sum(cloudidsd_collector_healthy) or vector(0))", {1: "red"}, zero="None",
        ),
        figure("Backlog", "Messages in the stream.", "max(cloudidsd_fleet_backlog)", {10_000: "orange"}),
        by_priority("Open serious incidents", ONCE.format(peak(OPEN + SERIOUS))),
        graph("High priority by sensor", "none", {"{{sensor}}": f"topk(10, {ONCE.format(peak(HIGH))})"}, 12),
        graph("Sensors", "none", {"{{state}}": "max by (state) (cloudidsd_fleet_sensors)"}),
        graph(
            "Longest unheard",
            "s",
            {"{{sensor}}": f"topk(10, time() - {HEARD})"},
        ),
        graph("Messages", "ops", {"{{outcome}}": rate("cloudidsd_collector_messages_total", "outcome")}),
        by_priority("Background noise", ONCE.format(peak(OPEN + NOISE)), 24),
    ]  # fmt: skip


def build() -> str:
    board = (
        dashboard.Dashboard("cloudidsd fleet")
        .uid("cloudidsd-fleet")
        .description("Which hosts are under attack, and which sensors are silent?")
        .tags(["cloudidsd", "security"])
        .refresh("30s")
        .time("now-6h", "now")
        .with_variable(source_variable())
        .with_variable(label_variable("job", "Job", "label_values(cloudidsd_collector_healthy, job)"))
        .with_variable(label_variable("host", "Collector", 'label_values(up{job=~"$job"}, instance)'))
    )
    for number, panel in enumerate(panels(), start=1):
        board.with_panel(panel.id(number))
    return JSONEncoder(sort_keys=True, indent=1).encode(board.build())


if __name__ == "__main__":
    print(build())
