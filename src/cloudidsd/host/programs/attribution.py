"""Adds the program to the incidents that are about this machine, on their way to storage and the sinks."""

import logging
import time
from collections import OrderedDict

from msgspec import to_builtins
from msgspec.structs import replace

from cloudidsd.detect.registry import kind_of
from cloudidsd.host.programs.budget import Budget
from cloudidsd.host.programs.listeners import listening_sockets
from cloudidsd.host.programs.namer import Names
from cloudidsd.host.programs.openings import Scope
from cloudidsd.host.programs.sightings import NOBODY, Case, Sighting, flow_of
from cloudidsd.host.programs.sockets import SYN_SENT, TCP, UDP, Diagnostics
from cloudidsd.host.programs.watcher import Watcher, name_guest
from cloudidsd.incidents.incident import Change, Incident, Program, State, Update
from cloudidsd.units import MINUTE, SECOND

log = logging.getLogger(__name__)

CPU_SHARE, CPU_RESERVE = 0.005, 1.0
_MOST_REMEMBERED = 4096
_MOST_ASKED = 64
_DNS_PORT = 53
_EVERY_ADDRESS = ("0.0.0.0", "::")
_PORT_IS_REUSED_AFTER, _LISTENER_IS_REPLACED_AFTER = 10 * SECOND, MINUTE


class Attribution:
    def __init__(self) -> None:
        self.watcher = Watcher()
        self.outcomes = {"known": 0, "unknown": 0}
        self._names, self._diagnostics = Names(), Diagnostics()
        self._budget = Budget(self._names, CPU_SHARE, CPU_RESERVE)
        self._programs: OrderedDict[str, Program] = OrderedDict()

    @property
    def seconds(self) -> float:
        return self._budget.spent + self.watcher.budget.spent

    def annotate(self, update: Update) -> Update:
        incident, scope = update.incident, self.watcher.scope
        if scope and _is_ours(incident, scope):
            known = self._programs.pop(incident.id, incident.program or NOBODY)
            if not known.process and self._budget.left > 0:
                try:
                    with self._budget.charged():
                        known = _better(known, self._find(incident, scope))
                except Exception:  # the alert is worth more than its name
                    log.exception("cannot look for the program of incident %s", incident.id)
            if known == NOBODY and incident.state is not State.CLOSED:
                self.watcher.look_harder()
            if update.change is Change.OPENED and (known != NOBODY or incident.attacker in scope.own):
                self.outcomes["unknown" if known == NOBODY else "known"] += 1
            if known != NOBODY:
                self._programs[incident.id] = known
            if len(self._programs) > _MOST_REMEMBERED:
                self._programs.popitem(last=False)
        if not self._programs:
            return update
        return replace(
            update, incident=self._named(incident), also_ended=tuple(map(self._named, update.also_ended))
        )

    def close(self) -> None:
        self.watcher.close()
        self._names.close()

    def _named(self, incident: Incident) -> Incident:
        return replace(incident, program=self._programs.get(incident.id, incident.program))

    def _find(self, incident: Incident, scope: Scope) -> Program:
        kind = kind_of(incident.kind)
        if kind.host_is_target:
            is_fresh = time.time_ns() - incident.last_seen < _LISTENER_IS_REPLACED_AFTER
            found = (
                self._listening(incident.protocol, incident.target_port, incident.target) if is_fresh else []
            )
            return found[0] if len({replace(each, pid=0) for each in found}) == 1 else NOBODY
        case = Case(incident, [*self.watcher.sightings.copy(), *self._still_open(incident)])
        program = case.program()
        if program.container_ip and not program.process:
            of_guest = [seen for seen in case.sightings if seen.program.container_ip == program.container_ip]
            name_guest(self._names, of_guest[-_MOST_ASKED:])
            program = case.program()
        elif not case.sightings and incident.examples and incident.attacker not in scope.own:
            program = self._guest_nearby(incident)
        if kind.is_relayed and not program.container_ip:  # a resolver asks for all the machine's programs
            resolvers = self._listening(UDP, _DNS_PORT)
            if any(_owner(each) == _owner(program) for each in resolvers):
                return NOBODY
        return program

    def _guest_nearby(self, incident: Incident) -> Program:
        """Its packets to this machine or to another guest are not forwarded, so only the address is known."""
        flows = [flow_of(each) for each in incident.examples if each.src_ip == incident.attacker]
        age = (time.time_ns() - incident.first_seen) / SECOND
        found = set(self._names.guests(flows, False, age) if flows else ())
        # Anybody can forge the address, unless a socket or a handshake vouches for it.
        sure = {each for each in found if each.process} or {
            each for each in found if each.container and incident.proven
        }
        return sure.pop() if len(sure) == 1 else NOBODY

    def _still_open(self, incident: Incident) -> list[Sighting]:
        now, sockets = time.time_ns(), {}
        for example in incident.examples:
            found = self._diagnostics.find(flow_of(example)) if example.protocol in (TCP, UDP) else None
            if found and (found.flow.dst_port or now - example.start < _PORT_IS_REUSED_AFTER):
                sockets[example] = found
        programs = self._names.programs(list(sockets.values()))
        seen = [
            Sighting(each.start, flow_of(each), program)
            for each, program in zip(sockets, programs, strict=True)
        ]
        if incident.protocol == TCP and max(incident.targets, incident.ports) > 1:
            waiting = [
                each
                for each in self._diagnostics.in_state(TCP, SYN_SENT)
                if each.flow.dst == incident.target or each.flow.dst_port == incident.target_port
            ][:_MOST_ASKED]
            programs = self._names.programs(waiting)
            seen += [
                Sighting(now, each.flow, program) for each, program in zip(waiting, programs, strict=True)
            ]
        return seen

    def _listening(self, protocol: int, port: int, address: str = "") -> list[Program]:
        sockets = [
            each
            for each in (listening_sockets(protocol) if protocol in (TCP, UDP) else ())
            if each.flow.src_port == port and (not address or each.flow.src in (address, *_EVERY_ADDRESS))
        ]
        return self._names.programs(sockets)


def _is_ours(incident: Incident, scope: Scope) -> bool:
    if kind_of(incident.kind).host_is_target:
        return incident.target in scope.own
    return incident.attacker in scope.own or scope.is_guest(incident.attacker)


def _owner(program: Program) -> str:
    return program.container_ip or program.container or program.unit or program.process or program.user


def _better(known: Program, found: Program) -> Program:
    """A name that has gone out is only ever added to."""
    said, new = to_builtins(known), to_builtins(found)
    return found if said.items() <= new.items() else known
