"""An incident as an `alert` record of Suricata's EVE JSON."""

import functools
import socket
from typing import Any

import msgspec

from cloudidsd.detect.registry import kind_of
from cloudidsd.incidents.incident import Direction, Incident, Priority
from cloudidsd.views.text import ICMP_PROTOCOLS, PORT_PROTOCOLS, clock_text, example_text, number_text

# Suricata's own names, which dashboards and parsers know.
_PROTOCOLS = {1: "ICMP", 2: "IGMP", 6: "TCP", 17: "UDP", 47: "GRE", 50: "ESP", 58: "IPv6-ICMP", 132: "SCTP"}
_FLOW_ID_MASK = (1 << 51) - 1  # JavaScript readers lose larger integers
_RECENT_INCIDENTS = 1024


def severity(incident: Incident) -> int:
    """1 makes CrowdSec ban `src_ip`, so it needs a single proven outsider that may be blocked."""
    bannable = (
        incident.proven
        and incident.direction is Direction.INBOUND
        and incident.attackers == 1
        and not (incident.via_proxy or incident.protected)
    )
    if incident.priority is Priority.HIGH and bannable:
        return 1
    return 3 if incident.priority is Priority.LOW else 2


def eve_record(incident: Incident, sensor: str | None = None) -> dict[str, Any]:
    kind = kind_of(incident.kind)
    record: dict[str, Any] = {
        "timestamp": _timestamp(incident.updated_at),
        "flow_id": int(incident.id, 16) & _FLOW_ID_MASK,
        "event_type": "alert",
        "host": sensor or socket.gethostname(),
        "src_ip": incident.attacker,
        "src_port": 0,
        "dest_ip": incident.target,
        "dest_port": 0,
        "proto": _PROTOCOLS.get(incident.protocol, str(incident.protocol)),
    }
    if incident.protocol in PORT_PROTOCOLS:
        record |= {"src_port": incident.attacker_port, "dest_port": incident.target_port}
    elif incident.protocol in ICMP_PROTOCOLS:
        record |= {"icmp_type": incident.attacker_port, "icmp_code": incident.target_port}
    if community_id := _community_id(incident):
        record["community_id"] = community_id
    record["alert"] = {
        "action": "allowed",
        "gid": 1,
        "signature_id": kind.signature_id,
        "rev": 1,
        "signature": f"CLOUDIDSD {kind.title}",
        "category": kind.classification,
        "severity": severity(incident),
        "metadata": _metadata(incident),
    }
    return record


def eve_line(incident: Incident, sensor: str | None = None) -> bytes:
    return msgspec.json.encode(eve_record(incident, sensor)) + b"\n"


def _metadata(incident: Incident) -> dict[str, list[str]]:
    kind = kind_of(incident.kind)
    single = {
        "incident_id": incident.id,
        "state": incident.state.value,
        "direction": incident.direction.value,
        "priority": incident.priority.value,
        "category": kind.category,
        "kind": incident.kind,
        "mitre_technique_id": kind.technique,
        "explanation": incident.explanation,
        "confidence": f"{incident.confidence:.3f}",
        "bundle": incident.bundle,
        "story_id": incident.link.story if incident.link else "",
    }
    for name in ("first_seen", "last_seen", "opened_at"):
        single[name] = _timestamp(getattr(incident, name))
    for name in ("connections", "packets", "attackers", "targets", "ports", "got_in", "proven", "via_proxy"):
        single[name] = str(getattr(incident, name)).lower()
    more = msgspec.to_builtins(incident.program or {}) | {
        k: v for k, v in incident.details.items() if v != ""
    }
    single = {name: str(value) for name, value in more.items()} | single
    metadata = {name: [value] for name, value in single.items() if value}
    if incident.answered_ports:
        metadata["answered_ports"] = list(map(str, incident.answered_ports))
    if incident.examples:
        metadata["examples"] = list(map(example_text, incident.examples))
    if incident.drivers:
        metadata["drivers"] = [f"{name}={number_text(value)}" for name, value in incident.drivers.items()]
    return metadata


def _timestamp(nanoseconds: int) -> str:
    return f"{clock_text(nanoseconds).replace(' ', 'T')}.{nanoseconds // 1000 % 1_000_000:06}+0000"


def _community_id(incident: Incident) -> str | None:
    ends = incident.attacker, incident.attacker_port, incident.target, incident.target_port, incident.protocol
    return _flow_digest(*(msgspec.structs.astuple(incident.examples[0])[1:6] if incident.examples else ends))


@functools.lru_cache(_RECENT_INCIDENTS)
def _flow_digest(src: str, src_port: int, dst: str, dst_port: int, protocol: int) -> str | None:
    import communityid  # a run without incidents need not load it

    ports = (src_port, dst_port) if protocol in PORT_PROTOCOLS | ICMP_PROTOCOLS else ()
    flow, maker = communityid.FlowTuple(protocol, src, dst, *ports), communityid.CommunityID()
    # Its `calc` does just this, after writing the flow out for a log that nobody reads.
    return maker.render(maker.hash(flow.in_nbo().in_order()))  # type: ignore[no-any-return]
