"""The steps of a made-up intrusion, for the tests of stories."""

import itertools

from cloudidsd.detect.registry import KINDS
from cloudidsd.incidents.incident import Change, Direction, Priority, Update
from cloudidsd.incidents.kind import Stage, compromise_kind
from cloudidsd.incidents.stories.teller import Teller
from cloudidsd.incidents.tally import Tally
from cloudidsd.units import MINUTE
from tests.findings import START, closed, incident, later, opened

VM, OTHER_VM, INTRUDER, STRANGER = "10.0.1.10", "10.0.1.11", "203.0.113.10", "198.51.100.77"
LOW, MEDIUM, HIGH = Priority
SIGNS = {
    "calls": compromise_kind("Calls", "", 1_999_991),
    "listens": compromise_kind("Listens", "", 1_999_992, host_is_target=True),
    "tunnels": compromise_kind("Tunnels", "", 1_999_993, is_relayed=True),
    "uploads": compromise_kind("Uploads", "", 1_999_994, stage=Stage.HARM),
}
_numbers = itertools.count(1)


def attack(kind, minute=0, source=INTRUDER, target=VM, start=START, **fields):
    usual = {"priority": HIGH if fields.get("got_in") else LOW, "proven": kind == "brute_force"}
    at = start + minute * MINUTE
    return incident(next(_numbers), at, kind=kind, attacker=source, target=target, **usual | fields)


def sign(kind, minute=0, host=VM, peer=STRANGER, priority=MEDIUM, **fields):
    ends = (peer, host) if kind == "listens" else (host, peer)
    direction = Direction.INBOUND if kind == "listens" else Direction.OUTBOUND
    return attack(kind, minute, *ends, priority=priority, direction=direction, **fields)


class Sensor:
    """Incidents go in as their detections see them, and `told` has each as it last came out."""

    def __init__(self):
        self.teller, self.tally = Teller((KINDS | SIGNS).__getitem__), Tally(KINDS | SIGNS)
        self.updates, self.told = [], {}

    def tell(self, update):
        for each in self.teller.tell(update):
            self.tally.add(each)
            self.updates.append(each)
            self.told[each.incident.id] = each.incident

    def open(self, *incidents):
        for each in incidents:
            self.tell(opened(each))
        return self

    def close(self, *incidents, **fields):
        for each in incidents:
            self.tell(closed(later(each, **fields)))
        return self

    def escalate(self, each, **fields):
        self.tell(Update(Change.ESCALATED, grown := later(each, **fields)))
        return grown

    def stories(self, *incidents):
        return [link and link.story for link in (self.told[each.id].link for each in incidents)]

    def priorities(self, *incidents):
        return [self.told[each.id].priority for each in incidents]
