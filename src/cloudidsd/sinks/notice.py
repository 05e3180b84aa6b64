"""What a sink is asked to pass on."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec

from cloudidsd.detect.registry import kind_of
from cloudidsd.incidents.incident import Change, Incident, Priority, Update
from cloudidsd.incidents.wording import counted
from cloudidsd.storage.incidents import version_of
from cloudidsd.views.text import explanation, headline, printable

_VERBS = {Change.OPENED: "", Change.ESCALATED: "Escalated: ", Change.CLOSED: "Ended: "}
_LISTED = 5
_LONGEST_LINE = 1600  # with its header, within the 2,048 bytes that RFC 5424 asks syslog servers to take
_ELLIPSIS = "..."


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
    is_quiet: bool = False
    """A step of a story that is for the record, and must neither start nor end a page."""

    @property
    def subject(self) -> str:
        """The same for all notices of one incident."""
        return self.incident.id if self.incident else self.id

    @property
    def is_alarm(self) -> bool:
        return self.topic in (Change.OPENED, Change.ESCALATED) and not self.is_quiet

    @property
    def is_ending(self) -> bool:
        return self.topic == Change.CLOSED

    @property
    def is_dismissal(self) -> bool:
        return bool(self.incident and self.incident.dismissed)

    @property
    def line(self) -> str:
        reference = f" (incident {self.incident.id})" if self.incident else ""
        words = printable(f"{self.title}: {'; '.join(self.body.splitlines())}")
        return shorten(words, _LONGEST_LINE - len(reference)) + reference


def notices_of(update: Update, sensor: str) -> Iterator[tuple[Priority, Notice]]:
    """Each with the priority by which its sinks are chosen."""
    incident = update.incident
    urgency = (incident.link and incident.link.alarm) or incident.priority
    yield Priority.LOW if update.is_quiet else urgency, notice_of(update, sensor)
    for ended in update.also_ended:
        notice = notice_of(Update(Change.CLOSED, ended), sensor)
        yield (
            Priority.HIGH,
            msgspec.structs.replace(notice, id=f"{notice.id}-story", time=incident.updated_at),
        )


def notice_of(update: Update, sensor: str) -> Notice:
    incident = update.incident
    so_far = update.story_so_far and f" The story so far: {update.story_so_far}."
    return Notice(
        id="-".join(map(str, (incident.id, *version_of(incident)))),
        topic=update.change.value,
        sensor=sensor,
        time=incident.updated_at,
        priority=incident.priority,
        title=f"[{incident.priority.value}] {_VERBS[update.change]}{headline(incident)}",
        body=explanation(incident) + printable(so_far),
        incident=incident,
        is_quiet=update.is_quiet,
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


def shorten(text: str, room: int) -> str:
    """To `room` bytes of UTF-8, which also meets a limit in characters."""
    if len(encoded := text.encode()) <= room:
        return text
    return encoded[: max(room - len(_ELLIPSIS), 0)].decode(errors="ignore") + _ELLIPSIS


def summarise(notices: Sequence[Notice], room: int) -> tuple[str, str]:
    """A title and a body that tell a person of all these notices, in about `room` bytes together."""
    # One entry for each incident, in its latest state. The most urgent come first.
    latest = {notice.subject: notice for notice in notices}
    ranked = sorted(latest.values(), key=lambda notice: (-notice.priority.rank, notice.is_ending))
    first, is_alone = ranked[0], len(ranked) == 1
    title = f"{printable(first.sensor)}: {first.title if is_alone else counted(len(ranked), 'alert')}"
    room -= len(f"{title}\r\n".encode())
    if is_alone:
        return title, _paragraph(first, room)
    for listed in range(_LISTED, 0, -1):
        counts = _count_rest(ranked[listed:])
        body = "\n\n".join(f"{each.title}\n{_paragraph(each, room)}" for each in ranked[:listed]) + counts
        if len(body.encode()) <= room:
            return title, body
    room -= len(f"{first.title}\n{counts}".encode())
    return title, f"{first.title}\n{_paragraph(first, room)}{counts}"


def _count_rest(rest: Sequence[Notice]) -> str:
    kinds = Counter(kind_of(each.incident.kind).title if each.incident else each.topic for each in rest)
    counts = ", ".join(f"{count:,} x {printable(kind)}" for kind, count in kinds.most_common())
    return f"\n\nAnd {len(rest):,} more: {counts}. See `cloudidsd alerts list`." if rest else ""


def _paragraph(notice: Notice, room: int) -> str:
    command = f"\ncloudidsd alerts show {notice.incident.id}" if notice.incident else ""
    return shorten(notice.body, room - len(command)) + command
