"""Who should be woken."""

from cloudidsd.detect.incident import Direction, Priority
from cloudidsd.detect.kinds import KINDS
from cloudidsd.detect.site import PRIVATE, within


def priority_of(
    kind: str, attacker: str, direction: Direction, *, got_in: bool, via_proxy: bool, is_slight: bool = False
) -> Priority:
    category = KINDS[kind].category
    if got_in or category == "u2r":
        return Priority.HIGH
    if category == "anomaly" or is_slight:
        return Priority.MEDIUM
    if kind == "malformed":
        # A land packet only claims to be ours, and today's systems drop all of these unharmed.
        return Priority.HIGH if direction == Direction.OUTBOUND else Priority.MEDIUM
    if category == "dos" or (direction.is_from_home and not via_proxy):
        return Priority.HIGH
    return Priority.MEDIUM if within(attacker, PRIVATE) and not via_proxy else Priority.LOW
