"""A client that guesses at a login form, or at Basic authentication."""

import msgspec

from cloudidsd.decode.addresses import address_text
from cloudidsd.detect.web import paths
from cloudidsd.detect.web.detector import WebActivity, WebDetector
from cloudidsd.detect.web.guess_counts import COUNTING, PASSWORDS, TRIES
from cloudidsd.features.services import LOGIN_SERVICES
from cloudidsd.incidents import wording
from cloudidsd.incidents.activity import Claim, Summary
from cloudidsd.incidents.counting.detector import Flagged
from cloudidsd.incidents.counting.tables import DELAY
from cloudidsd.incidents.incident import Incident, Priority
from cloudidsd.incidents.observation import Observation
from cloudidsd.units import HOUR, SECOND


class WebGuessingDetails(msgspec.Struct, omit_defaults=True):
    failed_logins: int
    path: str
    user: str = ""


def _may_be_same_service(port: int, other: int) -> bool:
    """A log seldom tells the port."""
    return port == other or not (port or other in LOGIN_SERVICES)


class LoginDetector(WebDetector):
    counting, main_kind = COUNTING, "brute_force"

    def new_activity(self) -> "WebGuessing":
        return WebGuessing()

    def is_told_by(self, incident: Incident, seen: Observation) -> bool:
        """Over TLS on an unusual port, the short sessions may have been noticed first."""
        is_same = incident.kind == self.main_kind and _may_be_same_service(seen.port, incident.target_port)
        return is_same and not _shows_entry(seen)


def _shows_entry(seen: Observation) -> bool:
    assert isinstance(seen, Flagged)
    lately = seen.clock - 2 * DELAY
    gap = (seen.about("last_asked") - seen.about("first_asked") + SECOND) / seen.about("counts")[TRIES]
    # A lock-out would have redirected the tries that followed too, but none came: it has what it wanted.
    has_stopped = seen.about("odd") == 1 and seen.about("odd_at") >= lately and gap < DELAY
    is_entry = seen.about("entered_at") >= lately or has_stopped
    return is_entry and not seen.site.is_shared(address_text(*seen.src))


class WebGuessing(WebActivity):
    least_timeout = 2 * HOUR
    totals = ("tries", "refused")

    def restart(self) -> None:
        super().restart()
        self._entry: Observation | None = None

    def _count(self, seen: Observation) -> int:
        if _shows_entry(seen) and not (self._entry and self._entry.about("account")):
            self._entry = seen
        return super()._count(seen)

    @property
    def is_urgent(self) -> bool:
        return bool(self._entry and self.incident and not self.incident.got_in)

    def claim(self, seen: Observation) -> Claim:
        is_ours = self.is_party(seen.src) and self.is_active(seen.clock) and seen.is_session
        is_here = _may_be_same_service(self.service[1], seen.port) and not seen["web_port"]
        return Claim.OWN if is_ours and is_here and seen["closed"] else Claim.NONE

    def summary(self) -> Summary:
        (priority, advice), latest, entry = self.priority_and_advice(), self.latest, self._entry
        path, passwords = paths.shown(latest.about("path")), latest.about("counts")[PASSWORDS]
        explanation = (
            f"{self.attacker} tried {wording.counted(self.strength, 'login')} at {path} on {self.where} in "
            f"{wording.span(self.duration)}{', with different passwords' if passwords > 1 else ''}; "
            f"the usual reply was {latest.about('status')}."
        )
        user = wording.quoted(entry.about("account")) if entry else ""
        if entry:
            explanation += (
                f" Then a try{f' as {user}' if user else ''} was answered {entry.about('entered_status')}"
                + (
                    ": it got in."
                    if user or entry.about("entered_status") < 300
                    else ", unlike the rest: it may have got in."
                )
            )
        return Summary(
            kind="brute_force",
            explanation=explanation + advice,
            connections=self.strength,
            packets=0,
            targets=len(self.targets),
            got_in=entry is not None,
            priority=Priority.HIGH if entry else priority,
            details=WebGuessingDetails(self.strength, path, user),
            witness=latest,
            bundle=COUNTING.bundle,
            drivers=latest.drivers,
        )
