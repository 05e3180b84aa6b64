"""cloudidsd learn"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cloudidsd.cli.figures import AsJson, Seed, acceptance_cells, print_json, print_section, showing_progress
from cloudidsd.cli.filters import StateDir
from cloudidsd.cli.train import bundle_name
from cloudidsd.errors import InputError

if TYPE_CHECKING:
    from cloudidsd.training.site.learn import Report

_HOURS_OF_A_DAY = 24
_SILENCED = 0.9


def learn(
    state_dir: StateDir = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|PATH", help="The bundle to start from.  [default: as last time, or default]"
        ),
    ] = None,
    anomalies: Annotated[bool, typer.Option(help="Report what goes far beyond anything seen here.")] = True,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Learn and test, but promote nothing.")] = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="BUNDLE", help="Write it here instead of promoting it."),
    ] = None,
    rollback: Annotated[bool, typer.Option("--rollback", help="Go back to the bundle before.")] = False,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Fit the detector to this site's traffic and your marks. Exits with 1 if the result fails its tests."""
    import msgspec

    from cloudidsd.incidents.wording import counted
    from cloudidsd.storage.layout import find_state, open_private
    from cloudidsd.training.site.promotion import promote, roll_back
    from cloudidsd.views.text import printable

    state = find_state(state_dir)
    if rollback:
        if dry_run or output or model:
            raise InputError("--rollback goes with none of --dry-run, --output and --model")
        name = previous.name if (previous := roll_back(state)) else "default"
        print_json({"promoted": name}) if as_json else typer.echo(f"Rolled back to {name}.")
        return
    from cloudidsd.training.site.learn import learn as learn_site

    name = bundle_name(output) if output else ""
    with showing_progress():
        bundle, report = learn_site(state, model, anomalies=anomalies, seed=seed)
    promoted = None
    if report.objections:
        result = "Not promoted: " + "; ".join(report.objections) + "."
    elif dry_run:
        result = "It passes, and would be promoted."
    elif output:
        bundle.replace(name=name).save(output, opener=open_private)
        result = f"Wrote {output}. Nothing was promoted."
    else:
        promoted = promote(state, bundle).name
        result = f"Promoted {promoted}. A daemon with no model set now uses it. To undo: learn --rollback"
    if report.unlearned and not report.objections:
        result = f"Nothing was learned from {counted(len(report.unlearned), 'false alarm')}. {result}"
    if as_json:
        print_json(msgspec.structs.asdict(report) | {"promoted": promoted})
    else:
        _print_report(report)
        typer.echo(printable(result))
    if report.objections:
        raise typer.Exit(1)


def _print_report(report: "Report") -> None:
    facts = [
        ("base", report.base),
        ("normal rows", f"{report.site_rows:,} over {report.hours:.1f} h"),
        ("set aside", f"{report.set_aside:,} unmarked rows that look like attacks"),
        ("anomalies", _about_anomalies(report)),
    ]
    print_section("Learned from", (), facts)
    tests = {
        "normal rows left alone": report.acceptance["normal"],
        "known attacks found": report.acceptance["attack"],
    }
    tests |= {"normal rows within the baseline": report.quiet} if report.quiet else {}
    print_section(
        "Tests on held-out rows",
        ("TEST", "MORE THAN", "RIGHT", "P-VALUE", "RESULT"),
        [(name, f"{test.required:.0%}", *acceptance_cells(test)) for name, test in tests.items()],
    )
    lines = []
    for mark, outcomes in (("false", report.false_alarms), ("true", report.confirmed)):
        for incident, outcome in outcomes.items():
            stays = mark == "false" and outcome.flagged > (1 - _SILENCED) * outcome.rows
            advice = "too like a real attack: unmark it, use `alerts silence`" if stays else ""
            lines.append((incident, mark, f"{outcome.flagged} of {outcome.rows}", advice))
    lines += [(key, "false", "no rows", "nothing learned: use `alerts silence`") for key in report.unlearned]
    print_section("Marked incidents", ("ID", "MARK", "ROWS STILL FLAGGED", ""), lines)


def _about_anomalies(report: "Report") -> str:
    if report.quiet is None:
        return "not asked for"
    if not report.anomalies:
        return "not reported: this site's traffic is still too little or too varied for a baseline"
    if report.hours < _HOURS_OF_A_DAY:
        return "reported; with under a day of traffic, a heavy daily job may be among them"
    return "reported"
