"""python -m lab.busy mix|days|crowd"""

import math
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated

import typer

from cloudidsd.errors import InputError
from cloudidsd.incidents.incident import Incident, Priority
from cloudidsd.model.bundle import Bundle, load_bundle
from lab.busy.attacks import ATTACKS
from lab.busy.backgrounds import BACKGROUNDS
from lab.busy.clips import Clip, crowded, harmless, mixed
from lab.busy.load import DAY
from lab.busy.measure import Outcome, Trial, trial
from lab.busy.takes import recorded
from lab.score import Alert

app = typer.Typer(
    add_completion=False, no_args_is_help=True, help="Measures a bundle on simulated busy systems."
)
FirstSeed = Annotated[int, typer.Option(min=0, help="Judge on seeds that training has not used.")]
Seeds = Annotated[int, typer.Option(min=1, help="How many seeds.")]
Model = Annotated[str, typer.Option(help="A shipped bundle's name, or a path.")]
Background = Annotated[str, typer.Option(metavar="NAME", help="Only this background; * matches anything.")]

_STARTS_A_DAY = 3.5
_PACKETS_OF_A_RUN = {"dns_server": 3_600_000, "web_server": 2_000_000}
_USUAL_PACKETS = 700_000
_RUN_LENGTHS = {"internet_host": 0.15}
"""Against 1 for the others. Its 20,000 attackers a day cost the detector more than any load does."""


def _bundle(model: str) -> Bundle:
    try:
        return load_bundle(model)
    except InputError as error:
        raise typer.BadParameter(str(error), param_hint="--model") from error


def _matching(names: Iterable[str], pattern: str, option: str) -> list[str]:
    if not (chosen := [name for name in names if fnmatch(name, pattern)]):
        raise typer.BadParameter(f"it matches none of {', '.join(names)}", param_hint=option)
    return chosen


def _tried(clip: Clip, bundle: Bundle) -> Trial:
    """Prints a line for each attack that is not right, and for each false incident above low."""
    result = trial(clip, bundle)
    for outcome in result.outcomes:
        if outcome.fault:
            label = outcome.label
            size = f"{getattr(label, label.unit) or '?'} {label.unit} in {label.end - label.start:.0f} s"
            kinds = ", ".join(sorted({incident.kind for incident in outcome.incidents}))
            parties = f"{label.attacker} -> {label.victim} port {label.port or 'many'}"
            typer.echo(f"{clip.name}: {outcome.fault}; {parties}, {size}{kinds and '; reported as '}{kinds}")
    for incident, cause in result.false:
        if incident.priority != Priority.LOW:
            typer.echo(f"{clip.name}: false {Alert.of(incident)} port {incident.target_port}, from {cause}")
    return result


def _table(title: str, groups: dict[str, list[Outcome]]) -> None:
    typer.echo(f"\n{title:30}attacks  found    one  right  priority  median s  slowest s")
    for name, outcomes in groups.items():
        found = [outcome for outcome in outcomes if outcome.found]
        one, right = sum(len(o.incidents) == 1 for o in found), sum(not o.fault for o in found)
        delays = [outcome.delay for outcome in found] or [math.nan]
        typer.echo(
            f"{name:30}{len(outcomes):7}{len(found):7}{one:7}{right:7}{sum(o.has_priority for o in found):10}"
            f"{statistics.median(delays):10.1f}{max(delays):11.1f}"
        )


def _false(incidents: list[tuple[Incident, str]]) -> None:
    counts = Counter(incident.priority for incident, _ in incidents)
    typer.echo("False incidents: " + ", ".join(f"{counts[each]} {each}" for each in reversed(Priority)))
    causes = Counter((incident.priority, incident.kind, cause) for incident, cause in incidents)
    for (priority, kind, cause), count in sorted(
        causes.items(), key=lambda each: (-each[0][0].rank, -each[1])
    ):
        typer.echo(f"{count:7} {priority:7}{kind:15} from {cause}")


