"""Simulated talk through the note taker, as the rows that a detection would ask its bundle about."""

from collections.abc import Iterator, Mapping
from functools import partial
from ipaddress import ip_address
from zlib import crc32

import numpy as np

from cloudidsd.behaviour.judging import SeriesDetector
from cloudidsd.behaviour.note import notes_of
from cloudidsd.behaviour.notetaker import NoteTaker
from cloudidsd.incidents.site import PRIVATE, Site, parse_networks
from cloudidsd.model.scorer import ATTACK, NORMAL
from cloudidsd.units import DAY
from lab.behaviours.recipe import EITHER, LESS, MORE, Example, Recipe
from lab.hosts import hostile, ordinary
from lab.hosts.chance import Play
from lab.hosts.diary import START

TAKES, MOST_ROWS = 300, 6
_HOSTS = "10.128.0.0/9"
_SITE = Site(parse_networks([_HOSTS]), neighbours=PRIVATE)
_CONTEXT = {
    "peer_is_stranger": MORE, "peer_is_new": MORE, "peer_is_bare": MORE, "peer_looked_up": LESS,
    "peer_is_inside": LESS,
    "peers_on_port": LESS, "over_http": EITHER, "over_tls": EITHER, "over_other_service": LESS,
    "over_unknown": MORE, "to_web_port": EITHER, "to_service_port": LESS,
}  # fmt: skip


def recipe(detector: SeriesDetector, evidence: Mapping[str, int]) -> Recipe:
    return Recipe(
        detector.features,
        {ATTACK: {**evidence, **_CONTEXT}},
        partial(_examples, detector),
        sources=("lab.hosts: simulated talk, labelled by its generator",),
        feature_price=-0.01,  # the search sees too few rows to notice what rules out a rare look-alike
    )


def _examples(detector: SeriesDetector, held_out: bool) -> Iterator[Example]:
    """In training, an example gives a few of its rows. When it is scored, it gives all."""
    kind, taker, number = detector.main_kind, NoteTaker(), 0
    groups = {
        NORMAL: ordinary.HARMLESS + ordinary.TWINS * held_out,
        ATTACK: hostile.TRAINED[kind] + hostile.HELD_OUT[kind] * held_out,
    }
    for label, scenarios in groups.items():
        for position, scenario in enumerate(dict.fromkeys(scenarios) if held_out else scenarios):
            random = np.random.default_rng([crc32(scenario.__name__.encode()), position, held_out])
            for _ in range(TAKES):
                number += 1
                host = str(ip_address(_HOSTS.partition("/")[0]) + number)
                scenario(play := Play(random, host, START + number * 5 * DAY))
                notes = [n for n in notes_of(taker, *play.rows(), _SITE) if n.count]
                rows = [row for note in notes if (row := detector.row_of(note, play.is_new)) is not None]
                table = np.reshape(rows, (-1, len(detector.features)))
                yield Example(
                    scenario.__name__, label, table if held_out else random.permutation(table)[:MOST_ROWS]
                )
