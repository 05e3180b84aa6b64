"""Decides whom to block, and does it. Everything here runs in one thread at a time."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_network

from cloudidsd.errors import InputError
from cloudidsd.host.addresses import look_up_machine
from cloudidsd.incidents.incident import Incident
from cloudidsd.incidents.site import Site
from cloudidsd.incidents.wording import counted, span
from cloudidsd.response import firewall
from cloudidsd.response.firewall import Block
from cloudidsd.response.sessions import SshSessions
from cloudidsd.response.settings import LONGEST_BLOCK_SECONDS, MOST_BLOCKS, ResponseSettings
from cloudidsd.response.trust import assess, memory, recent_entries
from cloudidsd.storage.incidents import Entry, open_central_log
from cloudidsd.storage.layout import FILE_MODE, StateDirectory
from cloudidsd.storage.search import Mark, Search
from cloudidsd.units import SECOND

log = logging.getLogger(__name__)

SPARED = (*Site().never_blocked(), "ssh_session", "cap")
_EXPIRY_SLACK_SECONDS = 1.0  # the kernel starts its count before we start ours
_MOST_REMEMBERED = 2 * MOST_BLOCKS


@dataclass(slots=True)
class _Sentence:
    """A source's latest block."""

    seconds: int
    ends: float
    """On the monotonic clock."""
    reason: str
    incident: Incident | None = None
    """As last seen before the end."""
    lifted: bool = False


def lift_all(state: StateDirectory) -> None:
    firewall.remove_table()
    state.blocking.unlink(missing_ok=True)
    log.info("blocking is switched off, and every block is lifted")


