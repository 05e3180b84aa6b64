"""One source's sightings at several sensors, as one incident."""

import hashlib
from collections import Counter
from collections.abc import Sequence

from cloudidsd.decode.packets import TCP, UDP
from cloudidsd.detect.scan import KINDS, kind_of_scan
from cloudidsd.incidents import wording
from cloudidsd.incidents.incident import Direction, Incident, State
from cloudidsd.incidents.priority import priority_of
from cloudidsd.incidents.site import PRIVATE, within
from cloudidsd.incidents.wording import protocol_name
from cloudidsd.sinks.nats.messages import Sighting

FLEET = "fleet"
"""The sensor's name under which the log keeps fleet incidents."""
SCAN_KINDS = tuple(KINDS)
_SENSORS_NAMED = 3

Seen = Sequence[tuple[str, Sighting]]
"""Each sighting with its sensor."""


def distinct(seen: Seen) -> list[Sighting]:
    """A host and the mirror that watches it see the same tries."""
    by_size = sorted((sighting for _, sighting in seen), key=lambda sighting: sighting.misses)
    return list({(sighting.target, sighting.protocol): sighting for sighting in by_size}.values())


def incident_of(seen: Seen, now: int) -> Incident:
    sightings, sensors = distinct(seen), sorted({sensor for sensor, _ in seen})
    main = max(sightings, key=lambda each: (each.misses, each.target))
    misses = sum(each.misses for each in sightings)
    hosts = sum({each.target: max(each.hosts, 1) for each in sightings}.values())
    first_seen, last_seen = min(e.first_seen for e in sightings), max(e.last_seen for e in sightings)
    ported = [each for each in sightings if each.protocol in (TCP, UDP)]
    ports = Counter(port for each in ported for port in each.ports)
    port_count = max([len(ports), *(each.misses // max(each.hosts, 1) for each in ported)])
    kind = kind_of_scan(misses, hosts, port_count)
    is_ours = any(each.direction is Direction.INTERNAL for each in sightings)
    direction = Direction.INTERNAL if is_ours else main.direction
    via_proxy = any(each.via_proxy for each in sightings)

    protocols = " and ".join(sorted({protocol_name(each.protocol) for each in sightings}))
    among = f"; ports tried include {wording.listed(sorted(ports))}" if ports else ""
    more = len(sensors) - _SENSORS_NAMED
    names = ", ".join(sensors[:_SENSORS_NAMED]) + (f" and {more:,} more" if more > 0 else "")
    explanation = (
        f"{main.source} made {wording.counted(misses, f'failed {protocols} probe')} on "
        f"{wording.counted(hosts, 'host')} in {wording.span(last_seen - first_seen)}{among}. "
        f"{wording.counted(len(sensors), 'sensor')} ({names}) saw at most {main.misses:,} each."
    )
    return Incident(
        id=hashlib.blake2b(f"{FLEET} {main.source} {first_seen}".encode(), digest_size=8).hexdigest(),
        state=State.OPEN,
        kind=kind,
        priority=priority_of(
            KINDS[kind], direction, via_proxy=via_proxy, is_private=within(main.source, PRIVATE)
        ),
        direction=direction,
        attacker=main.source,
        target=main.target,
        attacker_port=main.source_port,
        target_port=max(main.ports, key=ports.__getitem__),
        protocol=main.protocol,
        first_seen=first_seen,
        last_seen=max(last_seen, first_seen),
        opened_at=now,
        updated_at=now,
        connections=sum(each.connections for each in sightings),
        packets=sum(each.packets for each in sightings),
        attackers=1,
        targets=hosts,
        ports=max(port_count, 1),
        confidence=1.0,  # a count has reached a threshold; no model has a say
        explanation=explanation,
        via_proxy=via_proxy,
    )
