"""The thread that notes who opens connections, since an alert comes when most of their sockets are gone."""

import logging
import os
import select
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Sequence

from cloudidsd.capture.coverage import Coverage
from cloudidsd.capture.netlink import Topology
from cloudidsd.host.programs.budget import Budget
from cloudidsd.host.programs.chase import chase
from cloudidsd.host.programs.namer import Names
from cloudidsd.host.programs.openings import MOST_MUTED, Muted, Opening, Scope, Tap
from cloudidsd.host.programs.sightings import NOBODY, SEVERAL, Sighting
from cloudidsd.host.programs.sockets import (
    ICMP,
    ICMPV6,
    TCP,
    UDP,
    Diagnostics,
    Flow,
    raw_senders,
)
from cloudidsd.incidents.incident import Program
from cloudidsd.units import SECOND

log = logging.getLogger(__name__)

CPU_SHARE, CPU_RESERVE = 0.001, 0.3
MOST_SIGHTINGS = 4096
_ROUND_SECONDS = 60.0
"""So long is a host or a port muted."""
_ROUNDS_FOR_A_SERVICE = 10
_ENOUGH_OF_A_SERVICE, _ENOUGH_SERVICES = 8, 64
_BATCH = 32
_LEAST_TO_WAKE, _BOOST, _BOOST_EVERY = 0.01, 0.05, 10.0  # seconds
_GUEST_BURST, _GUEST_PAUSE = 5, 10 * SECOND


def name_guest(names: Names, sightings: Sequence[Sighting]) -> None:
    """Fills in those that are like the last, which must all be from one guest."""
    last = sightings[-1]
    alike = [
        each
        for each in sightings
        if (each.flow.protocol, each.is_handmade) == (last.flow.protocol, last.is_handmade)
    ]
    age = (time.time_ns() - alike[0].time) / SECOND
    programs = names.guests([each.inner or each.flow for each in alike], last.is_handmade, age)
    for seen, program in zip(alike, programs, strict=True):
        if not seen.program.process and (program.process or program.container):
            seen.program = program


