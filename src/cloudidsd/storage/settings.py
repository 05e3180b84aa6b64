"""The `[storage]` table of the configuration."""

from typing import Annotated

import msgspec

_Positive = Annotated[int, msgspec.Meta(ge=1, le=10_000_000)]
MEGABYTE = 1 << 20


class StorageSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    keep_days: Annotated[int, msgspec.Meta(ge=1, le=36_500)] = 90
    """Whatever was stored more days of use ago is deleted."""
    log_megabytes: _Positive = 1024
    evidence_megabytes: _Positive = 256
    eve_megabytes: _Positive = 32
    """The size at which eve.json is rotated."""
    eve_files: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 4
    """How many rotated files are kept."""
    history: bool = True
    history_megabytes: _Positive = 1024
    history_days: Annotated[int, msgspec.Meta(ge=1, le=36_500)] = 90
    """`keep_days` holds for it too."""
    normal_rows: _Positive = 50_000
    abnormal_rows: _Positive = 20_000
