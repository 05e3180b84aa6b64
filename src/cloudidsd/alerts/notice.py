"""What a sink is asked to pass on."""

import time
from collections import Counter
from collections.abc import Sequence

import msgspec

from cloudidsd.alerts.text import headline, kind_of, printable
from cloudidsd.detect.incident import Change, Incident, Priority, Update
from cloudidsd.detect.wording import counted
from cloudidsd.storage.incidents import version_of

_VERBS = {Change.OPENED: "", Change.ESCALATED: "Escalated: ", Change.CLOSED: "Ended: "}
_LISTED = 5


class Notice(msgspec.Struct, frozen=True, kw_only=True):
    """Queues keep these on disk as JSON, so a new field needs a default."""

    id: str
    """The same each time that it is delivered."""
    topic: str
    """A `Change`, "digest" or "test"."""
    sensor: str
    time: int
    priority: Priority
    title: str
    body: str
    incident: Incident | None = None

    @property
    def line(self) -> str:
        reference = f" (incident {self.incident.id})" if self.incident else ""
        return printable(f"{self.title}: {'; '.join(self.body.splitlines())}{reference}")


def notice_of(update: Update, sensor: str) -> Notice:
    incident = update.incident
    return Notice(
        id="-".join(map(str, (incident.id, *version_of(incident)))),
        topic=update.change.value,
        sensor=sensor,
        time=incident.updated_at,
        priority=incident.priority,
        title=f"[{incident.priority.value}] {_VERBS[update.change]}{headline(incident)}",
        body=printable(incident.explanation),
        incident=incident,
    )


def trial_notice(sensor: str) -> Notice:
    now = time.time_ns()
    return Notice(
        id=f"test-{now}",
        topic="test",
        sensor=sensor,
        time=now,
        priority=Priority.HIGH,
        title="Test alert",
        body="Sent by `cloudidsd alerts test`. This is not an attack.",
    )


def summarise(notices: Sequence[Notice]) -> tuple[str, str]:
    """A title and a body of bounded length that tell a person of all these notices."""
    # One entry for each incident, in its latest state. The most urgent come first.
    latest = {notice.incident.id if notice.incident else notice.id: notice for notice in notices}
    ranked = sorted(
        latest.values(), key=lambda notice: (-notice.priority.rank, notice.topic == Change.CLOSED)
    )
    sensor = printable(ranked[0].sensor)
    if len(ranked) == 1:
        return f"{sensor}: {ranked[0].title}", _paragraph(ranked[0])
    paragraphs = [f"{notice.title}\n{_paragraph(notice)}" for notice in ranked[:_LISTED]]
    if rest := ranked[_LISTED:]:
        kinds = Counter(kind_of(each.incident.kind).title if each.incident else each.topic for each in rest)
        tally = ", ".join(f"{count:,} x {printable(kind)}" for kind, count in kinds.most_common())
        paragraphs.append(f"And {len(rest):,} more: {tally}. See `cloudidsd alerts list`.")
    return f"{sensor}: {counted(len(ranked), 'alert')}", "\n\n".join(paragraphs)


def _paragraph(notice: Notice) -> str:
    return f"{notice.body}\ncloudidsd alerts show {notice.incident.id}" if notice.incident else notice.body
