"""Simulated captures with their labels. A name and a seed fix every packet."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property

import numpy as np

from cloudidsd.capture.frames import Frames
from cloudidsd.decode.addresses import Network
from cloudidsd.incidents.site import Site
from cloudidsd.training.manifest import LabelledCapture
from lab.busy import noise, surges  # noqa: F401  (surges register themselves as failures)
from lab.busy.addresses import GUESSERS
from lab.busy.attacks import ATTACKS
from lab.busy.attacks.guessing import get_in
from lab.busy.attacks.raid import Attacked, Raid
from lab.busy.backgrounds import BACKGROUNDS, Scene
from lab.busy.failures import FAILURES
from lab.busy.labels import Label, labelled
from lab.busy.load import Span
from lab.busy.packets import Activity, Packets, merge

CLIP_PACKETS = 150_000
_FIRST_SHIFT = 100  # a seed of its own, still below those for measuring
QUIET = "quiet"
"""In place of a background: none."""


@dataclass(frozen=True)
class Clip:
    """Nothing is simulated until it is asked for."""

    group: str
    """The attack, failure or background that it is an example of."""
    background: str
    seed: int
    stage: Callable[[Scene], None]

    @property
    def name(self) -> str:
        return f"{self.group}@{self.background}#{self.seed}"

    def _scene(self) -> Scene:
        scene = Scene(np.random.default_rng([self.seed, zlib.crc32(self.name.encode())]), Span(0, 0))
        self.stage(scene)
        return scene

    @cached_property
    def _facts(self) -> tuple[tuple[Network, ...], list[Label], float]:
        scene = self._scene()
        return (*scene.hosts[0].home, *scene.hosts[1].home), scene.labels, scene.span.seconds

    @property
    def home(self) -> tuple[Network, ...]:
        return self._facts[0]

    @property
    def labels(self) -> list[Label]:
        return self._facts[1]

    @property
    def seconds(self) -> float:
        return self._facts[2]

    @property
    def site(self) -> Site:
        return Site(home_networks=self.home)

    @property
    def capture(self) -> LabelledCapture:
        """Its labels as training and scoring take them. The path is only its name."""
        return labelled(self.name, self.group, self.seed, self.home, self.labels)

    def frames(self, watch: Callable[[str, Packets], None] | None = None) -> Iterator[Frames]:
        scene = self._scene()
        return merge(scene.activities, scene.span.seconds, watch)


def harmless(background: str, seed: int, seconds: float | None = None, packets: float = CLIP_PACKETS) -> Clip:
    """A background alone. Mostly the sensor starts at its peak; otherwise the peak comes later."""

    def stage(scene: Scene) -> None:
        length = seconds or scene.host.pick([scene.host.between(20, 90), scene.host.between(600, 7200)])
        scene.span = Span(length, packets, scene.host.pick([0, 0, length * scene.rng.random()]))
        BACKGROUNDS[background](scene)

    return Clip(background, background, seed, stage)


def shift(background: str, seed: int) -> Clip:
    """Hours of a background, in which rare coincidences have time to happen."""
    hours = 1 if background == "internet_host" else 8
    return harmless(background, _FIRST_SHIFT + seed, 3600 * hours, 4 * CLIP_PACKETS)


def failing(failure: str, seed: int) -> Clip:
    """One ordinary failure alone. The sensor starts before it, or in the middle of it."""

    def stage(scene: Scene) -> None:
        host = scene.hosts[scene.host.chance(0.25)]
        start, seconds = host.pick([0.5, 0.5, -host.between(0.1, 1.5)]), host.between(20, 900)
        if failure.endswith("_clients"):  # the sensor may have seen the connections open
            start = host.pick([0.5, 7300])
        scene.span = Span(start + seconds + 700, CLIP_PACKETS)
        scene.activities.append(Activity(failure, FAILURES[failure](host, start, seconds)))

    return Clip(failure, QUIET, seed, stage)


def mixed(
    attack: str,
    background: str,
    seed: int,
    packets: float = CLIP_PACKETS,
    make: Callable[[Scene, float], list[Attacked]] | None = None,
) -> Clip:
    """An attack that begins at the background's peak: just after a cold start, or up to ten minutes later."""

    def stage(scene: Scene) -> None:
        start = scene.host.pick([scene.host.between(0.2, 5), scene.host.between(5, 600)])
        host = scene.hosts[scene.host.chance(0.25)]
        parts = make(scene, start) if make else [ATTACKS[attack](host, start)]
        end = max(part.packets.time[-1] for part in parts if len(part.packets))
        scene.span = Span(end + 5, packets, start)
        scene.labels += [part.label for part in parts]
        scene.activities += [Activity(attack, iter([part.packets])) for part in parts]
        if background != QUIET:
            BACKGROUNDS[background](scene)

    return Clip(attack, background, seed, stage)


def crowded(seed: int, guessers: int = 5000, break_ins: int = 20) -> Clip:
    """Guessers at one SSH server within a few hours. Some get in, at once or after many others have come."""

    def stage(scene: Scene) -> None:
        host = scene.hosts[scene.host.chance(0.25)]
        seconds = host.between(600, 4 * 3600)
        starts = noise.visits(host, guessers, seconds)
        is_lucky = scene.rng.permutation(guessers) < break_ins
        scene.activities.append(Activity("guessers", noise.guessers(host, starts[~is_lucky], least=6)))
        scene.labels.append(noise.noise_label(host, "brute_force", seconds))
        for start in starts[is_lucky]:
            raid = Raid(host, start, False)
            raid.foe = host.strangers(GUESSERS)
            packets, label = get_in(raid, host.number(12, 40))
            scene.activities.append(Activity("break_in", iter([packets])))
            scene.labels.append(label)
        scene.span = Span(max(label.end for label in scene.labels) + 600, 0)

    return Clip("crowd", QUIET, seed, stage)


def clips(seeds: Iterable[int], only: str = "*") -> Iterator[Clip]:
    """For each seed: every failure and background, every attack in one background or none, and a crowd.

    The backgrounds take turns, so eight seeds in a row put every attack into each. `only` matches the group.
    """
    settings = [*BACKGROUNDS, QUIET]
    for seed in seeds:
        every = [
            *(failing(name, seed) for name in FAILURES),
            *(harmless(name, seed) for name in BACKGROUNDS),
            *(mixed(name, settings[(seed + n) % len(settings)], seed) for n, name in enumerate(ATTACKS)),
            crowded(seed, guessers=300, break_ins=5),
        ]
        yield from (clip for clip in every if fnmatch(clip.group, only))
