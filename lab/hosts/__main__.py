"""python -m lab.hosts [--days N] [--seed N]"""

from collections import Counter
from typing import Annotated

import typer

from cloudidsd.incidents.incident import Priority
from cloudidsd.units import DAY
from lab.hosts.diary import START
from lab.hosts.replay import incidents_of
from lab.hosts.servers import ROLES, live


def main(
    days: int = 30,
    seed: int = 0,
    explain: Annotated[bool, typer.Option(help="Print each incident too.")] = False,
) -> None:
    """Count the false alarms of one simulated server in each role. Exits with 1 if they are too many."""
    print("| Server | High | Medium | Most medium in a week | Low |\n|---|---|---|---|---|")
    is_quiet = True
    for number, role in enumerate(ROLES):
        found = incidents_of(live(role, seed * len(ROLES) + number, days))
        medium = [each.opened_at for each in found if each.priority is Priority.MEDIUM]
        most = max((sum(at <= other < at + 7 * DAY for other in medium) for at in medium), default=0)
        high = sum(each.priority is Priority.HIGH for each in found)
        low = Counter(each.kind for each in found if each.priority is Priority.LOW)
        listed = ", ".join(f"{count} `{kind}`" for kind, count in low.most_common()) or "0"
        print(f"| {role} | {high} | {len(medium)} | {most} | {listed} |", flush=True)
        for each in found * explain:
            print(f"    day {(each.opened_at - START) / DAY:.1f}, {each.priority}: {each.explanation}")
        is_quiet &= not high and most <= 1
    raise typer.Exit(not is_quiet)


if __name__ == "__main__":
    typer.run(main)
