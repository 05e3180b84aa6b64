"""More training rows from the same recordings, as another site or another attacker would have made them.

The lab can record each scenario only a few times, and without these the trees would part a scenario from
its twin by the rates, ports and options that happened to be drawn.
"""

import dataclasses

import numpy as np

from cloudidsd.detect.registry import with_thresholds
from cloudidsd.features.catalog import COLUMN, WINDOWED
from cloudidsd.features.services import SERVICES
from cloudidsd.features.traits import UDP_CLASS
from cloudidsd.incidents.rows import FLOOD_SIZE, columns, is_session
from cloudidsd.training.captures import stack
from cloudidsd.training.dataset import Dataset
from lab.bundles.twins import is_plain_handshake, is_plain_syn, is_stream, looks_harmless

_could_be_flood, _could_be_guessing = (with_thresholds()[name].has_enough_evidence for name in ("dos", "r2l"))
_BUSIER, _FAR_BUSIER, _GENTLER = 3, 10, (0.5, 0.2)
_OUTNUMBERED = 0.2
_TRICKLES = (0.1, 0.03, 0.01)
_BOTS, _DILUTION, _EMPTY_PING = 10, 0.05, 28
_OPENING_ROWS, _OPENING_WEIGHT = 5, 1.5
_NETWORK_SIZES, _CROWD_SIZES, _STRAY_PROBES = (12, 60, 250), (20, 40, 100, 500), 30
_LEFT_WAITING, _WAITS = 5, (2.1, 3, 5, 12)
_FAST_STREAM = 600  # packets a second
_SYN_SIZES = (60, 44, 52, 64, 80)
_LARGE_OUTAGE = 1000  # failed connections in 2 s


def _named(*words: str) -> list[int]:
    return [column for name, column in COLUMN.items() if any(word in name for word in words)]


_GAUGES = [
    f"{owner}_{habit}"
    for owner in ("channel", "target")
    for habit in ("open", "silent", "waiting", "stalling", "parked")
]
_RATES = ["target_failed_pace", "target_packet_pace", "target_forsaken"]
_COUNTS = [
    *_GAUGES,
    *_RATES,
    *(feature.name for one in WINDOWED if not one.ratio_of for feature in one.features()),
]
_VOLUMES = [COLUMN[name] for name in _COUNTS if not name.startswith(("source_", "vertical_", "horizontal_"))]
_CHANNEL_VOLUMES = [COLUMN[name] for name in _COUNTS if name.startswith("channel_")]
_TARGET_VOLUMES = [COLUMN[name] for name in _COUNTS if name.startswith(("target_", "failure_"))]
_FAILURES = _named("fail", "refused", "unanswered", "miss", "retries", "surge", "target_tries", "network")
_FAILED_SHARES = _named("target_failed_share")
_LONG_SHARES = [COLUMN[f"target_{what}_share_2m"] for what in ("failed", "empty", "abandoned")]


def with_variations(rows: Dataset) -> Dataset:
    """The rows of one capture, and their variations."""
    if (rows.labels == "normal").all():
        is_twin = looks_harmless(rows.X)
        loud = rows.take((_could_be_flood(rows.X) | _could_be_guessing(rows.X)) & ~is_twin)
        twins = stack([_scaled(rows.take(is_twin), factor) for factor in (_BUSIER, _FAR_BUSIER)])
        busier = _scaled(loud, _BUSIER), twins.take(looks_harmless(twins.X) & _could_be_flood(twins.X))
        others = _on_another_port(rows), *busier, *_logins_apart(rows), _at_every_host(rows)
        return _from_any_stack(stack([rows, *others, _at_a_closed_port(rows)]))
    rows = _stressing_the_start(rows)
    floods = rows.take(rows.labels == "dos")
    half_open = floods.take(floods.X[:, COLUMN["half_open"]] > 0)
    gentler = stack(
        [*(_gentler(floods, by) for by in _GENTLER), *(_gentler(half_open, by) for by in _TRICKLES)]
    )
    at_any_rate = stack([floods, gentler])
    others = stack(
        [
            gentler,
            _answered(at_any_rate),
            _disguised(at_any_rate),
            _distributed(floods),
            _from_one_port(floods),
            _among_visitors(at_any_rate),
            _over_a_network(floods),
            _beside_a_busy_service(floods),
            _on_a_silent_link(floods),
            _left_waiting(floods),
        ]
    )
    is_like_an_outage = is_plain_syn(others.X) & (others.X[:, COLUMN["target_failed_2s"]] < _LARGE_OUTAGE)
    is_twin = looks_harmless(others.X)
    others = dataclasses.replace(others, labels=np.where(is_twin, "normal", others.labels))
    others.fine_labels[is_twin] = "normal"
    others = others.take(_could_be_flood(others.X) & (is_twin | ~is_like_an_outage))
    elsewhere = _on_another_port(rows), _after_hours_of_work(floods), _amid_other_work(rows)
    return _from_any_stack(stack([rows, others, *elsewhere, *_logins_apart(rows), _at_every_host(rows)]))


