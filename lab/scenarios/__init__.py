"""What happens in the recordings. Importing a module registers its scenarios."""

from lab.catalog import SCENARIOS
from lab.scenarios import (  # noqa: F401
    combined,
    databases,
    datagrams,
    exhaustion,
    floods,
    guessing,
    internet,
    logins,
    mail,
    malformed,
    monitoring,
    outages,
    reflection,
    samples,
    scans,
    sweeps,
    waste,
    web,
)

__all__ = ["SCENARIOS"]
