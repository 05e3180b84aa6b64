import gzip
import random
from ipaddress import ip_address, ip_network

import numpy as np
import pytest

from cloudidsd.decode.addresses import address_halves
from cloudidsd.errors import InputError
from cloudidsd.lists import reading

LISTED, OTHER = "203.0.113.7", "198.51.100.1"


@pytest.fixture
def read(tmp_path):
    def read(content):
        (path := tmp_path / "list").write_bytes(content.encode() if isinstance(content, str) else content)
        return reading.read_list(path)

    return read


def holds(found, *addresses, port=443):
    high, low = np.array([address_halves(each) for each in addresses]).T
    return found.holds(high, low, np.full(len(addresses), port, np.uint16)).tolist()


def names(found, *asked):
    return (found.domain_starts(np.array([each.encode() for each in asked])) >= 0).tolist()


@pytest.mark.parametrize(
    "content",
    [
        f"# Feodo Tracker\n# DstIP\n{LISTED}\n# END 1 entries",
        f"\ufeff{LISTED}\r\n\r\n",
        gzip.compress(LISTED.encode(), mtime=0),
        "; Spamhaus DROP\n203.0.113.0/24 ; SBL1\n",
        '{"cidr":"203.0.113.0/24","sblid":"SBL1"}\n{"type":"metadata","terms":"https://example.org/"}\n',
        f'[{{"ip_address": "{LISTED}", "port": 443, "reporter": "{OTHER}"}}]',
        f'["{LISTED}"]',
        '# "first_seen_utc","ioc_id","ioc_value","malware","reference"\n'
        f'"2025-01-31 22:00:00", "1", "{LISTED}:443", "win.x", "{OTHER}"\n',
        f"seen;IP;by\n2025-01-31;{LISTED};{OTHER}\n",
        f'2025-01-31 22:00:00,"{LISTED}",443,Emotet\n',
        f"ExitNode 0011BD\nPublished 2025-01-31 22:00:00\nExitAddress {LISTED} 2025-01-31 23:00:00\n",
        "203.0.113.0\t203.0.113.255\t64500\tZZ\tEXAMPLE\n",
        "203.0.113.1 - 203.0.113.9\n",
        "203.0.113.1-203.0.113.9\n",
        f"192.0.2.1, {LISTED}\n",
        f"{LISTED}\t7\n",
        f"{LISTED}#scanner\n",
        "hxxp://203[.]0[.]113[.]7/bin.sh\n",
        f"::ffff:{LISTED}\n",
    ],
)
def test_formats_of_addresses(read, content, caplog):
    assert holds(read(content), LISTED, OTHER) == [True, False]
    assert not caplog.messages


@pytest.mark.parametrize(
    "content",
    [
        "Evil.Example.\n",
        "*.evil.example # since May\n",
        "127.0.0.1 localhost.localdomain\n0.0.0.0\tevil.example\n",
        "0.0.0.0 a.test evil.example\n",
        "! Title\n||evil.example^\n@@||good.example^\n",
        "https://evil.example/\nhttps://good.example/user/malware.exe\n",
        "domain,reference\nevil[.]example,good.example\n",
    ],
)
def test_a_domain_covers_its_subdomains_and_nothing_else(read, content):
    found = read(content)
    assert names(found, "evil.example", "a.b.evil.example") == [True] * 2
    assert names(found, "devil.example", "evil.example.org", "good.example", "example", "") == [False] * 5
    assert holds(found, "0.0.0.0", "127.0.0.1") == [False] * 2


def test_an_international_name_is_matched_as_dns_spells_it(read):
    assert names(read("bücher.example"), "xn--bcher-kva.example") == [True]


def test_an_entry_with_a_port_is_for_that_port(read):
    found = read(f"{LISTED}:4444\n[2001:db8::1]:4444\n")
    assert holds(found, LISTED, "2001:db8::1", port=4444) + holds(found, LISTED) == [True, True, False]


def test_whole_private_ranges_are_left_out_and_single_addresses_are_not(read):
    found = read("0.0.0.0/0\n10.0.0.0/8\n224.0.0.0/3\n::/0\n192.168.1.5\n")
    assert holds(found, "10.1.2.3", "224.0.0.251", OTHER, "2001:db8::1", "192.168.1.5") == [False] * 4 + [
        True
    ]


@pytest.mark.parametrize(
    ("base", "bits"), [("203.0.0.0", 32), ("2001:db8::", 128), ("a001:db8::ff00:0:0:0", 128)]
)
def test_overlapping_networks_agree_with_ipaddress(read, monkeypatch, base, bits):
    monkeypatch.setattr(reading, "_BLOCK", 64)
    chance = random.Random(bits)
    near = [ip_address(base) + chance.getrandbits(chance.randrange(1, bits // 2 + 5)) for _ in range(400)]
    networks = [
        ip_network(
            (each, bits - chance.randrange(max((int(each) - int(ip_address(base))).bit_length() - 1, 1))),
            False,
        )
        for each in near[:30]
    ]
    probes = [*near, *(each[end] + step for each in networks for end in (0, -1) for step in (-1, 0, 1))]
    expected = [any(probe in each for each in networks) for probe in probes]
    assert holds(read("\n".join(map(str, networks))), *map(str, probes)) == expected
    assert not all(expected)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<html>\n<body>Too many requests</body>\n", "no known format"),
        (LISTED.encode("utf-16"), "not UTF-8"),
        ('{"cidr": ', "not valid JSON"),
        ('{"peer": "203.0.113.7"}', "no address or domain"),
        (gzip.compress(b"203.0.113.7\n" * 99, mtime=0)[:-9], "cut off"),
        ("203.0.113.7\n" * 100_000, "larger than the limit"),
    ],
    ids=range(6),
)
def test_what_is_no_list_is_refused(read, monkeypatch, content, cause):
    monkeypatch.setattr(reading, "MAX_BYTES", 1 << 20)
    with pytest.raises(InputError, match=cause):
        read(content)


def test_a_bad_line_is_named_and_an_empty_list_is_fine(read, caplog):
    assert len(read(f"{LISTED}\n203.0.113.300\n203.0.113.0/33\n")) == 1
    assert "passed over 2 of its lines, such as '203.0.113.300'" in caplog.text
    assert len(read("# nothing today\n")) == len(read('"ip","port"\n')) == 0
