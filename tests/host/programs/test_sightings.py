"""Whom the evidence names, and above all whom it does not."""

import pytest

from cloudidsd.host.programs.sightings import NOBODY, Case, Sighting
from cloudidsd.host.programs.sockets import Flow
from cloudidsd.incidents.incident import Program
from cloudidsd.units import HOUR
from tests.findings import START, example, incident

US, TARGET = "203.0.113.9", "192.0.2.10"
TOOL = Program(user="www-data", unit="php.service", process="tool", pid=7, executable="/tmp/tool")
APP = Program(user="app", unit="app.service", process="app", pid=8)
SCAN = incident(kind="port_scan", ports=1000, answered_ports=(80, 443, 5432))
SWEEP = incident(kind="host_sweep", targets=250, examples=(example(),))
GUESSING = incident(kind="brute_force", examples=(example(),))
FLOOD = incident(kind="syn_flood", examples=(example(),))


def seen(program, ports=(80,), hosts=(TARGET,), times=1, at=START, first_port=50_000):
    ends = [(host, port) for host in hosts for port in ports] * times
    return [Sighting(at, Flow(6, US, first_port + n, *end), program) for n, end in enumerate(ends)]


def in_example(program):
    return seen(program, first_port=example().src_port)


def hosts(count):
    return [f"198.51.100.{n}" for n in range(count)]


@pytest.mark.parametrize(
    ("attack", "sightings", "named"),
    [
        (SCAN, seen(TOOL, (1, 2, 3)) + seen(APP, times=50), TOOL),
        (SCAN, seen(NOBODY, range(1, 30)) + seen(APP, (80, 443, 5432)), NOBODY),
        (SCAN, seen(APP, (6379,), times=50), NOBODY),
        (SCAN, seen(TOOL, (1, 2, 3)) + seen(APP, (4, 5, 6)), NOBODY),
        (SCAN, seen(APP, (1, 2, 3), at=START - HOUR) + seen(APP, (1, 2, 3), at=START + HOUR), NOBODY),
        (SCAN, seen(APP, (1, 2, 3), hosts(1)), NOBODY),
        (SWEEP, seen(TOOL, hosts=hosts(20)) + seen(APP), TOOL),
        (SWEEP, seen(TOOL, hosts=hosts(2)) + in_example(TOOL) + seen(APP, hosts=hosts(20)), TOOL),
        (SWEEP, seen(NOBODY, hosts=hosts(20)) + seen(APP, hosts=hosts(20)), NOBODY),
        (SWEEP, seen(APP, hosts=hosts(20)) + seen(APP, at=START - HOUR), NOBODY),
        (GUESSING, in_example(TOOL) + seen(APP, times=50), TOOL),
        (GUESSING, seen(TOOL, times=8), TOOL),
        (GUESSING, seen(APP, times=2), NOBODY),
        (GUESSING, seen(APP, times=8) + seen(APP, at=START - HOUR), NOBODY),
        (FLOOD, in_example(APP) + seen(NOBODY, times=8), NOBODY),
        (FLOOD, in_example(APP) + seen(TOOL, times=8), TOOL),
    ],
)
def test_a_bystander_is_not_named(attack, sightings, named):
    assert Case(attack, sightings).program() == named


def test_only_what_all_the_evidence_supports_is_named():
    unit = Program(user="www-data", unit="php.service")
    sibling = Program(user="www-data", unit="php.service", process="php", pid=6)
    assert Case(SCAN, seen(unit, range(1, 9)) + seen(sibling, (9,))).program() == unit
    assert Case(SCAN, seen(TOOL, (1, 2, 3)) + seen(sibling, (4, 5, 6))).program() == unit
    loop = [each for n in range(1, 9) for each in seen(Program(user="root", process="nc", pid=n), (n,))]
    assert Case(SCAN, loop).program() == Program(user="root", process="nc")
