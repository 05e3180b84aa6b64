"""The least evidence that a detection takes, which the operator may raise."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

Raised = Mapping[str, int]
"""The site's own minimums, by key."""
NONE_RAISED: Raised = MappingProxyType({})


@dataclass(frozen=True, slots=True)
class Minimum:
    key: str
    """In the configuration's `[detection]`."""
    default: int
    """It cannot be lowered, because no bundle has learned to judge less."""

    def of(self, raised: Raised) -> int:
        return raised.get(self.key, self.default)
