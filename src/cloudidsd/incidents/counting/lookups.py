"""What the detections that count our hosts' DNS look-ups share."""

from cloudidsd.incidents import home
from cloudidsd.incidents.compromise import CompromiseDetector
from cloudidsd.incidents.counting.detector import JudgingDetector
from cloudidsd.jit import Array, Record, helper
from cloudidsd.protocols.exchanges import LOOKUP
from cloudidsd.protocols.suffixes import public_suffixes

_ON_THE_LINK = (5353, 5355)  # mDNS and LLMNR, which no resolver passes on


class LookupDetector(CompromiseDetector, JudgingDetector):
    exchange_kind = LOOKUP

    def context(self) -> tuple[Array, ...]:
        return home.zones_of(self.site), public_suffixes()


@helper
def is_our_lookup(row: Record, zones: Array) -> bool:
    """What a DNS server of ours is asked by others costs no more than this."""
    if row.kind != LOOKUP:
        return False
    sides = home.sides_of(row, zones)
    return bool(sides & home.FROM_US and not (sides & home.TO_INSIDE and row.dst_port in _ON_THE_LINK))
