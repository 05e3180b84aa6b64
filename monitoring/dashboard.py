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
SLOWEST_SCRAPE = "1m"  # Prometheus's default; Grafana assumes 15 s unless its data source says otherwise
SERIOUS, NOISE = '{priority!="low"}', '{priority="low"}'
STARTED = "process_start_time_seconds"
METRIC = re.compile(r"\b(cloudidsd_\w+|process_\w+|up)\b(?:\{([^}]*)\})?")


def query(expression: str) -> prometheus.Dataquery:
    """Every metric in the expression is narrowed to the chosen job and hosts."""

    def narrowed(metric: re.Match[str]) -> str:
        matchers = ", ".join(filter(None, ('job=~"$job"', HOSTS, metric[2])))
        return f"{metric[1]}{{{matchers}}}"

    target = prometheus.Dataquery().datasource(SOURCE).expr(METRIC.sub(narrowed, expression))
    compares_scrapes = "$__rate_interval" in expression or "offset" in expression
    return target.interval(SLOWEST_SCRAPE) if compares_scrapes else target


def rate(metric: str, by: str = "") -> str:
    # Older versions of Grafana leave a query's own interval out of $__rate_interval.
    return f"sum{by and f' by ({by}) '}(rate({metric}[$__rate_interval]) or rate({metric}[4m]))"


def gain(counter: str) -> str:
    """What a counter gained in each step, exactly.

    `increase` would not do for rare events: it extrapolates, and misses what precedes the first scrape.
    """
    now, started = (f"last_over_time({name}[$__interval])" for name in (counter, STARTED))
    before, started_before = (f"last_over_time({name}[1h] offset $__interval)" for name in (counter, STARTED))
    same_process = f"{started} == {started_before}"
    new_process = f"time() - {started} < $__interval_ms / 1000 + 300"
    where = "and on (job, instance)"
    return f"({now} - {before} {where} {same_process}) or ({now} {where} {new_process})"


def peak(gauge: str) -> str:
    """So that an attack does not vanish between the points of a long range."""
    return f"max_over_time({gauge}[$__interval]) or {gauge}"


def colour(name: str) -> model.FieldColor:
    return model.FieldColor(model.FieldColorModeId.FIXED, name)


def figure(
    title: str,
    meaning: str,
    expression: str,
    steps: dict[float, str],
    *,
    unit: str = "none",
    zero: str = "",
    base: str = "green",
    summed: bool = False,
) -> stat.Panel:
    """One number: the present one, or the sum over the range's steps.

    It has the `base` colour until it reaches a step. Without data it is grey: silence must not look safe.
    """
    target = query(expression).ref_id("A")
    thresholds = [model.Threshold(None, base), *(model.Threshold(*step) for step in steps.items())]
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
        .with_target(target.range() if summed else target.instant())
        .reduce_options(common.ReduceDataOptions().calcs(["sum" if summed else "lastNotNull"]))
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


def by_priority(title: str, expression: str, span: int = 12) -> timeseries.Panel:
    panel = graph(title, "none", {"{{priority}}": f"sum by (priority) ({expression})"}, span)
    for priority, name in PRIORITY_COLOURS.items():
        panel.override_by_name(priority, [model.DynamicConfigValue("color", colour(name))])
    return panel.line_interpolation(options.LineInterpolation.STEP_AFTER)


def bars(title: str, lines: dict[str, str], span: int = 8) -> timeseries.Panel:
    stacked = common.StackingConfig().mode(options.StackingMode.NORMAL)
    return graph(title, "none", lines, span).draw_style(options.GraphDrawStyle.BARS).stacking(stacked)


def source_variable() -> dashboard.DatasourceVariable:
    # Grafana finds a variable by its id, which must be its name. The SDK's default gives all the same one.
    return dashboard.DatasourceVariable("datasource").id("datasource").label("Data source").type("prometheus")


