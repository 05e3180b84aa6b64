"""Which open incident the addresses of snapshots belong to."""

from collections.abc import Hashable

import numpy as np

from cloudidsd.incidents.party import NETWORK, Party
from cloudidsd.jit import Array

_ODD = 0x2545F4914F6CDD1D
_LOW_HALF = (1 << 64) - 1


class OpenParties:
    """An incident's id is a number here, and 0 stands for none."""

    def __init__(self) -> None:
        self.changes = 0
        self._known: dict[Hashable, tuple[int, int]] = {}
        self._networks: set[Hashable] = set()
        self._sorted: tuple[Array, Array] | None = None

    def add(self, key: Hashable, party: Party, incident_id: str) -> None:
        # The other clients of a service that a crowd guesses at are no part of the incident.
        if party.is_source or party.scope in (None, NETWORK):
            high, low = party.address
            self._known[key] = (low ^ high * _ODD) & _LOW_HALF, int(incident_id, 16)
            self._sorted, self.changes = None, self.changes + 1
        if party.scope == NETWORK:
            self._networks.add(key)

    def remove(self, key: Hashable) -> None:
        self._networks.discard(key)
        if self._known.pop(key, None):
            self._sorted = None

    @property
    def has_networks(self) -> bool:
        return bool(self._networks)

    def incidents_of(self, subjects: Array) -> Array:
        """By the source, or else the target, or else their networks."""
        found = np.zeros(len(subjects), np.uint64)
        for is_network in (False, True)[: bool(self._known) + self.has_networks]:
            for end in ("src", "dst"):
                found = np.where(
                    found, found, self._incident_of(_digests(subjects, end, of_network=is_network))
                )
        return found

    def is_followed(self, subjects: Array, end: str, is_flagged: Array) -> Array:
        """The rows whose "src" or "dst" has an incident, or may get one among these rows."""
        addresses = _digests(subjects, end)
        is_followed: Array = self._incident_of(addresses) != 0
        if is_flagged.any():
            flagged = np.sort(addresses[is_flagged])
            is_followed |= flagged.take(flagged.searchsorted(addresses), mode="clip") == addresses
        return is_followed

    def _incident_of(self, addresses: Array) -> Array:
        if self._sorted is None:
            parties, ids = np.array([*self._known.values(), (_LOW_HALF, 0)], np.uint64).T
            order = parties.argsort(kind="stable")
            self._sorted = parties[order], ids[order]
        parties, ids = self._sorted
        places = parties.searchsorted(addresses)
        found: Array = ids.take(places) * (parties.take(places) == addresses)
        return found


def _digests(subjects: Array, end: str, *, of_network: bool = False) -> Array:
    """One number for each address."""
    high, low = subjects[f"{end}_high"], subjects[f"{end}_low"]
    found: Array = ((np.where(high, 0, low & ~0xFF) if of_network else low) ^ high * _ODD).view(np.uint64)
    return found
