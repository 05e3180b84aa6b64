"""Which open incident the address of each row belongs to."""

from collections.abc import Hashable

import numpy as np

from cloudidsd.incidents.party import NETWORK, Party
from cloudidsd.jit import Array

_ODD = 0x2545F4914F6CDD1D
_LOW_HALF = (1 << 64) - 1


class OpenParties:
    """An incident's id is a number here, and 0 stands for none."""

    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[int, int]] = {}
        self._networks: set[Hashable] = set()
        self._sorted: tuple[Array, Array] | None = None

    def add(self, key: Hashable, party: Party, incident_id: str) -> None:
        # The other clients of a service that a crowd guesses at are no part of the incident.
        if party.is_source or party.scope in (None, NETWORK):
            high, low = party.address
            self._known[key], self._sorted = ((low ^ high * _ODD) & _LOW_HALF, int(incident_id, 16)), None
        if party.scope == NETWORK:
            self._networks.add(key)

    def remove(self, key: Hashable) -> None:
        self._networks.discard(key)
        if self._known.pop(key, None):
            self._sorted = None

    @property
    def has_networks(self) -> bool:
        return bool(self._networks)

    def incidents_of(self, subjects: Array, sources: Array, targets: Array) -> Array:
        """By the source, or else the target, or else their networks."""
        found = self.incident_of(sources)
        found = np.where(found, found, self.incident_of(targets))
        for end in ("src", "dst") if self._networks else ():
            high, low = subjects[f"{end}_high"], subjects[f"{end}_low"]
            found = np.where(found, found, self.incident_of(digests(high, np.where(high, 0, low & ~0xFF))))
        return found

    def incident_of(self, addresses: Array) -> Array:
        """For each of these `digests`, an incident that is grouped by it."""
        if self._sorted is None:
            parties, ids = np.array([*self._known.values(), (_LOW_HALF, 0)], np.uint64).T
            order = parties.argsort(kind="stable")
            self._sorted = parties[order], ids[order]
        parties, ids = self._sorted
        places = np.searchsorted(parties, addresses)
        return np.where(parties[places] == addresses, ids[places], np.uint64(0))


def digests(high: Array, low: Array) -> Array:
    """One number for each address."""
    found: Array = (low ^ high * _ODD).view(np.uint64)
    return found
