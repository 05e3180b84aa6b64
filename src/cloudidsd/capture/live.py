"""Live traffic as one stream of frames, from links that may come and go."""

import logging
import time
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass

from cloudidsd.capture import netlink
from cloudidsd.capture.coverage import ANY, Coverage, cover, require_links
from cloudidsd.capture.filters import KEEP, Program
from cloudidsd.capture.frames import NO_TIME, Frames
from cloudidsd.capture.ring import BATCH_SHARE, BLOCK_TIMEOUT_MS, Ring, compile_kernels
from cloudidsd.units import MILLISECOND, SECOND

log = logging.getLogger(__name__)

DEFAULT_RING_SIZE = 16 << 20
IDLE_TICK = 0.1
SETTLING_TIME_NS = 2 * BLOCK_TIMEOUT_MS * MILLISECOND
"""After this long a frame has left the kernel's hands, even if its timer is late."""
SURVEY_SHARE = 0.02
"""The most of our time that a machine with restless links or routes may take."""
_FASTEST_FILLING, _LONGEST_GATHERING = 2e9, 0.04  # bytes a second, and seconds


@dataclass(frozen=True, slots=True)
class Watch:
    interfaces: tuple[str, ...] = ()
    """Names, or `any`. Without one, capture follows the default route."""
    program: Program = KEEP
    promiscuous: bool = False


class LiveCapture(AbstractContextManager["LiveCapture"]):
    """One thread iterates, and may `change` between batches. Any thread may `stop` and read attributes."""

    def __init__(self, watch: Watch, ring_size: int = DEFAULT_RING_SIZE) -> None:
        """Checks names and rights. Nothing is received before `start`."""
        self.dropped = 0
        self._stopping = False
        self._next_survey = 0.0
        self._watch = watch
        self._known_names = set(watch.interfaces)  # if one is missing later, that is no slip of the pen
        self.topology, self.coverage = netlink.survey(), present_coverage(watch.interfaces)
        self._ring, self._ring_size = Ring(ring_size), ring_size
        self._replaced: list[tuple[Ring, int]] = []
        self._overlap_ends: int | None = None
        self._changes = netlink.Changes()

    def __exit__(self, *_: object) -> None:
        self._changes.close()
        self._ring.close()

    @property
    def ring_use(self) -> float:
        return self._ring.use()

    def start(self) -> None:
        compile_kernels()
        self._aim(self._watch, netlink.survey())

    def change(self, watch: Watch) -> None:
        """Raises InputError, and changes nothing, if a new name is missing or the filter is refused."""
        topology = netlink.survey()
        require_links(topology, [name for name in watch.interfaces if name not in self._known_names])
        self._aim(watch, topology)
        self._known_names.update(watch.interfaces)

    def stop(self) -> None:
        """The iteration ends once it has yielded all that was received."""
        self._stopping = True

    def __iter__(self) -> Iterator[Frames]:
        while True:
            while self._replaced:
                old, until = self._replaced.pop(0)
                yield from self._rest(old, until)
                old.close()
                self._overlap_ends = until
            if self._stopping:
                break
            drained = yield from self._batch(self._ring)
            self._follow_links()
            if drained:
                self._gather()
        yield from self._rest(self._ring)

    def _gather(self) -> None:
        """A batch of one block costs several times as much for each packet as a full one."""
        until, room = time.monotonic() + _LONGEST_GATHERING, self._ring_size * (1 - 1 / BATCH_SHARE)
        while (left := until - time.monotonic()) > 0 and not self._ring.has_full_batch():
            time.sleep(min(room / _FASTEST_FILLING, left))
            self._ring.wait(IDLE_TICK)

    def _rest(self, ring: Ring, until: int | None = None) -> Iterator[Frames]:
        ring.shut()
        time.sleep(SETTLING_TIME_NS / SECOND)
        while not (yield from self._batch(ring, until)):
            pass

    def _batch(self, ring: Ring, until: int | None = None) -> Generator[Frames, None, bool]:
        clock = time.time_ns() - SETTLING_TIME_NS
        index, drained = ring.take()
        self.dropped += ring.new_drops()
        if self._overlap_ends is not None and len(index):
            index, self._overlap_ends = index[index["time"] >= self._overlap_ends], None
        if until is not None:
            index, clock = index[index["time"] < until], NO_TIME
        yield Frames(ring.data, index, clock if drained else NO_TIME)
        ring.release()
        return drained

    def _follow_links(self) -> None:
        if time.monotonic() >= self._next_survey and self._changes.happened():
            began = time.thread_time()
            self._aim(self._watch, netlink.survey())
            self._next_survey = time.monotonic() + (time.thread_time() - began) / SURVEY_SHARE

    def _aim(self, watch: Watch, topology: netlink.Topology) -> None:
        before = self.coverage.up
        coverage = cover(
            topology, _names(watch.interfaces, topology, () if self._watch.interfaces else tuple(before))
        )
        ring = self._ring if self._ring.can_follow(coverage) else Ring(self._ring_size)
        ring.aim(coverage, watch.program, watch.promiscuous)
        if ring is not self._ring:
            # Both receive for a moment. What came before now is the old one's, and the rest the new one's.
            self._replaced.append((self._ring, time.time_ns()))
            self._ring = ring
        self._watch, self.topology, self.coverage = watch, topology, coverage
        if coverage.up.keys() != before.keys():
            log.info("now watching %s", describe(coverage))
        for name, up in coverage.up.items():
            if up and not before.get(name, True):
                log.info("interface %r is up again", name)
            elif not up and before.get(name, True):
                log.warning("interface %r is down or gone; capture resumes when it is back", name)


def present_coverage(interfaces: tuple[str, ...]) -> Coverage:
    """What a capture that began now would watch. Raises InputError for a name that no link has."""
    topology = netlink.survey()
    require_links(topology, interfaces)
    return cover(topology, _names(interfaces, topology, ()))


def describe(coverage: Coverage) -> str:
    return ", ".join(repr(name) + ("" if up else " (down)") for name, up in coverage.up.items())


def _names(given: tuple[str, ...], topology: netlink.Topology, so_far: tuple[str, ...]) -> tuple[str, ...]:
    # A default route goes when its link does, and that is no reason to look elsewhere.
    return given or tuple(link.name for link in topology.default_links()) or so_far or (ANY,)
