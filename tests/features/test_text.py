"""What `extract` writes."""

import csv
from ipaddress import IPv6Address

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloudidsd.features.catalog import FEATURE_NAMES, FEATURES
from cloudidsd.features.extractor import connection_records
from cloudidsd.features.snapshots import join
from cloudidsd.units import SECOND
from tests.seeded import seeded
from tests.traffic import CLIENT, GOODBYE, HANDSHAKE, PAGE_LOAD, SERVER, Traffic, icmp, ip, udp

GROUPS = st.lists(st.sampled_from([0, 0, 0, 1, 0x20, 0xA0B, 0x8000, 0xFFFF]), min_size=8, max_size=8)
IPV6 = GROUPS.map(lambda groups: IPv6Address(np.array(groups, ">u2").tobytes()))


@seeded(25)
@given(st.lists(IPV6.filter(lambda address: not address.ipv4_mapped) | st.ip_addresses(v=4), min_size=40))
def test_addresses_read_as_ipaddress_writes_them(addresses):
    texts = list(map(str, addresses))
    traffic = Traffic().add(*(ip(text, text, udp(30_000 + number, 9)) for number, text in enumerate(texts)))
    assert [(row["orig_h"], row["resp_h"]) for row in traffic.rows("zeek")] == [
        (text, text) for text in texts
    ]
    assert [(row["src_ip"], row["dest_ip"]) for row in traffic.rows("csv")] == [
        (text, text) for text in texts
    ]


def test_every_pattern_of_zero_groups_is_shortened_as_ipaddress_does():
    texts = [str(IPv6Address(":".join(f"{bits:08b}"))) for bits in range(256)]
    rows = Traffic().add(*(ip(text, "::1", udp(30_000, 9)) for text in texts)).rows()
    assert [row["orig_h"] for row in rows] == texts


def mixed_traffic():
    traffic = Traffic().scan(range(1, 200), open_ports=[22]).syn_flood(300)
    for _ in range(20):
        traffic.dialogue(PAGE_LOAD, gap=0.0137)
    return traffic.add(*[ip(CLIENT, SERVER, icmp(8, 0, 56)), ip(SERVER, CLIENT, icmp(0, 0, 56))] * 3)


def test_csv_reads_back_as_the_features_that_a_model_is_given():
    traffic = mixed_traffic()
    rows, records = traffic.rows("csv"), join(list(connection_records(traffic.frames())))
    read = [
        [one.values.index(row[one.name]) if one.values else row[one.name] for one in FEATURES] for row in rows
    ]
    assert len(rows) == 520
    assert (np.array(read, np.float64).astype(np.float32) == records.features).all()


@pytest.mark.parametrize(
    ("start", "text"),
    [
        (0, "0.000000"),
        (5_000_007_000, "5.000007"),
        (1_999_999_600, "2.000000"),
        (2**32 * SECOND - 1000, "4294967295.999999"),
    ],
)
def test_start_times(start, text):
    assert Traffic(start).add(ip(CLIENT, SERVER, udp(1, 2)), at=0).rows("csv")[0]["start"] == text


@pytest.mark.parametrize("layout", ["csv", "kdd"])
def test_large_byte_counts_are_exact(layout):
    (row,) = Traffic().dialogue(f"{HANDSHAKE}, < PA 123456789 lost, > A, {GOODBYE}").rows(layout)
    assert row["dst_bytes"] == "123456789"


def test_kdd_has_a_row_for_each_icmp_message_and_calls_datagrams_sf():
    query = ip(CLIENT, SERVER, udp(40_000, 53, 30))
    pings = [ip(CLIENT, SERVER, icmp(8, 0, 56)), ip(SERVER, CLIENT, icmp(0, 0, 56))] * 2
    rows = Traffic().add(*pings, query, ip(SERVER, CLIENT, icmp(3, 3, query[:28])), gap=1).rows("kdd")
    assert sorted(",".join(list(row.values())[:6]) for row in rows) == [
        *["0,icmp,eco_i,SF,64,0"] * 2,
        *["0,icmp,ecr_i,SF,64,0"] * 2,
        "0,icmp,urp_i,SF,36,0",
        "0,udp,domain_u,SF,30,0",
    ]


@pytest.mark.parametrize(
    ("layout", "columns"), [("csv", 6 + len(FEATURE_NAMES)), ("kdd", 28), ("kdd41", 41), ("zeek", 13)]
)
def test_the_command_writes_a_header_and_those_rows(cloudidsd, tmp_path, layout, columns):
    traffic = mixed_traffic()
    finished = cloudidsd("extract", traffic.write(tmp_path / "mixed.pcap"), "--format", layout)
    rows = list(csv.DictReader(finished.stdout.splitlines(), delimiter="\t" if layout == "zeek" else ","))
    assert (finished.returncode, len(rows[0]), rows) == (0, columns, traffic.rows(layout))