def _from_any_stack(rows: Dataset) -> Dataset:
    """The size of a SYN with options tells its system, and nothing of its purpose."""
    X, size = rows.X, COLUMN["target_packet_size_2s"]
    syns = np.flatnonzero((is_plain_syn(X) | is_plain_handshake(X)) & (X[:, size] <= max(_SYN_SIZES)))
    X[syns, size] = np.resize(_SYN_SIZES, len(syns))
    X[syns, COLUMN["target_bytes_2s"]] = X[syns, size] * X[syns, COLUMN["target_packets_2s"]]
    return rows


def _stressing_the_start(rows: Dataset) -> Dataset:
    """A SYN flood's first half second decides when the alert comes, and lacks the evidence of the rest."""
    weights, first = rows.weights.copy(), np.flatnonzero(rows.fine_labels == "syn_flood")[:_OPENING_ROWS]
    weights[first] += _OPENING_WEIGHT / _OPENING_ROWS
    return dataclasses.replace(rows, weights=weights)


def _answered(floods: Dataset) -> Dataset:
    """A flood of pings is a flood whether or not its target replies, and however small they are."""
    is_ping = floods.X[:, COLUMN["service"]] == SERVICES.index("eco_i")
    rows = floods.take(is_ping & (floods.X[:, COLUMN["fragments"]] == 0))
    rows.X[:, [*_FAILURES, COLUMN["link_one_way"]]] = 0
    small = rows.X[::2]
    small[:, COLUMN["try_bytes"]], small[:, COLUMN["target_packet_size_2s"]] = 0, _EMPTY_PING
    small[:, COLUMN["target_bytes_2s"]] = small[:, COLUMN["target_packets_2s"]] * _EMPTY_PING
    small[:, COLUMN["src_bytes"]] = np.minimum(small[:, COLUMN["src_bytes"]], _EMPTY_PING)
    return rows


def _disguised(floods: Dataset) -> Dataset:
    """Any attacker can copy a real stack's TCP options."""
    rows = _half(floods.take(floods.X[:, COLUMN["bare"]] > 0))
    rows.X[:, _named("bare")] = 0
    return rows


def _from_one_port(floods: Dataset) -> Dataset:
    """A flood on one port may keep its source port, as a scanner does."""
    is_aimed = (floods.X[:, COLUMN["failed"]] > 0) & (floods.X[:, COLUMN["source_misses_2m"]] <= 1)
    rows = _half(floods.take(is_aimed & (floods.X[:, COLUMN["source_connections_2s"]] >= FLOOD_SIZE)))
    rows.X[:, COLUMN["source_same_port_share_2s"]] = 1
    return rows


def _distributed(floods: Dataset) -> Dataset:
    """The same sessions, from several bots."""
    rows = _half(floods.take(is_session(floods.X)))
    rows.X[:, _CHANNEL_VOLUMES] = np.ceil(rows.X[:, _CHANNEL_VOLUMES] / _BOTS)
    return rows


def _among_visitors(floods: Dataset) -> Dataset:
    """Bots that hang up, in their first second at a site whose visitors outnumber them."""
    rows = _distributed(floods.take(floods.X[:, COLUMN["abandoned"]] > 0))
    rows.X[:, _named("abandoned_share")] *= _OUTNUMBERED
    rows.X[:, COLUMN["target_relapsed_share_2s"]] /= 2
    return rows


