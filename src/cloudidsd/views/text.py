"""The words and numbers that every view of an incident shares."""

import functools
from datetime import UTC, datetime, timedelta

from cloudidsd.decode.addresses import UNSPECIFIED
from cloudidsd.detect.registry import kind_of
from cloudidsd.incidents.incident import ExampleConnection, Incident, Program, State
from cloudidsd.incidents.kind import COMPROMISE
from cloudidsd.incidents.wording import counted, protocol_name, size, span
from cloudidsd.units import SECOND

ICMP_PROTOCOLS = frozenset({1, 58})
PORT_PROTOCOLS = frozenset({6, 17, 132})
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def printable(text: str) -> str:
    """Outside text with control characters spelled out: it cannot steer a terminal or forge a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def moment(nanoseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=nanoseconds // 1000)


def clock_text(nanoseconds: int) -> str:
    return _second_text(nanoseconds // SECOND)


@functools.lru_cache(4096)
def _second_text(seconds: int) -> str:
    return f"{moment(seconds * SECOND):%Y-%m-%d %H:%M:%S}"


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


def _endpoint(address: str, port: int) -> str:
    return address if not port else f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


@functools.lru_cache(2048)
def example_text(example: ExampleConnection) -> str:
    has_ports = example.protocol in PORT_PROTOCOLS
    src = _endpoint(example.src_ip, example.src_port * has_ports)
    dst = _endpoint(example.dest_ip, example.dest_port * has_ports)
    sizes = f"{size(example.src_bytes)} sent, {size(example.dst_bytes)} back"
    what = f"{protocol_name(example.protocol)} {src} to {dst}"
    return f"{clock_text(example.start)} {what}, {example.state}, {sizes}"


def target_text(incident: Incident) -> str:
    has_one_port = incident.protocol in PORT_PROTOCOLS and incident.ports <= 1
    return _endpoint(incident.target, incident.target_port * has_one_port) + _others(incident.targets)


def program_text(program: Program) -> str:
    """As in "nmap (pid 812), user www-data, unit php-fpm.service". Empty if nothing is known."""
    container = f"{program.container} at {program.container_ip}".removeprefix(" at ").removesuffix(" at ")
    parts = [program.process + f" (pid {program.pid})" * bool(program.pid)]
    labelled = {"user": program.user, "unit": program.unit, "container": container}
    parts += [f"{label} {name}" for label, name in labelled.items() if name]
    return printable(", ".join(filter(None, parts)))


def explanation(incident: Incident) -> str:
    """With the program behind it and the owner of its outside address, where those are known."""
    program = f" Program: {program_text(incident.program)}." if incident.program else ""
    place = ", ".join(str(incident.details[key]) for key in ("owner", "country") if key in incident.details)
    return printable(incident.explanation + f" The outside address is in {place}." * bool(place)) + program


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
    if kind.category == COMPROMISE:
        domain = incident.details.get("domain")
        named = f" ({domain})" if domain else ""
        return printable(f"{kind.title}: {attacker_text(incident)} to {target_text(incident)}{named}")
    is_doubtful = kind.is_forgeable and not incident.direction.is_from_home
    caveat = " (a proxy)" if incident.via_proxy else " (may be forged)" * is_doubtful
    return printable(f"{kind.title} from {attacker_text(incident)}{caveat} against {target_text(incident)}")


def details(incident: Incident) -> dict[str, str]:
    """An incident's facts, by label, for a view that has room for them all."""
    kind = kind_of(incident.kind)
    program = incident.program or Program()
    proof = "completed handshakes prove the address" if incident.proven else "the address may be forged"
    volume = {"connection": incident.connections, "packet": incident.packets}
    volume |= {"source": incident.attackers, "target": incident.targets, "port": incident.ports}
    facts = {
        "Kind": f"{incident.kind} ({kind.category}{kind.technique and f', MITRE ATT&CK {kind.technique}'})",
        "Attacker": f"{attacker_text(incident)} ({'a proxy' if incident.via_proxy else proof})",
        "Target": f"{target_text(incident)} ({protocol_name(incident.protocol)})",
        "Direction": incident.direction.value,
        "Program": program_text(program),
        "Executable": program.executable,
        "Story": incident.link.story if incident.link else "",
        "Got in": "a login, or a long or large session, followed the guessing" if incident.got_in else "",
        "Ports that answered": ", ".join(map(str, incident.answered_ports)),
        **{name.replace("_", " ").capitalize(): str(value) for name, value in incident.details.items()},
        **{f"Example {number}": example_text(each) for number, each in enumerate(incident.examples, 1)},
        "First seen": f"{clock_text(incident.first_seen)} UTC",
        "Reported": f"{span(incident.opened_at - incident.first_seen)} later",
        "Last seen": f"{clock_text(incident.last_seen)} UTC",
        "Volume": ", ".join(counted(count, noun) for noun, count in volume.items() if count),
        "Confidence": f"{incident.confidence:.0%}{incident.bundle and f' (bundle {incident.bundle})'}",
    }
    return {label: printable(value) for label, value in facts.items() if value}
