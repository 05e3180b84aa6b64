"""A session in which the peer speaks first, briefly and never the same, and our host answers."""

from typing import NamedTuple

from cloudidsd.behaviour.context import CONTEXT, about_peer
from cloudidsd.behaviour.habits import Host
from cloudidsd.behaviour.judging import SeriesDetector
from cloudidsd.behaviour.measures import gaps, median, variation, variety
from cloudidsd.behaviour.note import Note
from cloudidsd.behaviour.series import BY_PEER, IS_TEXT
from cloudidsd.behaviour.signs import Sign
from cloudidsd.detect.reverse_shell import LEAST_COMMANDS
from cloudidsd.features.catalog import Feature
from cloudidsd.incidents import wording
from cloudidsd.incidents.incident import Priority
from cloudidsd.protocols.exchanges import STRATUM, UNRECOGNISED
from cloudidsd.units import SECOND


class _Command(NamedTuple):
    at: int
    size: int
    answer: int
    is_text: bool


def _commands(note: Note) -> list[_Command]:
    """What either side says after a pause still answers a message that had no answer."""
    found: list[_Command] = []
    we_wait = peer_waits = False
    for burst in note.check_ins:
        if not burst.marks & BY_PEER:
            if peer_waits and not burst.received:
                found[-1] = found[-1]._replace(answer=burst.sent)
            we_wait, peer_waits = not (peer_waits or burst.received), False
        elif we_wait and not burst.sent:
            we_wait = False
        else:
            found.append(_Command(burst.at, burst.received, burst.sent, bool(burst.marks & IS_TEXT)))
            we_wait, peer_waits = False, not burst.sent
    return found


class ShellDetector(SeriesDetector):
    main_kind = "reverse_shell"
    rank = 1
    features = (
        Feature("commands_answered", "the host has answered {} of the latest commands"),
        Feature("commands_answered_share", "it answers {%} of them", decimals=2),
        Feature("commands_share", "the peer begins {%} of the exchanges", decimals=2),
        Feature("command_size", "a command has {} bytes"),
        Feature("command_largest", "the longest command has {} bytes"),
        Feature("command_variety", "{%} of the commands differ in size from the commonest", decimals=2),
        Feature("command_text_share", "{%} of the commands are plain text", decimals=2),
        Feature("command_gap", "commands come every {} s", decimals=1),
        Feature("command_gap_variation", "their gaps vary by {%}", decimals=2),
        Feature("answer_variety", "{%} of the answers differ in size from the commonest", decimals=2),
        Feature("answer_range", "the longest answer has {} bytes more than the shortest"),
        Feature("answer_ratio", "the answers are {} times as long as the commands", decimals=1),
        *CONTEXT,
    )

    def has_enough(self, note: Note) -> bool:
        return note.commands >= LEAST_COMMANDS.of(self.site.minimums) and note.service != STRATUM

    def measure(self, note: Note) -> list[float] | None:
        commands = _commands(note)
        if len(answered := [command for command in commands if command.answer]) < 2:
            return None
        _, sizes, answers, are_text = zip(*answered, strict=True)
        between = gaps([command.at for command in commands])
        return [
            *(len(answered), len(answered) / len(commands), len(commands) / len(note.check_ins)),
            *(
                median(sizes),
                max(command.size for command in commands),
                variety(sizes),
                sum(are_text) / len(answered),
            ),
            *(median(between) / SECOND, variation(between, 0.9)),
            *(variety(answers), max(answers) - min(answers), sum(answers) / max(sum(sizes), 1)),
        ]

    def sign_of(self, note: Note, host: Host) -> Sign:
        _, sizes, answers, are_text = zip(*_commands(note), strict=True)
        is_typed = note.service == UNRECOGNISED and 2 * sum(are_text) > len(are_text)
        # Tunnels and session managers are shells of a sort, but they have names and do not talk in clear.
        priority = Priority.LOW if note.name and not is_typed else Priority.MEDIUM
        return Sign(
            habit=f"{note.host} is driven by {note.peer}",
            explanation=(
                f"{note.host} called {note.peer_text} on {note.port_text}, and the far end drives the "
                f"connection: it has sent at least {wording.counted(note.commands, 'command')}"
                f"{' in plain text' * is_typed}, lately of about {wording.size(median(sizes))}, "
                f"and got answers of up to {wording.size(max(answers))}. {about_peer(note, host)}"
            ).rstrip(),
            priority=Priority.HIGH if is_typed and note.is_bare and sum(answers) > sum(sizes) else priority,
        )
