"""What the hosts have learned, as terminal text."""

from collections.abc import Mapping

from cloudidsd.behaviour.habits import A_WEEK, YOUTH, Habit, Host, Sort
from cloudidsd.incidents.wording import size, span
from cloudidsd.views.terminal import print_table

_MOST_LISTED = 8
_VERBS = {
    Sort.SERVICES: "serves",
    Sort.CALLS: "calls",
    Sort.PORTS: "calls outside on",
    Sort.RESOLVERS: "asks for names",
    Sort.UPLOADS: "uploads a day",
    Sort.MAIL: "sends mail to",
    Sort.SUSPECTS: "learns nothing from",
}


def print_habits(hosts: Mapping[str, Host], *, in_full: bool) -> None:
    rows = []
    for address, host in hosts.items():
        rows.append((address, "watched for", f"{span(host.watched)}{_maturity(host)}"))
        for sort, verb in _VERBS.items():
            latest = [
                _text(sort, key, habit)
                for key in reversed(host.all_of(sort))
                if (habit := host.find(sort, key))
            ]
            shown = latest if in_full else latest[:_MOST_LISTED]
            rest = f" and {len(latest) - len(shown):,} more" * (latest != shown)
            rows += [("", verb, ", ".join(shown) + rest)] * bool(shown)
    print_table(("HOST", "HABIT", ""), rows)


def _maturity(host: Host) -> str:
    if host.watched < YOUTH:
        return "; young, so only what needs no history is reported"
    return "; amounts are not judged yet" * (host.watched < A_WEEK)


def _text(sort: Sort, key: str, habit: Habit) -> str:
    most = max(habit.usual, habit.recent)
    return {Sort.UPLOADS: f"{size(most)} to {key}", Sort.MAIL: f"{most:,} {key}"}.get(sort, key)
