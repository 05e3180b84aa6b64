"""Each of these is a plain fact about a mature host, and weak by itself."""

from cloudidsd.behaviour import occasions
from cloudidsd.behaviour.habits import A_WEEK, SURGE, VARIETY, Host, Sort
from cloudidsd.behaviour.lessons import resolver_of
from cloudidsd.behaviour.note import Note
from cloudidsd.behaviour.notetaker import DNS_OVER_TLS_PORT, SMTP_PORT
from cloudidsd.behaviour.signs import HabitDetector, Sign
from cloudidsd.connections.direction import DNS_PORT, IS_WEB_PORT
from cloudidsd.decode.packets import UDP
from cloudidsd.detect.unusual_outbound import LEAST_MEGABYTES
from cloudidsd.incidents import wording
from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.site import within

_FIRST_CLIENT_PORT = 32_768
_WATCHED_APART = (DNS_PORT, DNS_OVER_TLS_PORT, SMTP_PORT)  # one event must not count as two signs
# No outsider can register a name under these, and the clouds' own names for the service are among them.
_PRIVATE_DOMAINS = (".internal", ".local", ".localdomain", ".arpa", ".metadata.goog")


class UnusualDetector(HabitDetector):
    main_kind = "unusual_outbound"
    occasions = (occasions.CALL, occasions.RESOLVER, occasions.PORT, occasions.UPLOAD, occasions.REBINDING)
    rank = 1

    def examine(self, note: Note, host: Host) -> Sign | None:
        if note.occasion == occasions.REBINDING:
            return _rebinding(note)
        if host.is_young or note.is_inside:
            return None
        if note.occasion == occasions.PORT:
            return _port(note, host)
        return self._volume(note, host) if note.occasion == occasions.UPLOAD else self._resolver(note, host)

    def _resolver(self, note: Note, host: Host) -> Sign | None:
        resolver = resolver_of(note)
        if not resolver or host.find(Sort.RESOLVERS, resolver):
            return None
        usual = list(host.all_of(Sort.RESOLVERS))
        if len(usual) >= VARIETY or (note.port == DNS_PORT and within(resolver, self.site.machine.resolvers)):
            return None
        lately = f" Its usual one is {usual[-1]}." if usual else ""
        words = f"{note.host} asked {resolver} for names, which is not a resolver that it uses.{lately}"
        return Sign(habit=f"{note.host} asks {resolver}", explanation=words, priority=Priority.LOW)

    def _volume(self, note: Note, host: Host) -> Sign | None:
        usual, least = host.usual(Sort.UPLOADS, note.peer), LEAST_MEGABYTES.of(self.site.minimums) * 1e6
        if host.age < A_WEEK or not usual or note.amount < max(SURGE * usual, least):
            return None
        words = (
            f"{note.host} sent at least {wording.size(note.amount)} to {note.peer_text} within a day. "
            f"Its most had been about {wording.size(usual)}."
        )
        return Sign(
            habit=f"{note.host} uploads more to {note.peer}", explanation=words, priority=Priority.LOW
        )


def _port(note: Note, host: Host) -> Sign | None:
    habit = f"{note.host} calls {note.port_text}"
    if host.find(Sort.PORTS, note.port_text) or len(host.all_of(Sort.PORTS)) >= VARIETY:
        return None
    if note.name and host.age < A_WEEK:  # it may be a weekly job
        return None
    is_plain = note.port in _WATCHED_APART or (IS_WEB_PORT[note.port] and note.name)
    # After a pause, a server's datagram to its client looks like a call.
    may_be_a_reply = note.protocol == UDP and note.port >= min(_FIRST_CLIENT_PORT, note.about("src_port"))
    is_told = host.find(Sort.SUSPECTS, note.peer) and not host.find(Sort.REPORTED, habit)
    if is_plain or may_be_a_reply or (is_told and not host.find(Sort.INTRUDERS, note.address)):
        return None
    words = f"{note.host} called {note.peer_text} on {note.port_text}. That is not one of its usual ports."
    return Sign(habit=habit, explanation=words, priority=Priority.LOW)


def _rebinding(note: Note) -> Sign | None:
    if "." not in note.name or f".{note.name}".endswith(_PRIVATE_DOMAINS):
        return None
    words = (
        f"{note.host} looked up {note.name}, and was given the address of the cloud's metadata service. "
        "An attacker does that to make a program fetch the machine's credentials."
    )
    return Sign(habit=f"{note.host} looks up {note.name}", explanation=words, priority=Priority.MEDIUM)
