"""An upload is judged by who gets it. More than usual to a usual peer is `unusual_outbound`."""

from cloudidsd.behaviour import occasions
from cloudidsd.behaviour.habits import A_WEEK, SURGE, VARIETY, Host, Sort
from cloudidsd.behaviour.note import Note
from cloudidsd.behaviour.signs import HabitDetector, Sign
from cloudidsd.detect.exfiltration import LEAST_MEGABYTES
from cloudidsd.incidents import wording
from cloudidsd.incidents.incident import Priority


class ExfiltrationDetector(HabitDetector):
    main_kind = "exfiltration"
    occasions = (occasions.UPLOAD, occasions.FETCH)

    def examine(self, note: Note, host: Host) -> Sign | None:
        if note.amount < LEAST_MEGABYTES.of(self.site.minimums) * 1e6 or host.usual(Sort.UPLOADS, note.peer):
            return None
        habit, is_fetched = f"{note.host} uploads to {note.peer}", note.occasion == occasions.FETCH
        if host.find(Sort.INTRUDERS, note.address):
            reason, priority = "That address had got in before.", Priority.MEDIUM
        elif is_fetched:
            return None
        elif note.is_attacker:
            reason, priority = "That address had attacked us before.", Priority.MEDIUM
        elif host.is_young:
            return None
        else:
            amounts = [host.usual(Sort.UPLOADS, peer) for peer in host.all_of(Sort.UPLOADS)]
            stands_out = note.amount > SURGE * max(amounts, default=0)
            if len(amounts) >= VARIETY and not stands_out:
                return None
            reason = f"It does not usually upload to this peer{', nor as much to any' * stands_out}."
            # A new backup goes out every night, and once is enough to hear of it.
            is_grave = (note.is_bare or (stands_out and host.age >= A_WEEK)) and not host.is_old_news(habit)
            priority = Priority.MEDIUM if is_grave else Priority.LOW
        way = f"from its own {note.port_text}" if is_fetched else f"on {note.port_text}"
        return Sign(
            habit=habit,
            explanation=(
                f"{note.host} sent at least {wording.size(note.amount)} to {note.peer_text} {way}, "
                f"within a day. {reason}"
            ),
            priority=priority,
            is_reversed=is_fetched,
        )
