"""What travels from a sensor to a collector: one JSON envelope in each NATS message."""

import re
import socket
from typing import Annotated
from urllib.parse import quote, unquote

import msgspec

from cloudidsd.incidents.incident import Direction, Incident
from cloudidsd.units import FOREVER

FORMAT = 1
"""Raised only for a change that an older collector would misread. New fields take defaults."""
STREAM = "CLOUDIDSD"
SUBJECT_PREFIX = "cloudidsd."
REPORT_TOPIC = "report"
"""Of a Notice whose body is a whole envelope."""
MOST_SAMPLE_PORTS = 12
LONGEST_NAME, LONGEST_TEXT = 253, 1000

_ID, _KIND = re.compile("[0-9a-f]{16}"), re.compile(r"\w{1,64}", re.ASCII)
_PORTS, _PROTOCOLS = range(1 << 16), range(1 << 8)
_Time = Annotated[int, msgspec.Meta(ge=0, le=FOREVER)]
_Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 31)]
_Port = Annotated[int, msgspec.Meta(ge=0, lt=_PORTS.stop)]
_Text = Annotated[str, msgspec.Meta(max_length=LONGEST_TEXT)]


class Sighting(msgspec.Struct, frozen=True, kw_only=True):
    """A source's failed tries of the last hours at one sensor, too few for an incident there."""

    source: str
    protocol: Annotated[int, msgspec.Meta(ge=0, lt=_PROTOCOLS.stop)]
    misses: _Count
    """Distinct pairs of host and port. 0 withdraws an earlier sighting."""
    hosts: _Count
    connections: _Count
    packets: _Count
    first_seen: _Time
    last_seen: _Time
    target: str
    """With `source_port`, of the latest try."""
    source_port: _Port
    ports: Annotated[tuple[_Port, ...], msgspec.Meta(min_length=1, max_length=MOST_SAMPLE_PORTS)]
    """A sample."""
    direction: Direction
    via_proxy: bool = False

    def __post_init__(self) -> None:
        _check_address(self.source)
        _check_address(self.target)


class Heartbeat(msgspec.Struct, frozen=True, kw_only=True):
    time: _Time
    interval: Annotated[float, msgspec.Meta(gt=0, le=3600)]
    """Seconds until the next."""
    version: _Text = ""
    bundle: _Text = ""
    packets: _Time = 0
    dropped: _Time = 0
    problem: _Text = ""
    """Why the sensor is not healthy."""
    stopping: bool = False


class Envelope(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    incidents: list[Incident] = []
    sightings: list[Sighting] = []
    heartbeat: Heartbeat | None = None


class LaterFormatError(ValueError):
    """A later version can read this message."""


class _Label(msgspec.Struct):
    format: int


_decode = msgspec.json.Decoder(Envelope).decode


def read_envelope(data: bytes) -> Envelope:
    """Raises ValueError for anything that the log could not store, or could not show afterwards."""
    try:
        if (version := msgspec.json.decode(data, type=_Label).format) > FORMAT:
            raise LaterFormatError(f"it has format {version}, and this collector reads up to {FORMAT}")
        envelope = _decode(data)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    for incident in envelope.incidents:
        _check_incident(incident)
    return envelope


def subject_of(sensor: str) -> str:
    """The name travels in the subject, where the broker's permissions can tie it to credentials."""
    quoted = quote(sensor, safe=":", errors="replace")
    return SUBJECT_PREFIX + (quoted if all(quoted.split(".")) else quoted.replace(".", "%2E"))


def sensor_of(subject: str) -> str:
    sensor = unquote(subject.removeprefix(SUBJECT_PREFIX))
    if not sensor.isprintable() or len(sensor) > LONGEST_NAME:
        raise ValueError("its subject names no sensor")
    return sensor


def _check_address(text: str) -> None:
    try:
        socket.inet_pton(socket.AF_INET6 if ":" in text else socket.AF_INET, text)
    except OSError:
        raise ValueError("an address is malformed") from None


def _check_incident(incident: Incident) -> None:
    addresses, ports = [incident.attacker, incident.target], [incident.attacker_port, incident.target_port]
    protocols = [incident.protocol]
    numbers = [incident.first_seen, incident.last_seen, incident.opened_at, incident.updated_at]
    numbers += [incident.connections, incident.packets, incident.attackers, incident.targets, incident.ports]
    for example in incident.examples:
        addresses += [example.src_ip, example.dest_ip]
        ports += [example.src_port, example.dest_port]
        protocols.append(example.protocol)
        numbers += [example.start, example.src_bytes, example.dst_bytes]
    ids = [incident.id, *((incident.link.story, *incident.link.pages) if incident.link else ())]
    for address in addresses:
        _check_address(address)
    if not (
        all(map(_ID.fullmatch, ids))
        and _KIND.fullmatch(incident.kind)
        and min(numbers) >= 0
        and max(numbers) <= FOREVER
        and all(port in _PORTS for port in ports)
        and all(protocol in _PROTOCOLS for protocol in protocols)
    ):
        raise ValueError("an incident's id, kind, port, time or count is out of range")
