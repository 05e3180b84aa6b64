"""A deploy's port is first used from inside, or soon by many. A back door is used by one outsider."""

from cloudidsd.behaviour import occasions
from cloudidsd.behaviour.habits import VARIETY, Host, Sort
from cloudidsd.behaviour.note import Note
from cloudidsd.behaviour.signs import HabitDetector, Sign
from cloudidsd.decode.packets import TCP
from cloudidsd.incidents import wording
from cloudidsd.incidents.incident import Priority
from cloudidsd.protocols.exchanges import UNRECOGNISED
from cloudidsd.units import SECOND

_LEAST_TURNS, _LEAST_DURATION = 4, 5 * SECOND


class ListenerDetector(HabitDetector):
    main_kind = "new_listener"
    occasions = (occasions.SERVICE,)

    def examine(self, note: Note, host: Host) -> Sign | None:
        # UDP does not show who began, and data in one direction only is a banner or FTP's transfer.
        if note.protocol != TCP or not note.about("src_bytes"):
            return None
        habit = f"{note.host} serves {note.port_text}"
        reported, is_intruder = host.find(Sort.REPORTED, habit), host.find(Sort.INTRUDERS, note.address)
        served = host.find(Sort.SERVICES, note.port_text)
        if reported and reported.peer == note.peer:
            is_news = not served or bool(is_intruder) or note.is_attacker
        elif is_intruder:
            is_later = not served or served.learned_at > is_intruder.learned_at
            is_news = is_later and (note.was_refused or not host.is_young)
        else:
            is_news = not (reported or served) and _is_new_to_host(note, host)
        if not is_news:
            return None
        before = "used to be closed" if note.was_refused else "is not one that it usually serves"
        return Sign(
            habit=habit,
            explanation=(
                f"{note.address} held a session with {note.port_text} of {note.host}, which {before}. "
                f"It sent {wording.size(note.about('src_bytes'))} and got "
                f"{wording.size(note.about('dst_bytes'))}.{' It had got in before.' * bool(is_intruder)}"
            ),
            priority=Priority.MEDIUM if is_intruder or note.is_attacker else Priority.LOW,
            connections=note.amount,
        )


def _is_new_to_host(note: Note, host: Host) -> bool:
    if host.is_young or note.is_inside or len(host.all_of(Sort.SERVICES)) >= VARIETY:
        return False
    # The Internet's scanners and guessers try every port that opens, but they do not stay to talk.
    stays = note.about("turns") >= _LEAST_TURNS and note.about("duration") >= _LEAST_DURATION
    return not note.is_attacker or (stays and note.service == UNRECOGNISED)
