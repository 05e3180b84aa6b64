"""What each host and service ordinarily does, worked out from the behaviour base's normal rows."""

import statistics
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from cloudidsd.decode.addresses import address_text
from cloudidsd.storage.experience import read_experience
from cloudidsd.storage.layout import StateDirectory

_FEATURES = ("src_bytes", "dst_bytes")
_PORT_PROTOCOLS = (6, 17)


class Profile(NamedTuple):
    """One host's side of one service. Counts are of the sample, and not of all traffic."""

    host: str
    serves: bool
    """It answers on this port. Otherwise it connects to it."""
    protocol: int
    port: int
    rows: int
    peers: int
    failed: float
    bytes_sent: float
    """With `bytes_received`, the median for a connection."""
    bytes_received: float


def read_profiles(state: StateDirectory) -> list[Profile]:
    """Services before clients, and the best sampled first."""
    experience = read_experience(state, _FEATURES)
    subjects, features = experience.subjects[experience.normal], experience.features[experience.normal]
    ports = np.where(np.isin(subjects["protocol"], _PORT_PROTOCOLS), subjects["dst_port"], 0)
    sources, targets = (
        [address_text(*halves) for halves in subjects[[f"{end}_high", f"{end}_low"]].tolist()]
        for end in ("src", "dst")
    )
    groups = defaultdict(list)
    for row, service in enumerate(zip(subjects["protocol"].tolist(), ports.tolist(), strict=True)):
        groups[targets[row], True, *service].append(row)
        groups[sources[row], False, *service].append(row)

    failed, values = subjects["failed"].tolist(), features.tolist()
    profiles = []
    for (host, serves, protocol, port), rows in groups.items():
        failures = sum(failed[row] for row in rows) / len(rows)
        if serves and failures == 1:
            continue  # knocked at, and no service
        asked, answered = map(statistics.median, zip(*(values[row] for row in rows), strict=True))
        peers = len({(sources if serves else targets)[row] for row in rows})
        volume = (answered, asked) if serves else (asked, answered)
        profiles.append(Profile(host, serves, protocol, port, len(rows), peers, failures, *volume))
    return sorted(profiles, key=lambda profile: (not profile.serves, -profile.rows))
