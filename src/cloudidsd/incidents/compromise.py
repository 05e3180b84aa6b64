"""What all detections of a compromised host share.

Their incidents have no witness, so none is ever proven: it cannot reach severity 1 or lead to a block.
"""

from collections.abc import Callable, Hashable

from cloudidsd.incidents import home
from cloudidsd.incidents.detector import Detector
from cloudidsd.incidents.observation import Observation
from cloudidsd.incidents.party import Party
from cloudidsd.jit import Array

_NOBODY = (0, 0)


class CompromiseDetector(Detector):
    """An observation's `src` is our host, and its `dst` the far end."""

    def from_us(self, rows: Array) -> Array:
        """A mask of the records or exchanges that one of our hosts began."""
        mask: Array = home.sides(rows, self.site) & home.FROM_US != 0
        return mask

    def to_us(self, rows: Array) -> Array:
        mask: Array = home.sides(rows, self.site) & home.TO_US != 0
        return mask

    def key_of(self, seen: Observation) -> Hashable:
        """What one incident's observations share."""
        return seen.src, seen.dst

    def party_of(self, seen: Observation, has_incident: Callable[[Party], bool]) -> Party:
        """Under no address, since the host's other traffic is no part of the incident."""
        return Party(_NOBODY, is_source=False, scope=(self.key_of(seen),))
