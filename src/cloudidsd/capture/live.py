"""Live traffic as one stream of frames, from links that may come and go."""

import logging
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Self

from cloudidsd.capture import netlink
from cloudidsd.capture.coverage import ANY, Coverage, cover, require_links
from cloudidsd.capture.filters import KEEP, Program
from cloudidsd.capture.frames import NO_TIME, Frames
from cloudidsd.capture.ring import BLOCK_TIMEOUT_MS, Ring, compile_kernels

log = logging.getLogger(__name__)

DEFAULT_RING_SIZE = 16 << 20
IDLE_TICK = 0.1
SETTLING_TIME_NS = 2 * BLOCK_TIMEOUT_MS * 1_000_000
"""After this long a frame has left the kernel's hands, even if its timer is late."""
SURVEY_SHARE = 0.02
"""The most of our time that a machine with restless links or routes may take."""


@dataclass(frozen=True, slots=True)
class Watch:
    interfaces: tuple[str, ...] = ()
    """Names, or `any`. Without one, capture follows the default route."""
    program: Program = KEEP
    promiscuous: bool = False


class LiveCapture:
    """One thread iterates, and may `change` between batches. Any thread may `stop` and read attributes."""

    def __init__(self, watch: Watch, ring_size: int = DEFAULT_RING_SIZE) -> None:
        """Checks names and rights. Nothing is received before `start`."""
        self.dropped = 0
        self._stopping = False
        self._next_survey = 0.0
        self._watch = watch
        self._known_names = set(watch.interfaces)  # if one is missing later, that is no slip of the pen
        self.coverage = present_coverage(watch.interfaces)
        self._ring = Ring(ring_size)
        self._changes = netlink.Changes()

    def __enter__(self) -> Self:
        return self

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
        while not self._stopping:
            drained = yield from self._batch()
            self._follow_links()
            if drained:
                self._ring.wait(IDLE_TICK)
        self._ring.shut()
        time.sleep(SETTLING_TIME_NS / 1e9)
        while not (yield from self._batch()):
            pass

    def _batch(self) -> Generator[Frames, None, bool]:
        now = time.time_ns()
        index, drained = self._ring.take()
        self.dropped += self._ring.new_drops()
        yield Frames(self._ring.data, index, now - SETTLING_TIME_NS if drained else NO_TIME)
        self._ring.release()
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
        self._ring.aim(coverage, watch.program, watch.promiscuous)
        self._watch, self.coverage = watch, coverage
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
