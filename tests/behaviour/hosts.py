"""A host with a few habits, and what is found when it does something else."""

import functools

import msgspec
import numpy as np

from cloudidsd.behaviour.habits import Habits
from cloudidsd.decode.packets import UDP
from cloudidsd.pipeline import Pipeline
from cloudidsd.protocols import exchanges as x
from cloudidsd.units import SECOND
from lab.hosts.chance import Play
from lab.hosts.diary import SITE, START, Peer
from lab.hosts.replay import incidents_of
from tests.traffic import default_bundle

HOUR, DAY = 3600, 86_400
FAR = "203.0.113.9"
BARE, NAMED = Peer(FAR, 8443), Peer(FAR, name="drop.example.net")
VAULT = Peer("198.51.100.7", name="backups.example.com")
AGENT = Peer("198.51.100.8", name="metrics.example.com")


def play(day=0):
    return Play(np.random.default_rng(0), start=START + round(day * DAY * SECOND))


def routine(diary, days):
    hours = np.arange(days * 24) * HOUR
    diary.calls(Peer("10.0.0.2", 53, x.DNS, protocol=UDP), hours, 40, 90)
    diary.calls(AGENT, np.arange(days * 96) * 900 + 5, 1500, 4000)
    diary.calls(VAULT, hours[3::24], 2e8, 9000, 300)
    diary.serves(Peer("198.51.100.99"), hours + 9, 700, 9000)
    return diary


@functools.cache
def _learned(days):
    habits = Habits()
    assert found(routine(play(), days), habits) == []
    return msgspec.json.encode(habits)


def habits_after(days):
    return msgspec.json.decode(_learned(days), type=Habits) if days else Habits()


def pipeline(habits=None, site=SITE):
    return Pipeline(default_bundle(), site, habits=habits)


def found(diary, habits=None, site=SITE, **options):
    return incidents_of(diary, pipeline(habits, site), **options)


def after(days, doing, site=SITE):
    """The kinds and priorities of what is found when a host of that age does this."""
    doing(diary := play(days))
    return [(each.kind, each.priority.value) for each in found(diary, habits_after(days), site)]
