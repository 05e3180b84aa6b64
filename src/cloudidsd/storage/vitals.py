"""What a running daemon says of itself, every second, for `status`."""

import msgspec


class SinkVitals(msgspec.Struct, frozen=True):
    name: str
    delivered: int
    waiting: int
    error: str = ""


class Learning(msgspec.Struct, frozen=True):
    young_hosts: int = 0
    mature_hosts: int = 0
    longest_watched_seconds: float = 0.0


class Vitals(msgspec.Struct, frozen=True, kw_only=True):
    written_at: float
    """On the monotonic clock."""
    sensor: str
    uptime_seconds: float
    interfaces: list[str]
    bundle: str
    packets: int
    """Since the start."""
    packets_per_second: float
    """This and the next are of the last minute."""
    dropped_share: float
    silent_seconds: float
    problems: list[str]
    """As /health has them, like the warnings."""
    warnings: list[str]
    sinks: list[SinkVitals]
    learning: Learning
