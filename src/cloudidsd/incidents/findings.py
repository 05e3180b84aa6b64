"""What the pipeline makes of one batch of frames."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cloudidsd.features.snapshots import Snapshots
from cloudidsd.incidents.incident import Update
from cloudidsd.incidents.site import Site
from cloudidsd.jit import Array


@dataclass(frozen=True, slots=True)
class Verdicts:
    """Classified snapshots. The arrays belong to the receiver, and have one entry for each snapshot."""

    snapshots: Snapshots
    category: Array
    """int8: 0 for normal, else its position in `detect.registry.verdict_names()`."""
    confidence: Array
    """float32: the bundle's probability that the snapshot is not normal."""
    incident: Array
    """uint64: the id, read as hex, of the open incident whose parties the snapshot involves; else 0."""


@dataclass(frozen=True, slots=True)
class Findings:
    updates: list[Update]
    verdicts: list[Verdicts]
    records: Sequence[Array] = ()
    habits: bytes = b""
    """All of them, whenever it is time to store them."""
    logins: Sequence[Array] = ()
    site: Site = field(default_factory=Site)


@dataclass(frozen=True, slots=True)
class Statistics:
    """The pipeline's counters since its start, and its gauges. Every key is present from the start."""

    packets: int
    ip_packets: int
    bytes: int
    connections: int
    incidents: dict[tuple[str, str], int]
    """By kind and priority, counted once, when they open."""
    escalations: dict[tuple[str, str], int]
    """By kind and the priority that an open incident rose to."""
    dismissals: dict[str, int]
    """Open incidents that the operator ended, by priority."""
    suppressed: int
    open_incidents: dict[str, int]
    """By priority."""
    verdicts: dict[str, int]
    """By category, with "normal"."""
    skipped: dict[str, int]
    """Packets that could not be read whole, by reason."""
    shed: dict[str, int]
    """What was evicted or left out for want of room, by table."""
    table_use: dict[str, float]
    """The share of each table that is in use."""
    hosts: dict[str, int]
    """Ours, by whether the behaviour base is young or mature for them."""
    paging_until: dict[str, int] = field(default_factory=dict)
    """By the incident that a story has paged with, or "" for all that are in no story."""
    active_incidents: dict[str, int] = field(default_factory=dict)
    open_intrusions: dict[str, int] = field(default_factory=dict)
