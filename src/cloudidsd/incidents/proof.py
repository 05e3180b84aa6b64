"""What is left of a snapshot when all that others could have sent in its source's name is taken out.

A proven connection and its channel hold only the real peer's packets. All other windows count anybody's.
"""

import numpy as np

from cloudidsd.features.catalog import COLUMN, FEATURE_NAMES
from cloudidsd.features.snapshots import OWNERS
from cloudidsd.features.windows import HORIZONS
from cloudidsd.jit import Array

_HELD = ("open", "silent", "waiting", "stalling", "parked")
# Each forgeable feature that the channel can vouch for, and the channel's feature that caps it.
_CAPS = {
    **{f"target_{state}": f"channel_{state}" for state in _HELD},
    **{
        f"target_{habit}_{span}": f"channel_sessions_{span}"
        for habit in ("empty", "abandoned")
        for span in HORIZONS
    },
    **{
        name: "channel_wasted_share_2m"
        for name in FEATURE_NAMES
        if name.startswith(("target_empty_share", "target_abandoned_share", "target_relapsed"))
    },
    **{f"source_logins_{span}": f"channel_sessions_{span}" for span in HORIZONS[1:]},
}
_CAPPED, _CAP = ([COLUMN[name] for name in names] for names in (_CAPS, _CAPS.values()))
_OTHERS = ("in_crowd", *(f"{owner}_" for owner in OWNERS if owner != "channel"))
_FORGEABLE = [COLUMN[name] for name in FEATURE_NAMES if name.startswith(_OTHERS)]
_UNSERVED = [COLUMN[f"channel_{state}"] for state in ("silent", "waiting", "stalling")]


def unforgeable(row: Array) -> Array:
    own = row.copy()
    own[_FORGEABLE] = 0
    own[_CAPPED] = np.minimum(row[_CAPPED], row[_CAP])
    own[COLUMN["target_unserved_share"]] = row[_UNSERVED].sum() / max(row[COLUMN["channel_open"]], 1)
    return own
