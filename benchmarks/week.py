"""Replays a simulated week of a public server, with one intrusion: python -m benchmarks.week DIRECTORY

It leaves a state directory on which to try `report`, `status`, `history` and `exposure`.
"""

import sys
import time
from ipaddress import ip_address
from pathlib import Path

from cloudidsd.incidents.site import Site, parse_networks
from cloudidsd.replaying import replay_frames
from cloudidsd.units import SECOND
from tests.protocols.samples import hello, ssh
from tests.traffic import PAGE_LOAD, Traffic, default_bundle

VM, INTRUDER, POOL = "10.0.1.10", "203.0.113.66", "198.51.100.23"
DAY, WEEK = 86_400, 7 * 86_400
SCANS, GUESSERS, VISITS = 400, 150, 5000
REFUSED, ACCEPTED = ">44 <44 >68 <52 >148 +2 <52 >148 +2 <52", ">44 <44 >68 <52 >148 <28 >112 <628"


def week() -> Traffic:
    traffic = Traffic(time.time_ns() - WEEK * SECOND)
    random = traffic.random

    def stranger() -> str:
        return str(ip_address("198.18.0.0") + int(random.integers(1 << 17)))

    def guess(source: str, at: float, count: int) -> None:
        for number in range(count):
            traffic.talk(*ssh(REFUSED), client=source, server=VM, port=22, at=at + 6 * number)

    for at in random.uniform(0, WEEK, VISITS):
        traffic.dialogue(PAGE_LOAD, stranger(), VM, 443, at=at)
    for at in random.uniform(0, WEEK, SCANS):
        ports = random.choice(1024, random.integers(30, 120), replace=False).tolist()
        traffic.scan(ports, stranger(), VM, at=at, rate=200, open_ports=(22, 443))
    for at in random.uniform(0, WEEK, GUESSERS):
        guess(stranger(), at, random.integers(8, 20))
    traffic.talk(b"> PING\r\n", b"< +PONG\r\n", client=stranger(), server=VM, port=6379, at=DAY)
    traffic.syn_flood(target=VM, port=443, at=6.5 * DAY)

    at = 4.1 * DAY
    traffic.scan(range(1, 1001), INTRUDER, VM, at=at, open_ports=(22, 443))
    guess(INTRUDER, at + 300, 40)
    traffic.talk(*ssh(ACCEPTED), client=INTRUDER, server=VM, port=22, at=at + 560)
    download = b"> " + hello(b"drop.example.org"), *[b"< " + bytes(1400)] * 200
    traffic.talk(*download, client=VM, server=INTRUDER, port=443, at=at + 620)
    for number in range(40):
        traffic.dialogue(PAGE_LOAD, VM, INTRUDER, 8080, at=at + 700 + 30 * number)
    login = b'> {"id":1,"method":"mining.subscribe","params":["lab/1"]}\n'
    traffic.talk(login, b'< {"id":1,"result":true}\n', client=VM, server=POOL, port=3333, at=at + 1500)
    return traffic


def main(directory: str) -> None:
    found = replay_frames(week().frames(), default_bundle(), Site(parse_networks([VM])), Path(directory))
    print(f"{len(found.incidents):,} incidents")


if __name__ == "__main__":
    main(*sys.argv[1:])
