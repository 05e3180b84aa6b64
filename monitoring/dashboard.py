"""Builds the Grafana dashboard: python monitoring/dashboard.py > monitoring/dashboard.json"""

import itertools
import re
from string import ascii_uppercase

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model

SOURCE = model.DataSourceRef("prometheus", "${datasource}")
HOSTS = 'instance=~"$host"'
PRIORITY_COLOURS = {"high": "red", "medium": "orange", "low": "blue"}
METRIC = re.compile(r"\b(cloudidsd_\w+|process_\w+|up)\b(?:\{([^}]*)\})?")


def query(expression: str) -> prometheus.Dataquery:
    """Every metric in the expression is narrowed to the chosen job and hosts."""

    def narrowed(metric: re.Match[str]) -> str:
        matchers = ", ".join(filter(None, ('job=~"$job"', HOSTS, metric[2])))
        return f"{metric[1]}{{{matchers}}}"

    return prometheus.Dataquery().datasource(SOURCE).expr(METRIC.sub(narrowed, expression))


def rate(metric: str, by: str = "") -> str:
    return f"sum{by and f' by ({by}) '}(rate({metric}[$__rate_interval]))"


def colour(name: str) -> model.FieldColor:
    return model.FieldColor(model.FieldColorModeId.FIXED, name)


def figure(
    title: str, meaning: str, expression: str, steps: dict[float, str], *, unit: str = "none", zero: str = ""
) -> stat.Panel:
    """One number, green until it reaches a step. Without data it is grey: silence must not look safe."""
    thresholds = [model.Threshold(None, "green"), *(model.Threshold(*step) for step in steps.items())]
    no_data = model.ValueMappingResult("No data", "#6e7079")
    mappings: list[model.ValueMapping] = [
        model.SpecialValueMap(
            model.DashboardSpecialValueMapOptions(model.SpecialValueMatch.NULL_AND_NAN, no_data)
        )
    ]
    if zero:
        mappings.append(model.ValueMap({"0": model.ValueMappingResult(zero)}))
    return (
        stat.Panel()
        .title(title)
        .description(meaning)
        .datasource(SOURCE)
        .with_target(query(expression).instant().ref_id("A"))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(thresholds))
        .mappings(mappings)
        .color_mode(options.BigValueColorMode.BACKGROUND)
        .graph_mode(options.BigValueGraphMode.NONE)
        .unit(unit)
        .span(4)
        .height(4)
    )


def graph(title: str, unit: str, lines: dict[str, str], span: int = 8) -> timeseries.Panel:
    """`lines` maps each legend to its expression."""
    legend = common.VizLegendOptions().show_legend(True).display_mode(options.LegendDisplayMode.LIST)
    panel = timeseries.Panel().title(title).datasource(SOURCE).unit(unit).min(0).span(span).height(7)
    panel.fill_opacity(12).legend(legend.placement(options.LegendPlacement.BOTTOM))
    for letter, (name, expression) in zip(ascii_uppercase, lines.items(), strict=False):
        panel.with_target(query(expression).legend_format(name).range().ref_id(letter))
    return panel


def label_variable(name: str, label: str, values: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .label(label)
        .datasource(SOURCE)
        .query(values)
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .current(model.VariableOption(True, ["All"], ["$__all"]))
    )


def glance() -> list[stat.Panel | timeseries.Panel]:
    high = 'cloudidsd_incidents_total{priority="high"}'
    dropped, seen = (f"sum(rate(cloudidsd_packets_{name}[5m]))" for name in ("dropped_total", "total"))
    return [
        figure(
            "Under attack?",
            "High-priority incidents that are open now. Run `cloudidsd alerts list --open` on the host.",
            'sum(cloudidsd_open_incidents{priority="high"})', {1: "red"}, zero="No",
        ),
        figure(
            "High priority in this range",
            "Incidents that opened with high priority.",
            f"round(sum(increase({high}[$__range])))", {1: "orange"}, zero="None",
        ),
        figure(
            "Sensors in trouble",
            "Down, stalled, without an interface, or unable to store. /health on the host says which.",
            "count(up) - (sum(cloudidsd_healthy) or vector(0))", {1: "red"}, zero="All healthy",
        ),
        figure(
            "Packets dropped",
            "The share that the sensor never saw, over five minutes.",
            f"{dropped} / clamp_min({dropped} + {seen}, 0.001)",
            {0.001: "orange", 0.01: "red"}, unit="percentunit",
        ),
        figure(
            "Sinks failing",
            "Their alerts stay queued. `cloudidsd alerts test` says why.",
            "sum(1 - cloudidsd_sink_up)", {1: "red"}, zero="None",
        ),
        figure(
            "Fullest table",
            "A full table evicts; a large flood does that.",
            "max(cloudidsd_table_use_ratio)", {0.9: "orange"}, unit="percentunit",
        ),
    ]  # fmt: skip