class Watcher:
    def __init__(self) -> None:
        self.sightings: deque[Sighting] = deque(maxlen=MOST_SIGHTINGS)
        self.scope: Scope | None = None
        """None while it is switched off."""
        self._names, self._diagnostics = Names(), Diagnostics()
        self.budget = Budget(self._names, CPU_SHARE, CPU_RESERVE)
        self._aimed_at: tuple[object, ...] = ()
        self._tap: Tap | None = None
        self._bell = os.eventfd(0)
        self._closing = self._is_wanted = False
        self._listening = threading.Event()
        self._next_round = self._next_boost = 0.0
        self._raw_before: set[int] | None = None
        self._raw_residents: set[int] = set()
        self._latest: dict[tuple[str, int, bytes], Sighting] = {}
        self._rounds = 0
        self._forget([])
        self._thread = threading.Thread(target=self._run, name="programs", daemon=True)

    def aim(self, topology: Topology, coverage: Coverage, is_enabled: bool) -> None:
        """The first call returns once it listens."""
        if (topology, coverage, is_enabled) != self._aimed_at:
            self._aimed_at = topology, coverage, is_enabled
            self.scope = Scope.of(topology, coverage) if is_enabled else None
            os.eventfd_write(self._bell, 1)
        if not self._thread.ident:
            self._thread.start()
            self._listening.wait(1.0)

    def look_harder(self) -> None:
        """An incident is going on whose program is unknown."""
        if time.monotonic() >= self._next_boost:
            self._next_boost, self._is_wanted = time.monotonic() + _BOOST_EVERY, True
            os.eventfd_write(self._bell, 1)

    def close(self) -> None:
        self._closing = True
        os.eventfd_write(self._bell, 1)
        if self._thread.ident:
            self._thread.join()
        self._retap(None)
        self._names.close()
        os.close(self._bell)

    def _run(self) -> None:
        try:
            while not self._closing:
                with self.budget.charged():
                    self._turn()
        except Exception:  # detection is worth more than names
            log.exception("from now on, only programs that still run at an alert are named")

    def _turn(self) -> None:
        if time.monotonic() >= self._next_round:
            self._next_round = time.monotonic() + _ROUND_SECONDS
            self._note_raw_residents()
            self._rounds += 1
            steady = [each for each in self._muted if each.is_service]
            self._forget(steady if self._rounds % _ROUNDS_FOR_A_SERVICE else [])
        is_resting = self.budget.left <= 0
        pause = (
            (_LEAST_TO_WAKE - self.budget.left) / CPU_SHARE
            if is_resting
            else self._next_round - time.monotonic()
        )
        poll = select.poll()
        poll.register(self._bell, select.POLLIN)
        if self._tap and not is_resting:
            poll.register(self._tap, select.POLLIN)
        if self._bell in dict(poll.poll(max(pause, 0) * 1000)):
            os.eventfd_read(self._bell)
            self._retap(self.scope)
            self._listening.set()
            if self._is_wanted:
                self._is_wanted = False
                self.budget.grant(_BOOST)
                self._forget([])
        if self._tap and is_resting:
            self._tap.discard()
        elif self._tap:
            self._hear(self._tap, list(self._tap.read(_BATCH)))

    def _retap(self, scope: Scope | None) -> None:
        if scope:
            self._tap = self._tap or Tap(scope)
            self._tap.aim(scope, self._muted)
        elif self._tap:
            self._tap.close()
            self._tap = None

    def _forget(self, still_muted: list[Muted]) -> None:
        self._heard = Counter[Muted]()
        self._missed: dict[str, set[int]] = defaultdict(set)
        self._guests: dict[str, deque[Sighting]] = defaultdict(lambda: deque(maxlen=_BATCH))
        self._guests_named_at: dict[str, int] = {}
        self._muted = still_muted
        if self._tap:
            self._tap.mute(still_muted)

    def _hear(self, tap: Tap, openings: list[Opening]) -> None:
        now, own, guests = time.time_ns(), list[Sighting](), list[Sighting]()
        heard = []
        for flow, is_forwarded, is_handmade, mark in openings:
            key = flow.dst, flow.dst_port, mark
            twin = self._latest.get(key)
            if twin and now - twin.time > SECOND:
                twin = None
            if twin and twin.inner and not is_forwarded:
                twin.flow = flow  # the same packet, on its way out
                continue
            heard.append(flow)
            if twin and twin.flow == flow:  # on another link, such as a bond's member
                continue
            seen = Sighting(now, flow, inner=flow if is_forwarded else None, is_handmade=is_handmade)
            if not is_forwarded:
                own.append(seen)
            elif tap.scope.is_guest(flow.src):
                seen.program = Program(container_ip=flow.src)
                self._guests[flow.src].append(seen)
                guests.append(seen)
            self._latest[key] = seen
            if len(self._latest) > _BATCH:
                del self._latest[next(iter(self._latest))]
        self.sightings.extend(own + guests)
        self._name_own(own)
        for address in {seen.program.container_ip for seen in guests}:
            self._name_restless_guest(address, now)
        for seen in own:
            if seen.program == NOBODY and seen.flow.protocol == TCP and not seen.is_handmade:
                self._note_miss(tap, seen.flow)
        self._mute(tap, heard)

    def _note_miss(self, tap: Tap, flow: Flow) -> None:
        if len(missed := self._missed[flow.dst]) < SEVERAL:
            missed.add(flow.dst_port)
            if len(missed) == SEVERAL:
                scanner = chase(tap.scope, self._names, flow.dst)
                self.sightings.append(Sighting(time.time_ns(), flow, scanner, stands_for_several=True))
                tap.discard()

    def _name_own(self, sightings: list[Sighting]) -> None:
        flows = {seen.flow for seen in sightings if seen.flow.protocol in (TCP, UDP)}
        sockets = {flow: found for flow in flows if (found := self._diagnostics.find(flow))}
        programs = dict(
            zip(sockets, self._names.programs(list(sockets.values()), is_quick=True), strict=True)
        )
        handmade = {seen.flow.protocol for seen in sightings if seen.is_handmade and seen.flow not in sockets}
        senders = {protocol: self._raw_sender(protocol) for protocol in handmade}
        for seen in sightings:
            seen.program = programs.get(
                seen.flow, senders.get(seen.flow.protocol, NOBODY) if seen.is_handmade else NOBODY
            )

    def _raw_sender(self, protocol: int) -> Program:
        """Nothing ties a packet to a raw socket. Its sender is named only if no other program has one."""
        sockets = raw_senders(protocol)
        if len(sockets) > _BATCH or any(each.inode in self._raw_residents for each in sockets):
            return NOBODY
        programs = set(self._names.programs(sockets, is_quick=True))
        return programs.pop() if len(programs) == 1 else NOBODY

    def _note_raw_residents(self) -> None:
        """A daemon that always holds one would be blamed for each sender that we miss."""
        present = {each.inode for protocol in (TCP, UDP, ICMP, ICMPV6) for each in raw_senders(protocol)}
        self._raw_residents = present if self._raw_before is None else present & self._raw_before
        self._raw_before = present

    def _name_restless_guest(self, address: str, now: int) -> None:
        """Looking into a container is dear, so it waits for the alert unless this may be a scan."""
        latest = [seen for seen in self._guests[address] if now - seen.time < SECOND]
        is_restless = len({seen.flow[3:] for seen in latest}) >= _GUEST_BURST
        is_forging = latest[-1].is_handmade and latest[-1].flow.protocol == TCP and len(latest) >= SEVERAL
        if (is_restless or is_forging) and now - self._guests_named_at.get(address, 0) > _GUEST_PAUSE:
            self._guests_named_at[address] = now
            name_guest(self._names, latest)

    def _mute(self, tap: Tap, flows: list[Flow]) -> None:
        # Where ordinary traffic eats into the reserve, one look at each service has to do.
        enough = _ENOUGH_OF_A_SERVICE if self.budget.left > CPU_RESERVE / 2 else 1
        muted = dict.fromkeys(self._muted)
        for flow in flows:
            service = Muted(flow.dst, flow.dst_port)
            wider = () if self._heard[service] else (Muted(host=flow.dst), Muted(port=flow.dst_port))
            self._heard.update((service, *wider))
            muted |= dict.fromkeys([service] * (self._heard[service] >= enough))
            muted |= dict.fromkeys(each for each in wider if self._heard[each] >= _ENOUGH_SERVICES)
        if (widest := sorted(muted, key=lambda each: each.is_service)[:MOST_MUTED]) != self._muted:
            self._muted = widest
            tap.mute(widest)
