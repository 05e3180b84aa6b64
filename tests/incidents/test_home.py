import numpy as np
import pytest

from cloudidsd.connections.records import RECORD
from cloudidsd.decode.addresses import address_halves
from cloudidsd.incidents.home import FROM_INSIDE, FROM_US, TO_INSIDE, TO_US, sides
from cloudidsd.incidents.site import PRIVATE, Site, parse_networks

NO_HOME = Site()
STATED = Site(parse_networks(["10.0.1.10", "2001:db8::/64"]))
LIVE = Site(STATED.home_networks, neighbours=PRIVATE)
OUT, INSIDE = FROM_US | FROM_INSIDE, FROM_INSIDE | TO_INSIDE


@pytest.mark.parametrize(
    ("site", "src", "dst", "expected"),
    [
        (NO_HOME, "192.168.1.2", "203.0.113.1", OUT),
        (NO_HOME, "203.0.113.1", "198.51.100.1", 0),
        (STATED, "10.0.1.10", "10.0.1.11", OUT),
        (STATED, "2001:db8::1", "2001:db8:1::1", OUT),
        (STATED, "203.0.113.1", "10.0.1.10", TO_US | TO_INSIDE),
        (STATED, "10.0.1.10", "169.254.169.254", FROM_US | INSIDE),
        (LIVE, "10.0.1.10", "10.0.1.11", FROM_US | INSIDE),
        (LIVE, "10.0.1.11", "10.0.1.10", TO_US | INSIDE),
        (LIVE, "10.0.1.11", "203.0.113.1", OUT),
    ],
)
def test_sides(site, src, dst, expected):
    row = np.zeros(1, RECORD)
    row["src_high"], row["src_low"], row["dst_high"], row["dst_low"] = (
        *address_halves(src),
        *address_halves(dst),
    )
    assert sides(row, site).tolist() == [expected]
