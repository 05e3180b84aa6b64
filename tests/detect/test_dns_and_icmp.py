"""Tunnels and generated names, from packets to incidents."""

import base64
import random
import string

import pytest

from cloudidsd.incidents.site import Site, parse_networks
from cloudidsd.units import SECOND
from tests.protocols.samples import dns
from tests.traffic import Traffic, icmp, ip, udp

HOST, RESOLVER, FAR = "10.0.0.5", "10.0.0.2", "203.0.113.9"
TXT, NO_SUCH_NAME = 16, 3
WORDS = ["river", "stone", "market", "garden", "signal", "paper", "winter", "travel", "orange", "harbour"]


@pytest.fixture
def chance():
    return random.Random(0)


def ask(traffic, names, gap, kind=1, answers=("192.0.2.1",), result=0, client=HOST, server=RESOLVER):
    for number, name in enumerate(names):
        port, answer = (
            1024 + number,
            dns(name.encode(), kind, answers=() if result else answers, result=result),
        )
        query = ip(client, server, udp(port, 53, dns(name.encode(), kind)))
        traffic.add(query, ip(server, client, udp(53, port, answer)), at=number * gap)
    return traffic


def encoded(chance, size):
    return base64.b32encode(chance.randbytes(size)).decode().strip("=").lower()


def letters(chance, size):
    return "".join(chance.choices(string.ascii_lowercase, k=size))


def found(traffic, home=HOST, **options):
    site = Site(parse_networks([home]), minimums=options.pop("minimums", {}))
    kinds = ("dns_tunnel", "dga", "icmp_tunnel")
    return [each for each in traffic.replay(site, **options).incidents if each.kind in kinds]


def test_a_tunnel_is_named_by_its_domain_within_seconds_however_it_is_batched(chance):
    names = [f"{encoded(chance, 35)}.{encoded(chance, 35)}.t.example.co.uk" for _ in range(60)]
    traffic = ask(Traffic(), names, 1, TXT, [b"x" * 80])
    (tunnel,) = found(traffic)
    assert (tunnel.kind, tunnel.attacker, tunnel.target, tunnel.priority) == (
        "dns_tunnel",
        HOST,
        RESOLVER,
        "medium",
    )
    assert tunnel.details == {"domain": "example.co.uk", "names": 60, "name_bytes": 60 * 112 + 1}
    assert tunnel.opened_at - tunnel.first_seen < 10 * SECOND and tunnel.drivers
    assert found(traffic, batch_size=7) == [tunnel]
    assert found(traffic, minimums={"dns_tunnel_names": 61}) == found(traffic, home=RESOLVER) == []


@pytest.mark.parametrize("size", [1, 4, 35])
@pytest.mark.parametrize("result", [0, NO_SUCH_NAME])
def test_a_leak_of_one_byte_a_second_is_found_within_an_hour(chance, size, result):
    names = [f"{encoded(chance, size)}.{number}.example.com" for number in range(3600 // size)]
    assert [each.kind for each in found(ask(Traffic(), names, size, result=result))] == ["dns_tunnel"]


def test_a_tunnel_needs_no_domain(chance):
    names = [f"tool.{chance.randbytes(20).hex()}" for _ in range(100)]
    (tunnel,) = found(ask(Traffic(), names, 0.5, TXT, [b"x" * 30], server=FAR))
    assert (tunnel.target, "domain" in tunnel.details) == (FAR, False)


@pytest.mark.parametrize(
    "name",
    [
        lambda chance: ".".join(map(str, chance.randbytes(4))) + ".zen.example.org",
        lambda chance: ".".join(chance.randbytes(16).hex()) + ".ip6.arpa",
        lambda chance: f"{encoded(chance, 9)}.cloudfront.net.default.svc.cluster.local",
        lambda chance: f"{'-'.join(chance.sample(WORDS, 3))}.blog.example.com",
        lambda chance: f"{''.join(chance.sample(WORDS, 3))}.com",
        lambda chance: letters(chance, 12),
    ],
    ids=["blocklist", "reverse", "search path", "crawler", "dead links", "a browser's probes"],
)
def test_look_alikes_are_silent(chance, name):
    assert found(ask(Traffic(), [name(chance) for _ in range(600)], 0.5, result=NO_SUCH_NAME)) == []


def test_generated_domains_are_found_amid_others_that_exist(chance):
    traffic = ask(Traffic(), [f"{letters(chance, 14)}.net" for _ in range(100)], 2, result=NO_SUCH_NAME)
    ask(traffic, [f"{''.join(chance.sample(WORDS, 3))}.com" for _ in range(900)], 0.21)
    (search,) = found(traffic)
    assert (search.kind, search.attacker, search.target) == ("dga", HOST, RESOLVER)
    assert 90 <= search.details["missing_domains"] <= 100
    assert found(ask(Traffic(), [f"{letters(chance, 14)}.net" for _ in range(100)], 2)) == []


def echoes(chance, client, server, sizes, *, own_replies):
    traffic = Traffic()
    for number, size in enumerate(sizes):
        payload = chance.randbytes(size)
        reply = chance.randbytes(chance.randint(40, 900)) if own_replies else payload
        traffic.add(
            ip(client, server, icmp(8, 0, payload)), ip(server, client, icmp(0, 0, reply)), at=number / 2
        )
    return traffic


@pytest.mark.parametrize("ends", [(HOST, FAR), (FAR, HOST)])
def test_an_icmp_tunnel_is_found_whichever_end_pings(chance, ends):
    sizes = [chance.choice((52, 88, 140, 1000)) for _ in range(60)]
    (tunnel,) = found(echoes(chance, *ends, sizes, own_replies=True))
    assert (tunnel.kind, tunnel.attacker, tunnel.target) == ("icmp_tunnel", HOST, FAR)


def test_pings_with_tokens_and_echoes_of_a_strangers_payloads_are_silent(chance):
    assert found(echoes(chance, HOST, FAR, [56] * 500, own_replies=False)) == []
    sizes = [chance.randint(40, 1400) for _ in range(200)]
    assert found(echoes(chance, FAR, HOST, sizes, own_replies=False)) == []
    forged = Traffic().add(*(ip(FAR, HOST, icmp(0, 0, chance.randbytes(size))) for size in sizes), gap=0.5)
    assert found(forged) == []