@app.command()
def mix(
    first_seed: FirstSeed = 1000,
    seeds: Seeds = 1,
    model: Model = "default",
    only: Annotated[str, typer.Option(metavar="NAME", help="Only this attack; * matches anything.")] = "*",
    background: Background = "*",
    packets: Annotated[int, typer.Option(min=1000, help="About how many each background has.")] = 500_000,
    takes: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A lab manifest: mix its attacks in instead."),
    ] = None,
) -> None:
    """Mix every attack into every background."""
    bundle, settings = _bundle(model), _matching(BACKGROUNDS, background, "--background")
    numbers = range(first_seed, first_seed + seeds)
    if takes:
        try:
            every = [clip for seed in numbers for clip in recorded(takes, seed, packets)]
        except InputError as error:
            raise typer.BadParameter(str(error), param_hint="--takes") from error
        every = [clip for clip in every if fnmatch(clip.group, only) and clip.background in settings]
    else:
        attacks = _matching(ATTACKS, only, "--only")
        every = [
            mixed(name, each, seed, packets) for seed in numbers for name in attacks for each in settings
        ]
    by_attack, by_background, false = defaultdict(list), defaultdict(list), []
    for clip in every:
        result = _tried(clip, bundle)
        for outcome in result.outcomes:
            by_attack[outcome.label.kind if takes else clip.group].append(outcome)
            by_background[clip.background].append(outcome)
        false += result.false
    if not (outcomes := [outcome for group in by_attack.values() for outcome in group]):
        raise typer.BadParameter("no attack is left to measure", param_hint="--takes")
    _table("attack", by_attack)
    _table("background", {**by_background, "all": outcomes})
    right = sum(not outcome.fault for outcome in outcomes)
    typer.echo(
        f"\nOne incident, right parties and count: {right} of {len(outcomes)} ({right / len(outcomes):.1%})"
    )
    _false(false)


@app.command()
def days(
    count: Annotated[float, typer.Argument(min=0.001, help="Server-days, over all the backgrounds.")] = 30,
    first_seed: FirstSeed = 1000,
    model: Model = "default",
    background: Background = "*",
) -> None:
    """Run harmless server-days, with seven cold starts in every two."""
    bundle, settings = _bundle(model), _matching(BACKGROUNDS, background, "--background")
    rounds = math.ceil(count * _STARTS_A_DAY / len(settings))
    lengths = {name: _RUN_LENGTHS.get(name, 1) for name in settings}
    rows, false = {name: Counter() for name in (*settings, "all")}, []
    for seed in range(first_seed, first_seed + rounds):
        for name in settings:
            began, seconds = time.process_time(), count * DAY / rounds * lengths[name] / sum(lengths.values())
            result = _tried(
                harmless(name, seed, seconds, _PACKETS_OF_A_RUN.get(name, _USUAL_PACKETS)), bundle
            )
            false += result.false
            for row in (rows[name], rows["all"]):
                row.update(
                    starts=1, connections=result.connections, packets=result.packets, noise=result.noise
                )
                row.update(days=seconds / DAY, cpu=time.process_time() - began)
                row.update(incident.priority.value for incident, _ in result.false)
    typer.echo(
        f"\n{'background':15} days  cold starts  connections      packets  high  medium   low   noise  CPU s"
    )
    for name, row in rows.items():
        typer.echo(
            f"{name:15}{row['days']:5.1f}{row['starts']:13}{row['connections']:13,}"
            f"{row['packets']:13,}{row['high']:6}{row['medium']:8}{row['low']:6}{row['noise']:8}{row['cpu']:7.0f}"
        )
    _false(false)


@app.command()
def crowd(
    first_seed: FirstSeed = 1000,
    seeds: Seeds = 1,
    model: Model = "default",
    guessers: Annotated[int, typer.Option(min=20)] = 5000,
) -> None:
    """Let 20 of a crowd of guessers get in."""
    bundle = _bundle(model)
    results = [trial(crowded(seed, guessers), bundle) for seed in range(first_seed, first_seed + seeds)]
    outcomes = [outcome for result in results for outcome in result.outcomes]
    for outcome in outcomes:
        if not outcome.has_priority:
            label, fault = outcome.label, "not escalated" if outcome.found else "missed"
            typer.echo(f"{label.attacker}: {fault}; {label.connections} sessions from {label.start:.0f} s")
    typer.echo(f"Break-ins reported as high: {sum(o.has_priority for o in outcomes)} of {len(outcomes)}")
    typer.echo(f"Low incidents for the other guessers: {sum(result.noise for result in results):,}")
    _false([each for result in results for each in result.false])


if __name__ == "__main__":
    app(prog_name="python -m lab.busy")
