"""What the report takes from the history of connections: each peer's other doings, and our open ports."""

from dataclasses import dataclass
from ipaddress import ip_network

from cloudidsd.storage.history.exposure import HIGH, MEDIUM, present_exposure
from cloudidsd.storage.history.peers import Subject, peer_history
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.views import exposure, history
from cloudidsd.views.text import program_text

_MOST_LOGINS = 3


@dataclass(frozen=True, slots=True)
class PeerView:
    facts: list[tuple[str, str]]
    rows: list[tuple[str, ...]]
    headings = history.SERVICE_HEADINGS


@dataclass(frozen=True, slots=True)
class PortView:
    risk: str
    place: str
    program: str
    sentence: str

    @property
    def is_risky(self) -> bool:
        return self.risk in (HIGH, MEDIUM)


def peer_view(state: StateDirectory, peer: str) -> PeerView | None:
    """Of all time, since what a peer did long before the incident matters too."""
    subject: Subject
    try:
        subject = ip_network(peer)
    except ValueError:
        subject = peer
    found = peer_history(state, subject, connections=0)
    if not (facts := [fact for fact in history.facts(found).items() if fact[1]]):
        return None
    logins = sorted(found.logins, key=lambda each: (-each.succeeded, -each.failed))[:_MOST_LOGINS]
    facts += [("Logins" * (not number), history.logins_text(each)) for number, each in enumerate(logins)]
    return PeerView(facts, history.service_rows(found.services))


def port_views(state: StateDirectory, since: int | None) -> list[PortView]:
    return [
        PortView(
            port.risk,
            f"{history.service_text(port.proto, port.port, port.service)} at {port.address}",
            program_text(port.program) if port.program else "",
            exposure.exposure_sentence(port),
        )
        for port in present_exposure(state, since)
    ]
