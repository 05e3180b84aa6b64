"""An incident, as everything after the detector sees it."""

from enum import StrEnum

import msgspec


class Priority(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {priority: rank for rank, priority in enumerate(Priority)}


class Direction(StrEnum):
    INBOUND = "inbound"
    OUTBOUND = "outbound"
    INTERNAL = "internal"
    EXTERNAL = "external"
    """Neither party is in a home network."""
    UNKNOWN = "unknown"
    """No home network is known."""

    @property
    def is_from_home(self) -> bool:
        return self in (Direction.OUTBOUND, Direction.INTERNAL)


class State(StrEnum):
    OPEN = "open"
    ESCALATED = "escalated"
    CLOSED = "closed"


class ExampleConnection(msgspec.Struct, frozen=True):
    """As it stood when it was observed. For ICMP, the ports are the type and the code."""

    start: int
    src_ip: str
    src_port: int
    dest_ip: str
    dest_port: int
    protocol: int
    state: str
    src_bytes: int
    dst_bytes: int


class Link(msgspec.Struct, frozen=True):
    """An incident's place in a story."""

    story: str
    """The id of the story's first sign."""
    own_priority: Priority
    reason: str = ""
    """The sentence that says why the story has raised it to high priority, if it has."""
    alarm: Priority | None = None
    """For a sign, the priority at which its own alert went out. Low if it had none."""
    pages: tuple[str, ...] = ()
    """The incidents whose high-priority alerts go on firing while it is open."""


class Program(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Who holds a socket on the sensor's own machine. What is not known for certain is empty."""

    user: str = ""
    unit: str = ""
    """systemd's. A unit that runs inside another follows that one, after a slash."""
    container: str = ""
    container_ip: str = ""
    """The address from which this machine forwarded its packets."""
    process: str = ""
    """The name that the process gives itself."""
    pid: int = 0
    executable: str = ""


class Incident(msgspec.Struct, frozen=True, kw_only=True):
    """One attack, at one moment of its life. Times are nanoseconds since 1970, on packet time."""

    id: str
    """16 hex digits. The same traffic gives the same id."""
    state: State
    kind: str
    """A key of `detect.registry.KINDS`."""
    priority: Priority
    direction: Direction
    attacker: str
    """The main one, if there are many. 0.0.0.0 or :: if none of them stands out."""
    target: str
    attacker_port: int
    """Of an example between these parties at this service, or else 0. For ICMP it is the type."""
    target_port: int
    """With `protocol`, the commonest service. For ICMP it is the code."""
    protocol: int
    first_seen: int
    last_seen: int
    opened_at: int
    updated_at: int
    connections: int
    packets: int
    attackers: int
    targets: int
    ports: int
    confidence: float
    explanation: str
    """One sentence with numbers that an operator can check."""
    drivers: dict[str, float] = {}
    """The features that drove the verdict, strongest first, with their values."""
    examples: tuple[ExampleConnection, ...] = ()
    """A few of its connections, the most typical first."""
    details: dict[str, int | float | str] = {}
    """The fields of its kind's own struct of details."""
    answered_ports: tuple[int, ...] = ()
    """Ports that answered a scan."""
    got_in: bool = False
    """Guessing was followed by a login, or a long or large session, from the same source."""
    proven: bool = False
    """The evidence comes from handshakes that the attacker completed, so its address is not forged."""
    protected: str = ""
    """Why the attacker's address is never blocked, if it is not."""
    via_proxy: bool = False
    bundle: str = ""
    dismissed: bool = False
    """The operator has ended it, so whatever pages for it should stop at once."""
    link: Link | None = None
    program: Program | None = None
    """On the sensor's own machine, the one that attacks or is compromised."""


class Change(StrEnum):
    OPENED = "opened"
    GREW = "grew"
    """Only counts and wording moved: worth storing, not worth announcing."""
    ESCALATED = "escalated"
    CLOSED = "closed"


class Update(msgspec.Struct, frozen=True):
    change: Change
    incident: Incident
    evidence: bytes = b""
    """A whole pcap file of the incident's first headers, when there is more of it than before."""
    is_quiet: bool = False
    """A step that makes its story no worse, or whose alert outlasts it. Nobody is to be paged."""
    also_ended: tuple[Incident, ...] = ()
    """Closed steps whose alerts end only now."""
    story_so_far: str = ""
