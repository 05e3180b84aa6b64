"""The score as text: tables of attacks, their delays and harmless traffic, what went wrong, and totals."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import median

from lab.score import Finding, Result

ATTACK_COLUMNS = (
    "attack",
    "kind",
    "expect",
    "found",
    "right",
    "incidents",
    "median s",
    "slowest s",
    "priority",
)
PACES = (0, 20, 100, 300)
DEADLINE = 1.0
FAMILIES = {
    "brute_force": None,
    "malformed": None,
    "port_scan": "scans",
    "host_sweep": "sweeps",
    "tcp_flood": "exhaustion",
    "slow_http": "slow HTTP",
}
"""Every other kind is a flood."""
VIEWS = (".midstream", ".sent-only", ".received-only")
"""Scenarios whose file is a part of another one."""


def report(results: list[Result]) -> str:
    findings = [finding for result in results for finding in result.findings]
    harmless = [result for result in results if not result.findings]
    tables = _attacks(results), _delays(findings), _harmless(harmless)
    parts = *tables, _faults(results), _totals(results, findings, harmless)
    return "\n\n".join(text for part in parts if (text := "\n".join(part)))


def _table(columns: tuple[str, ...], rows: list[tuple[object, ...]]) -> Iterator[str]:
    cells = [[str(cell) for cell in row] for row in (columns, *rows)] if rows else []
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def _attacks(results: list[Result]) -> Iterator[str]:
    groups = defaultdict(list)
    for result in results:
        for finding in result.findings:
            attack = finding.attack
            groups[result.capture.group, attack.kind, attack.cells.get("expect", "alert")].append(finding)
    rows: list[tuple[object, ...]] = []
    for names, group in sorted(groups.items()):
        delays = [finding.delay for finding in group if finding.delay is not None]
        found, right = sum(bool(one.found) for one in group), sum(one.right for one in group)
        priorities = Counter(alert.priority for finding in group for alert in finding.alerts)
        shares = f"{found}/{len(group)}", f"{right}/{len(group)}"
        ranks = ", ".join(f"{count} {priority}" for priority, count in sorted(priorities.items()))
        rows.append((*names, *shares, priorities.total(), *_seconds(delays), ranks or "-"))
    return _table(ATTACK_COLUMNS, rows)


def _delays(findings: list[Finding]) -> Iterator[str]:
    groups = defaultdict(list)
    for finding in findings:
        attack, pace = finding.attack, finding.attack.cells.get("pace", "")
        if (family := FAMILIES.get(attack.kind, "floods")) and pace.isdigit() and not attack.has_twin:
            groups[family, bisect(PACES, int(pace)) - 1].append(finding)
    rows: list[tuple[object, ...]] = []
    for (family, band), group in sorted(groups.items()):
        delays = [finding.delay for finding in group if finding.delay is not None]
        in_time = f"{sum(delay <= DEADLINE for delay in delays)}/{len(group)}"
        rows.append((family, f"from {PACES[band]}", in_time, *_seconds(delays)))
    return _table(("family", "tries a second", f"within {DEADLINE:g} s", "median s", "slowest s"), rows)


def _seconds(delays: list[float]) -> tuple[str, str]:
    return (f"{median(delays):.2f}", f"{max(delays):.2f}") if delays else ("-", "-")


def _harmless(results: list[Result]) -> Iterator[str]:
    groups = defaultdict(list)
    for result in results:
        groups[result.capture.group].append(result)
    rows: list[tuple[object, ...]] = [
        (name, len(group), sum(one.connections for one in group), sum(len(one.false) for one in group))
        for name, group in sorted(groups.items())
    ]
    return _table(("harmless", "files", "connections", "false incidents"), rows)


def _faults(results: list[Result]) -> Iterator[str]:
    for result in results:
        file = result.capture.cells["file"]
        if result.error:
            yield f"FAILED {file}: {result.error}"
        for alert in result.false:
            yield f"FALSE  {file}: {alert}"
        for finding in result.findings:
            if not finding.right and not finding.attack.has_twin:
                instead = f", got {finding.alerts[0]}" if finding.alerts else ""
                yield f"{'WRONG ' if instead else 'MISSED'} {file}: {finding.attack.kind}{instead}"


def _totals(results: list[Result], findings: list[Finding], harmless: list[Result]) -> Iterator[str]:
    wanted = [finding for finding in findings if not finding.attack.has_twin]
    twins = [finding for finding in findings if finding.attack.has_twin]
    found, right = sum(bool(one.found) for one in wanted), sum(one.right for one in wanted)
    yield f"Attacks: {found} of {len(wanted)} found, {right} with the right kind and parties"
    yield f"Twins of harmless traffic: {sum(bool(one.found) for one in twins)} of {len(twins)} reported"
    false, connections = sum(len(one.false) for one in harmless), sum(one.connections for one in harmless)
    whole = sum(
        one.connections for one in harmless if not one.capture.cells.get("scenario", "").endswith(VIEWS)
    )
    yield f"Harmless: {false} false incidents in {len(harmless)} files with {connections:,} connections"
    yield f"Harmless connections without the one-sided and mid-stream copies: {whole:,}"
    yield f"False incidents beside attacks: {sum(len(one.false) for one in results) - false}"
    yield f"Failed replays: {sum(bool(one.error) for one in results)}"
