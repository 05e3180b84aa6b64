"""Which program an incident belongs to, given who was seen to open which connection.

Other programs work beside an attack, and its own sockets may all have been missed. So being seen at the
same time and place is not enough.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from cloudidsd.detect.registry import kind_of
from cloudidsd.host.programs.sockets import Flow
from cloudidsd.incidents.incident import ExampleConnection, Incident, Program
from cloudidsd.units import MINUTE, SECOND

NOBODY = Program()
SEVERAL = 3
_CLEAR_MAJORITY = 0.75
_SLACK, _LONG_BEFORE = 2 * SECOND, 2 * MINUTE
_COARSE_TO_FINE = ("container_ip", "container", "unit", "user", "process", "executable", "pid")


@dataclass(slots=True)
class Sighting:
    """An opening whose program was looked for."""

    time: int
    flow: Flow
    program: Program = NOBODY
    inner: Flow | None = None
    """A guest's, as it was before this machine translated its address."""
    is_handmade: bool = False
    stands_for_several: bool = False
    """Its program was found to try several ports of that host."""


def flow_of(example: ExampleConnection) -> Flow:
    return Flow(example.protocol, example.src_ip, example.src_port, example.dest_ip, example.dest_port)


class Case:
    def __init__(self, incident: Incident, sightings: Iterable[Sighting]) -> None:
        self._incident = incident
        self._examples = {flow_of(each): each.start for each in incident.examples}
        self._is_broad = max(incident.targets, incident.ports) > 1
        self._earlier: list[Sighting] = []
        self.sightings: list[Sighting] = []
        """Those that fit the incident's parties and time."""
        for seen in sightings:
            if self._fits(seen) and seen.time <= incident.last_seen + _SLACK:
                if seen.time >= incident.first_seen - _SLACK or self._is_example(seen):
                    self.sightings.append(seen)
                elif seen.time < incident.first_seen - _LONG_BEFORE:
                    self._earlier.append(seen)

    def program(self) -> Program:
        """As far as one candidate stands alone: two processes of a unit leave just the unit."""
        program, pool, earlier = NOBODY, self.sightings, self._earlier
        for field in _COARSE_TO_FINE:
            groups: dict[object, list[Sighting]] = defaultdict(list)
            for seen in pool:
                if value := getattr(seen.program, field):
                    groups[value].append(seen)
            if field == "container" and program.container_ip:  # looked up for a few, and true of all
                program = replace(program, container=next(iter(groups))) if len(groups) == 1 else program
                continue
            habitual = {getattr(seen.program, field) for seen in earlier}
            chosen = self._chosen(groups, len(pool), habitual)
            if len(chosen) == 1:
                program, pool = replace(program, **{field: chosen[0]}), groups[chosen[0]]
                earlier = [seen for seen in earlier if getattr(seen.program, field) == chosen[0]]
            elif chosen or field == "process":
                break
        return program

    def _chosen(
        self, groups: dict[object, list[Sighting]], total: int, habitual: set[object]
    ) -> list[object]:
        incident = self._incident
        if self._is_broad:
            groups = {value: seen for value, seen in groups.items() if _tried_several(seen)}
            if incident.targets == 1:  # it tried several closed ports of the target, which is the scan
                return list(groups)
        exact = [value for value, seen in groups.items() if any(map(self._is_example, seen))]
        # A flood's examples are only the latest connections to its target, whoever made them.
        if exact and not kind_of(incident.kind).is_forgeable:
            return exact
        least = max(SEVERAL, _CLEAR_MAJORITY * total)
        return [
            value
            for value, seen in groups.items()
            if len(seen) >= least and (value in exact or value not in habitual)
        ]

    def _fits(self, seen: Sighting) -> bool:
        incident, flow = self._incident, seen.flow
        if flow.protocol != incident.protocol or incident.attacker not in (
            flow.src,
            seen.program.container_ip,
        ):
            return False
        if incident.ports > 1:
            at_port = flow.dst_port not in incident.answered_ports
        else:
            at_port = flow.dst_port == incident.target_port
        at_host = incident.targets > 1 or flow.dst == incident.target
        return at_host and at_port

    def _is_example(self, seen: Sighting) -> bool:
        start = self._examples.get(seen.flow, self._examples.get(seen.inner or seen.flow))
        return start is not None and seen.time >= start - _SLACK


def _tried_several(sightings: Sequence[Sighting]) -> bool:
    services = {(seen.flow.dst, seen.flow.dst_port) for seen in sightings}
    return len(services) >= SEVERAL or any(seen.stands_for_several for seen in sightings)
