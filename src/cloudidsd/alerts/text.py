"""The words and numbers that every view of an incident shares."""

from datetime import UTC, datetime, timedelta

from cloudidsd.decode.addresses import UNSPECIFIED
from cloudidsd.detect.incident import Incident, State
from cloudidsd.detect.kinds import FORGEABLE_KINDS, KINDS, Kind, protocol_name
from cloudidsd.detect.wording import counted, span

ICMP_PROTOCOLS = frozenset({1, 58})
PORT_PROTOCOLS = frozenset({6, 17, 132})
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def printable(text: str) -> str:
    """Outside text with control characters spelled out: it cannot steer a terminal or forge a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def kind_of(name: str) -> Kind:
    """A stored kind may be one that this version does not know."""
    return KINDS.get(name) or Kind(name, "anomaly", "", KINDS["anomaly"].signature_id)


def moment(nanoseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=nanoseconds // 1000)


def clock_text(nanoseconds: int) -> str:
    return f"{moment(nanoseconds):%Y-%m-%d %H:%M:%S}"


def iso_text(nanoseconds: int) -> str:
    return f"{moment(nanoseconds):%Y-%m-%dT%H:%M:%S.%fZ}"


def number_text(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _others(count: int) -> str:
    return f" +{count - 1:,}" if count > 1 else ""


def attacker_text(incident: Incident) -> str:
    if incident.attacker in UNSPECIFIED and incident.attackers > 1:
        return counted(incident.attackers, "source")
    return incident.attacker + _others(incident.attackers)


def target_text(incident: Incident) -> str:
    address = incident.target
    if incident.protocol in PORT_PROTOCOLS and incident.ports <= 1 and incident.target_port:
        address = (
            f"[{address}]:{incident.target_port}" if ":" in address else f"{address}:{incident.target_port}"
        )
    return address + _others(incident.targets)


def remarks(incident: Incident) -> list[str]:
    """What changes how an operator should read the incident."""
    facts = {
        "GOT IN": incident.got_in,
        "from our own host": incident.direction.is_from_home,
        "via proxy": incident.via_proxy,
        "still open": incident.state is not State.CLOSED,
    }
    return [remark for remark, holds in facts.items() if holds]


def headline(incident: Incident) -> str:
    kind = kind_of(incident.kind)
    is_doubtful = incident.kind in FORGEABLE_KINDS and not incident.direction.is_from_home
    caveat = " (a proxy)" if incident.via_proxy else " (may be forged)" * is_doubtful
    return printable(f"{kind.title} from {attacker_text(incident)}{caveat} against {target_text(incident)}")


def details(incident: Incident) -> dict[str, str]:
    """An incident's facts, by label, for a view that has room for them all."""
    kind = kind_of(incident.kind)
    proof = "completed handshakes prove the address" if incident.proven else "the address may be forged"
    volume = [
        (incident.connections, "connection"),
        (incident.packets, "packet"),
        (incident.attackers, "source"),
    ]
    volume += [(incident.targets, "target"), (incident.ports, "port")]
    facts = {
        "Kind": f"{incident.kind} ({kind.category}{kind.technique and f', MITRE ATT&CK {kind.technique}'})",
        "Attacker": f"{attacker_text(incident)} ({'a proxy' if incident.via_proxy else proof})",
        "Target": f"{target_text(incident)} ({protocol_name(incident.protocol)})",
        "Direction": incident.direction.value,
        "Got in": "likely: a long or large session followed the guessing" if incident.got_in else "",
        "Ports that answered": ", ".join(map(str, incident.answered_ports)),
        "First seen": f"{clock_text(incident.first_seen)} UTC",
        "Reported": f"{span(incident.opened_at - incident.first_seen)} later",
        "Last seen": f"{clock_text(incident.last_seen)} UTC",
        "Volume": ", ".join(counted(*pair) for pair in volume if pair[0]),
        "Confidence": f"{incident.confidence:.0%}{incident.bundle and f' (bundle {incident.bundle})'}",
    }
    return {label: printable(value) for label, value in facts.items() if value}
