"""Which snapshots may be guesses, and whose."""

from collections.abc import Callable
from typing import ClassVar

from cloudidsd.detect.guessing import GUESSES
from cloudidsd.detect.guessing import thresholds as least
from cloudidsd.detect.guessing.activity import Guessing, is_at_database
from cloudidsd.detect.guessing.watchlist import Guessers
from cloudidsd.incidents.detector import SnapshotDetector
from cloudidsd.incidents.minimum import NONE_RAISED, Raised
from cloudidsd.incidents.observation import Observation
from cloudidsd.incidents.party import NETWORK, Party, network_of
from cloudidsd.jit import Array


class GuessingDetector(SnapshotDetector):
    label, main_kind, size_feature = "r2l", "brute_force", "channel_short_4h"
    least_counts: ClassVar = {
        "channel_short_4h": least.GUESSES_AT_ONCE,
        "channel_streak": GUESSES.default,
        "source_logins_4h": GUESSES.default,
        "subnet_newcomers_4h": least.SUBNET_ADDRESSES,
        "service_connections_4h": least.CROWD_ADDRESSES,
    }

    def new_activity(self) -> Guessing:
        return Guessing()

    def new_watchlist(self) -> Guessers:
        return Guessers()

    def has_enough_evidence(self, features: Array, raised: Raised = NONE_RAISED) -> Array:
        return least.could_be_guessing(features, raised)

    def party_of(self, seen: Observation, has_incident: Callable[[Party], bool]) -> Party:
        # A program that fails at its database must not hide what else its host guesses at.
        source = Party(seen.src, scope="database" if is_at_database(seen) else None)
        network = Party(network_of(seen.src), scope=NETWORK)
        for party in (source, network):
            if has_incident(party):
                return party
        if least.repeats_alone(seen.row):
            return source
        return network if least.is_in_subnet(seen.row) else Party(seen.dst, False, seen.port)
