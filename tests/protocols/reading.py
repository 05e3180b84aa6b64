from ipaddress import ip_network

import numpy as np

from cloudidsd.connections.records import RECORD
from cloudidsd.connections.tracker import Tracker
from cloudidsd.protocols.exchanges import BURST, EXCHANGE
from cloudidsd.protocols.traffic import read_frames
from tests.traffic import CLIENT, SERVER, Traffic, batches, ip, udp


def read(traffic, *, proxies=(), snap=65_535, batch_size=8192, bursts=False):
    """The records and the exchanges."""
    frames = traffic.whole()
    frames.index["captured"] = np.minimum(frames.index["captured"], snap)
    tracker, networks = Tracker(1 << 16, every_end=True), list(map(ip_network, proxies))
    readings = list(read_frames(batches(frames, batch_size), tracker, networks))
    records = np.concatenate([np.zeros(0, RECORD), *(each.records for each in readings)])
    rows = np.concatenate([np.zeros(0, EXCHANGE), *(each.exchanges for each in readings)])
    return records, rows[(rows["kind"] == BURST) == bursts]


def said(*steps, port=7777, **options):
    """Of one conversation, on a port that tells nothing: its record and its exchanges."""
    (record,), rows = read(Traffic().talk(*steps, port=port), **options)
    return record, rows


def datagrams(traffic, *steps, client=CLIENT, server=SERVER, port=7777, client_port=40_000):
    for step in steps:
        ends = [(client, client_port), (server, port)][:: 1 if step[:1] == b">" else -1]
        traffic.add(ip(ends[0][0], ends[1][0], udp(ends[0][1], ends[1][1], step[2:])))
    return traffic


def columns(rows, *names):
    return [tuple(row[name].item() for name in names) for row in rows]
