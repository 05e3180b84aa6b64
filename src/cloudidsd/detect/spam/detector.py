"""Tries count as well as deliveries, because most clouds block port 25."""

from cloudidsd.behaviour import occasions
from cloudidsd.behaviour.habits import A_WEEK, SURGE, Host, Sort
from cloudidsd.behaviour.lessons import MAIL_SERVERS
from cloudidsd.behaviour.note import Note
from cloudidsd.behaviour.signs import HabitDetector, Sign
from cloudidsd.detect.spam import LEAST_SERVERS
from cloudidsd.incidents.incident import Priority

_WITHOUT_HISTORY = 5
"""Times the minimum."""
_MAIL_PORTS = ("TCP port 25", "TCP port 465", "TCP port 587")


class SpamDetector(HabitDetector):
    main_kind = "spam"
    occasions = (occasions.MAIL,)

    def examine(self, note: Note, host: Host) -> Sign | None:
        least, usual = LEAST_SERVERS.of(self.site.minimums), host.usual(Sort.MAIL, MAIL_SERVERS)
        if host.is_young:
            takes_mail = any(host.find(Sort.SERVICES, port) for port in _MAIL_PORTS)
            is_enough, reason = (
                note.amount >= _WITHOUT_HISTORY * least and not takes_mail,
                "It takes no mail.",
            )
        elif usual:
            is_enough = host.age >= A_WEEK and note.amount >= max(least, SURGE * usual)
            reason = f"Its most had been about {usual:,}."
        else:
            is_enough, reason = note.amount >= least, "It had sent no mail before."
        if not is_enough:
            return None
        habit = f"{note.host} sends mail to many servers"
        return Sign(
            habit=habit,
            explanation=(
                f"{note.host} called port 25 of at least {note.amount:,} outside servers within an hour, "
                f"such as {note.peer_text}. {reason}"
            ),
            priority=Priority.LOW if host.is_old_news(habit) else Priority.MEDIUM,
            connections=note.amount,
        )
