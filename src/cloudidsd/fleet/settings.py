"""The `[collect]` table of the configuration."""

from typing import Annotated

import msgspec

from cloudidsd.detect.scan import SCAN_MISSES
from cloudidsd.sinks.settings import NatsSettings


class CollectSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    broker: NatsSettings = NatsSettings()
    database: str = ""
    """A PostgreSQL URL. Empty means SQLite, in the state directory."""
    listen: str = "127.0.0.1:9465"
    stream_megabytes: Annotated[int, msgspec.Meta(ge=1, le=10_000_000)] = 1024
    replicas: Annotated[int, msgspec.Meta(ge=1, le=5)] = 1
    """Both are used only in making the stream."""
    scan_probes: Annotated[int, msgspec.Meta(ge=2, le=1_000_000)] = SCAN_MISSES.default
    scan_sensors: Annotated[int, msgspec.Meta(ge=2, le=1_000_000)] = 3
    forget_hours: Annotated[float, msgspec.Meta(gt=0, le=87_600)] = 24.0
    """A sensor that has been silent for so long has left the fleet."""

    def __repr__(self) -> str:
        return "CollectSettings(...)"  # `database` may hold a password