class Blocker:
    def __init__(self, settings: ResponseSettings, state: StateDirectory) -> None:
        self.settings = settings
        self.sessions = SshSessions(settings)
        self.blocked = 0
        self.in_force = 0
        self.spared = dict.fromkeys(SPARED, 0)
        self._state = state
        self._sentences: dict[str, _Sentence] = {}
        self._last_spared: dict[str, tuple[str, str]] = {}
        self._has_table = False
        self.sessions.poll()
        self._apply_mode(settings.mode)

    @property
    def _enforcing(self) -> bool:
        return self.settings.mode == "block"

    def configure(self, settings: ResponseSettings) -> None:
        """To stop enforcing lifts every block."""
        if settings.mode != self.settings.mode:
            self._apply_mode(settings.mode)
            self._sentences, self.in_force = {}, 0
        self.settings = settings
        self.sessions.configure(settings)

    def _apply_mode(self, mode: str) -> None:
        if mode == "block":
            firewall.set_up()
            with suppress(OSError):  # a full disk must not stop blocking
                self._state.blocking.touch(FILE_MODE)
            self._has_table = True
        elif self._has_table:
            lift_all(self._state)
            self._has_table = False

    def review(self, incidents: Sequence[Incident], site: Site) -> None:
        """Takes open incidents with proven sources. Call it regularly, with or without any."""
        self.sessions.poll()
        self._follow_kernel()
        distrusted = [pair for each in incidents if self._is_news(each) and (pair := self._distrust(each))]
        if not (distrusted or self.in_force):
            return
        site = self.settings.guard(site, look_up_machine())
        self._release_innocent(site)
        sentences: dict[str, _Sentence] = {}
        for incident, trust in distrusted:
            is_full = self.in_force + len(sentences) >= self.settings.max_blocks
            if objection := (
                site.protection(incident.attacker)
                or (self._has_owners_session(incident) and "ssh_session")
                or (is_full and "cap")
            ):
                self._spare(incident, objection)
            else:
                sentences[incident.attacker] = self._sentence(incident, trust)
        self._impose(sentences)

    def _has_owners_session(self, incident: Incident) -> bool:
        """A guesser who got in gains nothing by staying. A session from before its guessing is another's."""
        guessing_for = max(time.time_ns() - incident.first_seen, 1) / SECOND
        return self.sessions.protects(incident.attacker, guessing_for if incident.got_in else 0)

    def _standing(self) -> dict[str, _Sentence]:
        now = time.monotonic()
        return {
            source: each for source, each in self._sentences.items() if each.ends > now and not each.lifted
        }

    def _follow_kernel(self) -> None:
        """Adopts the blocks of an earlier run, notes lifted ones, and puts back what a flush took."""
        if self._enforcing:
            ruleset, standing, now = firewall.read(), self._standing(), time.monotonic()
            present = {block.address: block for block in ruleset.blocks}
            missing = {source: each for source, each in standing.items() if source not in present}
            if ruleset.whole:
                for sentence in missing.values():
                    sentence.lifted = sentence.ends > now + _EXPIRY_SLACK_SECONDS
            else:
                firewall.set_up()
                firewall.add(
                    Block(key, math.ceil(one.ends - now), one.reason) for key, one in missing.items()
                )
                log.warning("our firewall table was flushed; put back %s", counted(len(standing), "block"))
            for source, (_, seconds, reason) in present.items():
                if source not in self._sentences:
                    self._sentences[source] = _Sentence(seconds, now + seconds, reason)
        self.in_force = len(self._standing())
        forgotten = time.monotonic() - memory(self.settings.half_life_hours) / SECOND
        by_end = sorted(self._sentences.items(), key=lambda pair: pair[1].ends)[-_MOST_REMEMBERED:]
        self._sentences = {source: each for source, each in by_end if each.ends > forgotten}

    def _is_news(self, incident: Incident) -> bool:
        """A source is blocked again only for what it does after its sentence, even a lifted one, ends."""
        if not (sentence := self._sentences.get(incident.attacker)):
            return True
        over_for = time.monotonic() - sentence.ends
        earlier = sentence.incident
        if over_for < 0 or incident.last_seen < time.time_ns() - over_for * SECOND:
            sentence.incident = incident
            return False
        return not earlier or earlier.id != incident.id or incident.connections > earlier.connections

    def _distrust(self, incident: Incident) -> tuple[Incident, float] | None:
        now, half_life = time.time_ns(), self.settings.half_life_hours
        try:
            with open_central_log(self._state) as central:
                stored = recent_entries(central, ip_network(incident.attacker), now, half_life)
        except InputError:
            stored = []  # which errs towards trust; the recorder reports a failing log
        entries = {entry.incident.id: entry for entry in stored}
        entries[incident.id] = entries.get(incident.id, Entry(incident))._replace(incident=incident)
        if entries[incident.id].mark is Mark.FALSE:
            return None
        trust = assess(entries.values(), now, half_life)[0].proven
        return (incident, trust) if trust < self.settings.threshold else None

    def _sentence(self, incident: Incident, trust: float) -> _Sentence:
        earlier = self._sentences.get(incident.attacker)
        doubled = 2 * earlier.seconds if earlier and not earlier.lifted else 0
        seconds = min(max(self.settings.block_seconds, doubled), LONGEST_BLOCK_SECONDS)
        return _Sentence(seconds, 0, f"{incident.kind} {incident.id} trust {trust:.2f}", incident)

    def _impose(self, sentences: dict[str, _Sentence]) -> None:
        if self._enforcing:
            firewall.add(Block(source, each.seconds, each.reason) for source, each in sentences.items())
        verb = "blocked" if self._enforcing else "dry run: would block"
        for source, sentence in sentences.items():
            sentence.ends = time.monotonic() + sentence.seconds
            log.warning("%s %s for %s: %s", verb, source, span(sentence.seconds * SECOND), sentence.reason)
        self._sentences |= sentences
        self.blocked += len(sentences)
        self.in_force += len(sentences)

    def _release_innocent(self, site: Site) -> None:
        """Since its block, an address may have become protected, or its incident a false alarm."""
        released, false_alarms = {}, self._false_alarms()
        for source, sentence in self._standing().items():
            if reason := site.protection(source):
                released[source] = f"is now protected ({reason})"
            elif false_alarms.intersection(sentence.reason.split()):  # all that an adopted block tells
                released[source] = "was a false alarm"
        if self._enforcing:
            firewall.lift(released)
        for source, reason in released.items():
            del self._sentences[source]
            log.info("lifted the block of %s, which %s", source, reason)
        self.in_force -= len(released)

    def _false_alarms(self) -> set[str]:
        recent = Search(since=time.time_ns() - 2 * LONGEST_BLOCK_SECONDS * SECOND, mark=Mark.FALSE)
        with suppress(InputError), open_central_log(self._state) as central:
            return {entry.incident.id for entry in central.search(recent)}
        return set()

    def _spare(self, incident: Incident, reason: str) -> None:
        if self._last_spared.get(incident.attacker) != (incident.id, reason):
            if len(self._last_spared) >= _MOST_REMEMBERED:
                self._last_spared.clear()
            self._last_spared[incident.attacker] = (incident.id, reason)
            self.spared[reason] += 1
            log.warning("did not block %s (%s): %s %s", incident.attacker, reason, incident.kind, incident.id)
