"""Putting traffic into a history, and asking it."""

import json
from collections import Counter
from ipaddress import ip_network

import numpy as np
from typer.testing import CliRunner

from cloudidsd.cli import app
from cloudidsd.connections.records import RECORD
from cloudidsd.decode.addresses import IPV4_MAPPED, address_halves
from cloudidsd.incidents.findings import Findings
from cloudidsd.incidents.site import Site
from cloudidsd.replaying import replay_frames
from cloudidsd.units import SECOND
from tests.traffic import SERVER, START, default_bundle

HOME = Site((ip_network(SERVER), ip_network("2001:db8::1"), ip_network("10.0.0.0/24")))


def store(traffic, directory, site=HOME):
    replay_frames(traffic.frames(), default_bundle(), site, directory)


def visits(count, first="32.0.0.0", *, at=0, failed=False):
    """Records of one connection each, from consecutive addresses, a millisecond apart."""
    rows = np.zeros(count, RECORD)
    rows["src_low"] = IPV4_MAPPED + int(ip_network(first)[0]) + np.arange(count)
    rows["dst_high"], rows["dst_low"] = address_halves(SERVER)
    rows["start"] = rows["last"] = START + at * SECOND + np.arange(count) * SECOND // 1000
    rows["protocol"], rows["dst_port"], rows["is_final"], rows["failed"] = 6, 443, True, failed
    rows["src_port"] = np.random.default_rng(0).integers(32768, 61000, count)
    rows["src_packets"], rows["dst_packets"], rows["src_bytes"] = 1, not failed, 100 * (not failed)
    rows["proven"] = not failed
    return Findings([], [], [rows], site=HOME)


def ask(directory, *words):
    done = CliRunner().invoke(app, [*map(str, words), "--state-dir", str(directory)], catch_exceptions=False)
    return done.stdout


def lines(directory, *words):
    return list(map(json.loads, ask(directory, *words, "--json").splitlines()))


def totals(directory, *networks):
    """Connections, bytes in and bytes out, by peer, direction and service."""
    found = [line for each in networks or ("0.0.0.0/0", "::/0") for line in lines(directory, "history", each)]
    keys = [(each["peer"], each["direction"], each["proto"], each["port"]) for each in found]
    assert set(Counter(keys).values()) <= {1}
    counts = ((each["connections"], each["bytes_in"], each["bytes_out"]) for each in found)
    return dict(zip(keys, counts, strict=True))


def connections(directory, network="0.0.0.0/0"):
    return sum(each["connections"] for each in lines(directory, "history", network))
