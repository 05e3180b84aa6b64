"""A raised minimum silences smaller attacks, and only those."""

import pytest

from cloudidsd.incidents.site import Site
from tests.detect.test_twins import repeat, visit
from tests.traffic import ATTACKER, HANDSHAKE, SERVER, Traffic, ip, udp

GUESS = f"{HANDSHAKE}, < PA 20, > PA 12, < PA 34, > PA 16, wait 3, < PA 22, > FA, < FA"
ATTACKS = {
    "flood_rate": lambda size: Traffic().flood(
        ip(ATTACKER, SERVER, udp(123, 40_000, 468)), size * 5, rate=size, src="32.0.0.0/26"
    ),
    "flood_failures": lambda size: visit(Traffic(), "> S, < SA", 30, size / 30),
    "flood_held": lambda size: repeat(Traffic(), f"{HANDSHAKE}, wait 20, > FA, < FA", size, 2000),
    "scan_misses": lambda size: Traffic().scan(range(1, size + 1), rate=1),
    "guesses": lambda size: repeat(Traffic(), GUESS, size, 0.25, port=21),
}


@pytest.mark.parametrize(
    ("key", "least"),
    [
        ("flood_rate", 2000),
        ("flood_failures", 500),
        ("flood_held", 1000),
        ("scan_misses", 100),
        ("guesses", 40),
    ],
)
def test_a_raised_minimum(key, least):
    site = Site(minimums={"flood_failures": 1_000_000, key: least})
    small, large = ATTACKS[key](least // 2), ATTACKS[key](least * 2)
    assert len(small.replay().incidents) == len(large.replay(site).incidents) == 1
    assert small.replay(site).incidents == []
