"""Whether an incident is going on right now. An open one may only be waiting for its attacker to return."""

from cloudidsd.incidents.incident import Incident, Priority, State
from cloudidsd.incidents.kind import COMPROMISE, Kind
from cloudidsd.incidents.stories.signs import sign_of
from cloudidsd.units import HOUR, MINUTE

_LEAST_PAUSE = MINUTE
"""An incident's counts may be half as old."""
_GAPS_IN_A_PAUSE = 2
_PAUSE_OF_A_SIGN = HOUR + 5 * MINUTE
"""What goes on in one long connection may be noted only once an hour."""


def is_active(incident: Incident, kind: Kind, now: int) -> bool:
    usual_gap = (incident.last_seen - incident.first_seen) // max(incident.connections, 1)
    pause = _PAUSE_OF_A_SIGN if kind.category == COMPROMISE else _LEAST_PAUSE + _GAPS_IN_A_PAUSE * usual_gap
    return incident.state is not State.CLOSED and now - incident.last_seen <= pause


def is_intrusion(incident: Incident, kind: Kind) -> bool:
    """Somebody got in, or one of our hosts works for somebody. A pause does not make that harmless."""
    return incident.priority is not Priority.LOW and sign_of(incident, kind) is not None
