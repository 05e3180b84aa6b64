"""The limits that docs/limits.md states are the code's, and passing them costs only a counted skip."""

import json
import re
import resource
import struct

import numpy as np

from cloudidsd.connections.tracker import FAILURE_RATE, MAX_CONNECTIONS
from cloudidsd.decode import clock, fragments, links, tunnels
from cloudidsd.decode.ip import MAX_EXTENSION_HEADERS
from cloudidsd.features import channels, kdd, sampler, sources, targets
from cloudidsd.incidents import admission, table
from cloudidsd.model import archive
from cloudidsd.protocols import dialogues, drafts, http, names, reader, streams
from tests import traffic as t
from tests.conftest import ROOT
from tests.decode.test_layers import with_extensions

STATED = {
    "Link headers": links.MAX_LINK_HEADERS,
    "IPv6 extension headers": MAX_EXTENSION_HEADERS,
    "Tunnels": tunnels.MAX_TUNNEL_DEPTH,
    "Pieces": fragments.MAX_PIECES,
    "`connections`": MAX_CONNECTIONS,
    "`fragments`": fragments.MAX_DATAGRAMS,
    "`sources`": sources.MAX_SOURCES,
    "`contacts`": sources.MAX_CONTACTS,
    "`channels`": channels.MAX_CHANNELS,
    "`targets`": targets.MAX_TARGETS,
    "`hosts`": kdd.MAX_HOSTS,
    "`dialogues`": reader.MAX_DIALOGUES,
    "`exchanges`": drafts.MAX_DRAFTS,
    "`messages`": reader.FORGEABLE_RATE,
    "`names`": names.MAX_ADDRESSES,
    "`records`": FAILURE_RATE,
    "A line, TLS hello": dialogues.LONGEST_MESSAGE,
    "Messages in one segment": streams.MOST_MESSAGES,
    "A form": http.FORM_BYTES,
    "`snapshots`": sampler.MAX_PER_TICK,
    "`incidents`": admission.BURST,
    "Open incidents": table.MAX_OPEN,
    "Interfaces whose clocks": clock.MAX_TIME_LINES,
    "A bundle, decompressed": archive.MAX_BYTES >> 20,
}


def test_the_manual_states_the_codes_limits():
    page = (ROOT / "docs/limits.md").read_text()
    first_numbers = {
        name: re.search(rf"^\| {name}[^|]*\|\D*([\d,]*\d)", page, re.MULTILINE)[1] for name in STATED
    }
    assert first_numbers == {name: f"{limit:,}" for name, limit in STATED.items()}


def capped():
    """Room to compile in, and far too little for anything that grows with each header."""
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (240,) * 2)


def test_packets_far_past_every_limit_are_counted_under_a_cap_on_memory_and_time(cloudidsd, tmp_path):
    nested = packet = t.ip(t.ATTACKER, t.SERVER, t.udp(1, 2))
    for _ in range(3000):
        nested = t.ip(t.ATTACKER, t.SERVER, t.Segment(4, nested))
    chained = t.ip("2001:db8::1", "2001:db8::2", with_extensions(t.udp(1, 2), 8000))
    tagged = bytes(12) + struct.pack("!HH", 0x8100, 1) * 16_000 + t.ethernet(packet)[12:]
    crumbs = t.fragments(t.ATTACKER, t.SERVER, t.udp(1, 2, 64_000 - 8), 8)
    frames = [*[tagged, t.ethernet(nested), t.ethernet(chained)] * 50, *map(t.ethernet, crumbs)]
    capture = t.write(t.frames_of(frames, times=t.START + np.arange(len(frames))), tmp_path / "deep.pcap")

    finished = cloudidsd("replay", capture, "--stats", tmp_path / "stats.json", preexec_fn=capped)
    assert finished.returncode == 0, finished.stderr
    skipped = json.loads((tmp_path / "stats.json").read_text())["skipped"]
    assert (skipped["too_deep"], skipped["too_many_fragments"]) == (150, 8000 - fragments.MAX_PIECES)