def _after_hours_of_work(floods: Dataset) -> Dataset:
    """A recording begins seconds before its attack. On a real host, the long windows are full of work."""
    rows = _half(floods)
    rows.X[:, _LONG_SHARES] *= _DILUTION
    return rows


def _on_another_port(rows: Dataset) -> Dataset:
    """Any service may be moved to a port of no usual use, and its logins and its work look the same there."""
    rows = _half(rows.take(rows.X[:, COLUMN["login_port"]] > 0))
    rows.X[:, _named("login", "server_port", "service_")] = 0
    return rows.take(_could_be_guessing(rows.X))


def _over_a_network(floods: Dataset) -> Dataset:
    """The same packets, shared among the addresses of a network."""
    rows = _half(
        floods.take((floods.X[:, COLUMN["failed"]] > 0) & (floods.X[:, COLUMN["network_spread_2s"]] < 0.5))
    )
    hosts = np.resize(_NETWORK_SIZES, len(rows))[:, None]
    rows.X[:, _TARGET_VOLUMES] = np.ceil(rows.X[:, _TARGET_VOLUMES] / hosts)
    rows.X[:, COLUMN["target_surge"]] /= hosts[:, 0]
    rows.X[:, COLUMN["network_spread_2s"]] = np.round(1 - 1 / hosts[:, 0], 2)
    return rows


def _beside_a_busy_service(floods: Dataset) -> Dataset:
    """Datagrams at an unused port of a server that answers many more, as a name server does."""
    X = floods.X
    is_aside = (X[:, COLUMN["protocol_type"]] == UDP_CLASS) & (X[:, COLUMN["server_port"]] == 0)
    rows = _half(floods.take(is_aside & (X[:, COLUMN["target_failed_packets_2s"]] >= _LARGE_OUTAGE)))
    rows.X[:, _FAILED_SHARES] *= _DILUTION
    rows.X[:, COLUMN["target_surge"]], rows.X[:, COLUMN["target_growth"]] = _DILUTION, 1
    return rows


def _on_a_silent_link(floods: Dataset) -> Dataset:
    """An idle host that drops a flood shows no connection in both directions."""
    X = floods.X
    is_dns = X[:, COLUMN["dns_reply"]] + (X[:, COLUMN["service"]] == SERVICES.index("domain_u")) > 0
    rows = _half(floods.take((X[:, COLUMN["one_way"]] > 0) & ~is_dns))
    rows.X[:, COLUMN["link_one_way"]] = 1
    return rows


def _at_a_closed_port(harmless: Dataset) -> Dataset:
    """The same fast stream is a flood if its target keeps refusing it."""
    X = harmless.X
    is_fast = is_stream(X) & (X[:, COLUMN["target_packet_pace"]] >= _FAST_STREAM)
    rows = _half(harmless.take(is_fast))
    rows.X[:, _named("target_refused")] = np.maximum(rows.X[:, _named("target_refused")], 1)
    rows.X[::2, _named("target_refused_2s")] = 0  # errors are rate-limited
    return dataclasses.replace(
        rows, labels=np.full(len(rows), "dos"), fine_labels=np.full(len(rows), "udp_flood")
    )


def _left_waiting(floods: Dataset) -> Dataset:
    """A server that is full may leave new clients waiting, in place of turning them away."""
    turned_away, how_many, login_port = columns(
        floods.X, "turned_away", "channel_turned_away_2m", "login_port"
    )
    rows = _half(floods.take((turned_away * login_port > 0) & (how_many >= _LEFT_WAITING)))
    X = rows.X
    X[:, _named("channel_waiting", "target_waiting")] = X[:, [COLUMN["channel_turned_away_2m"]]]
    X[:, _named("turned_away", "closed", "dst_bytes", "cut_off")] = 0
    X[:, COLUMN["held_waiting"]], X[:, COLUMN["age"]] = 1, np.resize(_WAITS, len(rows))
    return rows


