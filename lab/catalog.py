"""The list of scenarios, and the takes that each set makes of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from lab.stage import Stage, Take

TAKES = {"train": 4, "test": 4, "sample": 1}
Play = Callable[..., None]


@dataclass(frozen=True)
class Scenario:
    name: str
    play: Callable[[Stage], None]
    hostile: bool
    outbound: bool = True
    """Whether some takes watch the caller instead of the called."""
    mirrored: bool = False
    """Whether to derive one-sided files too, and from harmless takes a file that starts mid-stream."""
    mixable: bool = True
    sets: tuple[str, ...] = ("train", "test")
    most_takes: int = max(TAKES.values())

    def takes(self, set_name: str, first: int = 0) -> Iterator[Take]:
        """An attack comes alone, mixed, outbound, and outbound and mixed. Harmless work changes sides."""
        count = min(TAKES[set_name], self.most_takes) if set_name in self.sets else 0
        for number in range(first, first + count):
            second_half, odd = map(bool, divmod(number % 4, 2))
            outbound = self.outbound and (second_half if self.hostile else odd)
            yield Take(self.name, set_name, number, outbound, mixed=self.hostile and self.mixable and odd)


SCENARIOS: dict[str, Scenario] = {}


def _register(hostile: bool, *variants: str, **options: Any) -> Callable[[Play], Play]:
    """A function with variants becomes one scenario for each, and gets the variant after the stage."""

    def register(play: Play) -> Play:
        plays: dict[str, Play] = {f"{play.__name__}_{name}": partial(play, variant=name) for name in variants}
        for name, bound in (plays or {play.__name__: play}).items():
            SCENARIOS[name] = Scenario(name, bound, hostile, **options)
        return play

    return register


harmless = partial(_register, False)
attack = partial(_register, True)
