"""Who should be woken."""

from cloudidsd.incidents.incident import Direction, Priority
from cloudidsd.incidents.kind import COMPROMISE, Kind


def priority_of(kind: Kind, direction: Direction, *, via_proxy: bool, is_private: bool) -> Priority:
    if direction is Direction.OUTBOUND and kind.outbound_priority:
        return kind.outbound_priority
    if kind.priority is not Priority.LOW or via_proxy or kind.category == COMPROMISE:
        return kind.priority
    if direction.is_from_home:
        return Priority.HIGH
    return Priority.MEDIUM if is_private else Priority.LOW