def label_variable(name: str, label: str, values: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .id(name)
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
    opened, rose = (
        gain(f'cloudidsd_{name}_total{{priority="high"}}') for name in ("incidents", "escalations")
    )
    dropped, seen = (f"sum(rate(cloudidsd_packets_{name}[5m]))" for name in ("dropped_total", "total"))
    return [
        figure(
            "Intruder inside?",
            "Open break-ins and signs of a compromise, of high priority. Run `cloudidsd status` on the host.",
            'sum(cloudidsd_open_intrusions{priority="high"})', {1: "red"}, zero="No",
        ),
        figure(
            "Under attack?",
            "High-priority incidents whose traffic is going on now. Run `cloudidsd status` on the host.",
            'sum(cloudidsd_active_incidents{priority="high"})', {1: "red"}, zero="No",
        ),
        figure(
            "High priority in this range",
            "Incidents that opened with high priority, or rose to it.",
            f"sum({opened}) + (sum({rose}) or vector(0))", {1: "orange"}, zero="None", summed=True,
        ).max_data_points(2000),  # short steps, since the newest counts only once it is over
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
    ]  # fmt: skip


def attacks() -> list[stat.Panel | timeseries.Panel]:
    opened, rose = (gain(f"cloudidsd_{name}_total{SERIOUS}") for name in ("incidents", "escalations"))
    # The label keeps `or` from dropping a rise whose series has the same labels as an opening.
    either = f'({opened}) or label_replace({rose}, "rose", "yes", "", "")'
    serious = {"{{kind}}": f"sum by (kind) ({either}) > 0"}
    high = peak('cloudidsd_open_incidents{priority="high"}')
    return [
        graph("High priority by host", "none", {"{{instance}}": f"topk(10, sum by (instance) ({high}))"}, 7),
        bars("Serious incidents by kind", serious, 7),
        by_priority("Open serious incidents", peak(f"cloudidsd_open_incidents{SERIOUS}"), 6),
        figure(
            "Background noise",
            "Low-priority incidents in this range, such as strangers' scans. They need no action.",
            f"sum({gain(f'cloudidsd_incidents_total{NOISE}')})",
            {},
            base="#6e7079",
            summed=True,
        )
        .max_data_points(2000)
        .height(7),
    ]


def noise() -> list[stat.Panel | timeseries.Panel]:
    new = f"sum by (kind) ({gain('cloudidsd_incidents_total')}) > 0"
    suppressed = f"sum({gain('cloudidsd_incidents_suppressed_total')})"
    median = "histogram_quantile(0.5, sum by (le) (increase(cloudidsd_time_to_alert_seconds_bucket[1h])))"
    return [
        bars("New incidents by kind", {"{{kind}}": new, "suppressed": suppressed}),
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
        .description("Is somebody inside, am I under attack, and is the sensor healthy?")
        .tags(["cloudidsd", "security"])
        .refresh("30s")
        .time("now-6h", "now")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(source_variable())
        .with_variable(label_variable("job", "Job", "label_values(cloudidsd_build_info, job)"))
        # From `up`, so that a sensor which is down can still be chosen.
        .with_variable(label_variable("host", "Host", 'label_values(up{job=~"$job"}, instance)'))
    )
    numbers = itertools.count(1)
    for panel in (*glance(), *attacks()):
        board.with_panel(panel.id(next(numbers)))
    folded = dashboard.Row("All incidents, with the noise").id(next(numbers)).collapsed(True)
    for panel in noise():
        folded.with_panel(panel.id(next(numbers)))
    board.with_row(folded)
    for title, panels in {"Traffic": traffic(), "Sensor": health()}.items():
        board.with_row(dashboard.Row(title).id(next(numbers)))
        for panel in panels:
            board.with_panel(panel.id(next(numbers)))
    return JSONEncoder(sort_keys=True, indent=1).encode(board.build())


if __name__ == "__main__":
    print(build())