def _at_every_host(rows: Dataset) -> Dataset:
    """A mirror of a whole network sees the stray probes that one host gets, for each of its addresses."""
    X = rows.X
    is_stray = (X[:, COLUMN["failed"]] > 0) & (X[:, COLUMN["target_failed_packets_2s"]] <= _STRAY_PROBES)
    is_stray &= X[:, COLUMN["target_sources_2m"]] >= _STRAY_PROBES
    rows = _half(rows.take(is_stray & (rows.labels == "normal")))
    hosts = np.resize(_NETWORK_SIZES[1:], len(rows))
    rows.X[:, _named("network_packets", "network_connections", "network_newcomers")] *= hosts[:, None]
    rows.X[:, COLUMN["source_network_share"]], rows.X[:, COLUMN["network_spread_2s"]] = 0, 0.99
    return rows.take(_could_be_flood(rows.X))


def _amid_other_work(rows: Dataset) -> Dataset:
    """The scanner's address is also a gateway's, whose other connections succeed."""
    rows = _half(rows.take(rows.labels == "probe"))
    rows.X[:, _named("source_failed_share", "source_miss_share")] *= _DILUTION
    return rows


def _logins_apart(rows: Dataset) -> list[Dataset]:
    """The same sessions, good or bad: one an hour, from the addresses of a network, and each from its own."""
    X = rows.X
    is_short = (
        (X[:, COLUMN["login_port"]] > 0) & (X[:, COLUMN["closed"]] > 0) & (X[:, COLUMN["channel_streak"]] > 0)
    )
    logins = _half(rows.take(is_short & np.isin(rows.labels, ("normal", "r2l"))))
    hourly, subnet, crowd = (logins.take(np.arange(first, len(logins), 3)) for first in range(3))
    variety = [1 - each.X[:, COLUMN["channel_alike_share_4h"]] for each in (subnet, crowd)]
    for each, lately in ((hourly, 3), (subnet, 1), (crowd, 1)):
        each.X[:, _named("channel_short_2", "source_logins_2")] = 1
        each.X[:, _named("channel_short_4h", "source_logins_4h", "channel_streak")] = lately
        each.X[:, COLUMN["channel_alike_share_2m"]] = 0
        each.X[:, COLUMN["channel_alike_share_4h"]] *= lately > 1
        each.X[:, _named("subnet_connections_4h", "subnet_newcomers_4h", "service_connections_4h")] = 1
    hourly.X[:, COLUMN["channel_streak"]] = np.resize(_CROWD_SIZES, len(hourly))
    for each, owner, unlike in zip((subnet, crowd), ("subnet", "service"), variety, strict=True):
        sizes = np.resize(_CROWD_SIZES, len(each))[:, None]
        each.X[:, _named(f"{owner}_connections_4h", f"{owner}_newcomers_4h")] = sizes
        each.X[:, COLUMN[f"{owner}_variety_4h"]] = unlike
    return [each.take(_could_be_guessing(each.X)) for each in (hourly, subnet, crowd)]


def _gentler(floods: Dataset, factor: float) -> Dataset:
    """The site's own traffic stays as it is, so a gentler flood stands out less."""
    rows = _scaled(floods, factor)
    growth, shares = rows.X[:, COLUMN["target_growth"]], rows.X[:, _FAILED_SHARES]
    growth -= np.maximum(growth - 1, 0) * (1 - factor)
    rows.X[:, _FAILED_SHARES] = factor * shares / (factor * shares + 1 - shares)
    return rows


def _scaled(rows: Dataset, factor: float) -> Dataset:
    """With their counts scaled. A count of 1 is the row itself, and stays."""
    rows = _half(rows)
    X = rows.X
    # A busier site usually answers more, too, unless the recording shows it answering nothing.
    is_new = X[:, COLUMN["target_surge"]] == X[:, COLUMN["target_failed_2s"]]
    X[is_new | (factor < 1), COLUMN["target_surge"]] *= factor
    X[:, _VOLUMES] = np.where(X[:, _VOLUMES] > 1, np.ceil(X[:, _VOLUMES] * factor), X[:, _VOLUMES])
    return rows


def _half(rows: Dataset) -> Dataset:
    """A copy of every second row, so that a variation weighs half as much as its original."""
    return rows.take(np.arange(0, len(rows), 2))