def attacks() -> list[stat.Panel | timeseries.Panel]:
    open_now = graph(
        "Open incidents", "none", {"{{priority}}": "sum by (priority) (cloudidsd_open_incidents)"}, 12
    )
    for priority, name in PRIORITY_COLOURS.items():
        open_now.override_by_name(priority, [model.DynamicConfigValue("color", colour(name))])
    new = "round(sum by (kind) (increase(cloudidsd_incidents_total[$__rate_interval]))) > 0"
    suppressed = "round(sum(increase(cloudidsd_incidents_suppressed_total[$__rate_interval])))"
    median = "histogram_quantile(0.5, sum by (le) (increase(cloudidsd_time_to_alert_seconds_bucket[1h])))"
    return [
        open_now.line_interpolation(options.LineInterpolation.STEP_AFTER),
        graph("New incidents by kind", "none", {"{{kind}}": new, "suppressed": suppressed}, 12).draw_style(
            options.GraphDrawStyle.BARS
        ),
        graph(
            "High priority by host",
            "none",
            {"{{instance}}": 'topk(10, sum by (instance) (cloudidsd_open_incidents{priority="high"}))'},
        ),
        graph("Verdicts", "ops", {"{{category}}": rate("cloudidsd_verdicts_total", "category")}),
        graph("Time to alert", "s", {"median over an hour": median}),
    ]


def traffic() -> list[stat.Panel | timeseries.Panel]:
    packets = {
        "processed": rate("cloudidsd_packets_total"),
        "dropped": rate("cloudidsd_packets_dropped_total"),
        "unreadable": rate("cloudidsd_packets_skipped_total"),
    }
    return [
        graph("Packets", "pps", packets),
        graph(
            "Traffic",
            "bps",
            {"{{instance}}": f"topk(10, 8 * {rate('cloudidsd_traffic_bytes_total', 'instance')})"},
        ),
        graph("New connections", "ops", {"all": rate("cloudidsd_connections_total")}),
    ]


def health() -> list[stat.Panel | timeseries.Panel]:
    queues = {
        "{{queue}}": "sum by (queue) (cloudidsd_queue_depth)",
        "sink {{sink}}": "sum by (sink) (cloudidsd_sink_queue_depth)",
    }
    use = {
        "{{table}}": "max by (table) (cloudidsd_table_use_ratio)",
        "capture ring": "max(cloudidsd_ring_use_ratio)",
    }
    deliveries = {
        "{{sink}}": rate("cloudidsd_sink_delivered_total", "sink"),
        "failed attempts": rate("cloudidsd_sink_failures_total"),
    }
    return [
        graph(
            "CPU, of one core",
            "percentunit",
            {"{{instance}}": f"topk(10, {rate('process_cpu_seconds_total', 'instance')})"},
        ),
        graph("Memory", "bytes", {"{{instance}}": "topk(10, process_resident_memory_bytes)"}),
        graph("Tables in use", "percentunit", use).max(1),
        graph("Evicted or left unjudged", "ops", {"{{table}}": rate("cloudidsd_shed_total", "table")}),
        graph("Queues", "none", queues),
        graph("Alerts delivered", "ops", deliveries),
        graph("Storage", "bytes", {"{{part}}": "max by (part) (cloudidsd_storage_bytes)"}),
        graph("Free disk", "bytes", {"{{instance}}": "bottomk(10, cloudidsd_storage_free_bytes)"}),
        graph(
            "Sensors by bundle",
            "none",
            {"{{bundle}} {{digest}}": "count by (bundle, digest) (cloudidsd_bundle_info)"},
        ),
    ]


def build() -> str:
    board = (
        dashboard.Dashboard("cloudidsd")
        .uid("cloudidsd")
        .description("Am I under attack, and is the sensor healthy?")
        .tags(["cloudidsd", "security"])
        .refresh("30s")
        .time("now-6h", "now")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(label_variable("job", "Job", "label_values(cloudidsd_build_info, job)"))
        # From `up`, so that a sensor which is down can still be chosen.
        .with_variable(label_variable("host", "Host", 'label_values(up{job=~"$job"}, instance)'))
    )
    numbers = itertools.count(1)
    for title, panels in {
        "": glance(),
        "Attacks": attacks(),
        "Traffic": traffic(),
        "Sensor": health(),
    }.items():
        if title:
            board.with_row(dashboard.Row(title).id(next(numbers)))
        for panel in panels:
            board.with_panel(panel.id(next(numbers)))
    return JSONEncoder(sort_keys=True, indent=1).encode(board.build())


if __name__ == "__main__":
    print(build())
