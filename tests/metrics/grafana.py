"""What Grafana does to a panel's query before Prometheus gets it."""

import re

ASSUMED_SCRAPE_SECONDS = 15


def filled_in(expression, *, step, rate_interval, span=6 * 3600):
    """With "All" chosen. Times are in seconds."""
    variables = {"job": ".+", "host": ".+", "__interval": f"{step}s", "__interval_ms": str(1000 * step)}
    variables |= {"__rate_interval": f"{rate_interval}s", "__range": f"{span}s"}
    return re.sub(r"\$(\w+)", lambda name: variables[name[1]], expression)


def intervals(target, step, *, older=False):
    """The step and the rate interval, for a data source as it comes."""
    least = 60 * int(target["interval"].removesuffix("m")) if "interval" in target else ASSUMED_SCRAPE_SECONDS
    step, scrape = max(step, least), ASSUMED_SCRAPE_SECONDS if older else least
    return {"step": step, "rate_interval": max(step + scrape, 4 * scrape)}


def panels_of(board):
    """With those inside its folded rows."""
    return [panel for each in board["panels"] for panel in (each, *each.get("panels", ()))]
