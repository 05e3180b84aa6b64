"""Attacks, each beside the harmless traffic that is most like it."""

import struct

import pytest

from cloudidsd.units import SECOND
from tests.traffic import ATTACKER, CLIENT, HANDSHAKE, PAGE_LOAD, SERVER, START, Traffic, icmp, ip, tcp, udp

GREETING = f"{HANDSHAKE}, > PA 40, < PA 13, > A"
STACK_OPTIONS = struct.pack("!BBH", 2, 4, 1460)
CROWDS = {"10.1": 4000, "32.0": 60}


def found(traffic):
    return [(each.kind, each.attacker) for each in traffic.replay().incidents]


def delay(traffic, start=0):
    (incident,) = traffic.replay().incidents
    return (incident.opened_at - START) / SECOND - start


def repeat(traffic, script, count, rate, at=0, sources=(ATTACKER,), **options):
    for number in range(count):
        traffic.dialogue(script, sources[number % len(sources)], at=at + number / rate, **options)
    return traffic


def test_requests_that_are_hung_up_on_are_a_flood_within_a_second():
    traffic = repeat(Traffic(), f"{HANDSHAKE}, > PA 200, > FA, < PA 1400, > R", 1500, 300)
    assert found(traffic) == [("http_flood", ATTACKER)]
    assert delay(traffic) < 1


def test_bots_that_hang_up_are_found_within_a_second_among_more_visitors():
    visitors, bots = ([f"{net}.{n // 250}.{n % 250}" for n in range(many)] for net, many in CROWDS.items())
    traffic = repeat(Traffic(), PAGE_LOAD, 6000, 600, sources=visitors)
    repeat(traffic, f"{HANDSHAKE}, > PA 200, > FA, < PA 1400, > R", 1000, 250, at=5, sources=bots)
    assert [kind for kind, _ in found(traffic)] == ["http_flood"]
    assert delay(traffic, 5) < 1


def test_requests_that_time_out_on_a_stalled_server_are_none():
    script = f"{HANDSHAKE}, > PA 200, < A, wait 1, > FA, wait 0.5, < PA 1400, > R"
    assert found(repeat(Traffic(), script, 1500, 300, sources=[CLIENT])) == []


def test_a_busy_sites_unused_and_cancelled_connections_are_none():
    traffic, visitors = Traffic(), [f"10.1.{number // 250}.{number % 250}" for number in range(4001)]
    repeat(traffic, PAGE_LOAD, 6000, 600, sources=visitors)
    repeat(traffic, f"{HANDSHAKE}, wait 1, > FA, < FA, > A", 2000, 200, sources=visitors[::-1])
    repeat(traffic, f"{HANDSHAKE}, > PA 200, > FA, < PA 1400, > R", 1000, 100, sources=visitors[2000:])
    assert found(traffic) == []


def test_idle_connections_are_reported_within_three_seconds():
    traffic = repeat(Traffic(), f"{HANDSHAKE}, wait 20, > FA, < FA", 600, 2000)
    assert found(traffic) == [("tcp_flood", ATTACKER)]
    assert delay(traffic) < 3


@pytest.mark.parametrize(
    "when_full",
    [
        f"{HANDSHAKE}, > PA 40, < PA 86, < FA, > FA",
        f"{HANDSHAKE}, > PA 40, < A, wait 4, < PA 86, < FA, > FA",
        f"{HANDSHAKE}, > PA 40, < A, wait 20, > FA, < FA",
    ],
    ids=["refuses", "refuses late", "stops answering"],
)
def test_greeted_connections_are_an_attack_once_the_server_is_full(when_full):
    traffic = repeat(Traffic(), f"{GREETING}, wait 25, > FA, < FA", 400, 100, port=5432)
    assert found(traffic) == []
    assert found(repeat(traffic, when_full, 300, 100, at=4, port=5432)) == [("tcp_flood", ATTACKER)]


def knock(traffic, ports, at, target=SERVER, source=CLIENT):
    for port in ports:
        traffic.add(ip(source, target, tcp(40_000 + int(at), port, "S", options=STACK_OPTIONS)), at=at)
    return traffic


def test_the_first_volley_at_a_filtered_host_is_a_scan():
    traffic = knock(Traffic(), range(20, 30), at=0).add(ip(SERVER, CLIENT, udp(1, 2)), at=2)
    assert found(traffic) == [("port_scan", CLIENT)]
    assert delay(traffic) < 1


def test_monitored_ports_that_go_down_are_no_scan():
    ports, traffic = range(8000, 8030), Traffic()
    for port in ports:
        traffic.dialogue(f"{HANDSHAKE}, > FA, < FA", port=port)
    for at in (60, 120, 180):
        knock(traffic, ports, at)
    assert found(traffic) == []
    assert found(knock(traffic, range(9000, 9100), at=240)) == [("port_scan", CLIENT)]


def test_a_busy_clients_scan_is_told_without_its_work():
    traffic = Traffic()
    for number in range(3000):
        traffic.dialogue(PAGE_LOAD, CLIENT, f"10.{number % 60}.0.1", 443, at=number / 50)
    (scan,) = traffic.scan(range(1, 101), CLIENT, at=50).replay().incidents
    assert (scan.kind, scan.target, scan.targets, scan.ports) == ("port_scan", SERVER, 1, 100)


@pytest.mark.parametrize("sources", ["32.0.0.0/20", "32.0.0.0/3"])
def test_syns_with_a_real_stacks_options_are_a_flood_at_a_filtered_port(sources):
    traffic = repeat(Traffic(), PAGE_LOAD, 1000, 100, sources=[f"192.0.2.{host}" for host in range(200)])
    syn = ip(ATTACKER, SERVER, tcp(1, 80, "S", options=STACK_OPTIONS))
    traffic.flood(syn, 10_000, at=5, rate=2500, src=sources, src_port="random", seq="random")
    assert [kind for kind, _ in found(traffic)] == ["syn_flood"]
    assert delay(traffic, 5) < 1


@pytest.mark.parametrize(
    ("size", "sources", "kinds"),
    [
        (150, "32.0.0.0/20", []),
        (1200, "32.0.0.0/20", ["amplification"]),
        (1200, "32.0.0.1/32", ["udp_flood"]),
    ],
    ids=["a resolver", "reflected", "one sender"],
)
def test_dns_answers_on_a_mirror_of_one_side(size, sources, kinds):
    answer = ip(ATTACKER, SERVER, udp(53, 1, size))
    traffic = Traffic().flood(answer, 20_000, rate=5000, src=sources, dst_port="random")
    assert [kind for kind, _ in found(traffic)] == kinds


def test_a_reflection_may_be_aimed_at_a_web_port():
    traffic = Traffic().flood(ip(ATTACKER, SERVER, udp(11_211, 80, 1400)), 20_000, src="32.0.0.0/24")
    assert [kind for kind, _ in found(traffic)] == ["amplification"]


def test_a_peer_that_resets_its_forgotten_connections_is_no_flood():
    reset = ip(CLIENT, SERVER, tcp(5432, 1, "RA"))
    assert found(Traffic().flood(reset, 500, rate=50_000, dst_port="random", seq="random")) == []
    lasting = Traffic().flood(reset, 20_000, rate=5000, dst_port="random", seq="random")
    assert found(lasting) == [("ack_flood", CLIENT)]


def test_retries_to_a_service_that_is_down_are_no_flood():
    syn = ip(CLIENT, SERVER, tcp(1, 8080, "S", options=STACK_OPTIONS))
    assert found(Traffic().flood(syn, 5000, rate=180, src_port="random", seq="random")) == []


def test_a_few_dozen_bots_that_flood_random_ports_are_one_incident():
    syn = ip(ATTACKER, SERVER, tcp(1, 1, "S"))
    traffic = Traffic().flood(syn, 30_000, src="32.0.0.0/27", src_port="random", dst_port="random")
    assert [kind for kind, _ in found(traffic)] == ["syn_flood"]


@pytest.mark.parametrize(("senders", "rate"), [(1, 4000), (30, 400), (90, 700), (150, 3000)])
def test_streams_to_a_collector_on_any_port_are_no_flood(senders, rate):
    sources = [number % senders for number in range(10 * rate)]
    line = ip(CLIENT, SERVER, udp(40_000, 3700, 300))
    assert found(Traffic().flood(line, len(sources), rate=rate, src=[(10 << 24) + n for n in sources])) == []


@pytest.mark.parametrize(("rate", "kinds"), [(100, []), (500, ["icmp_flood"])])
def test_answered_pings_are_a_flood_only_beyond_a_link_tests_rate(rate, kinds):
    traffic = Traffic().flood(ip(CLIENT, SERVER, icmp(8, payload=1400)), 10 * rate, at=0, rate=rate)
    traffic.flood(ip(SERVER, CLIENT, icmp(0, payload=1400)), 10 * rate, at=0.0001, rate=rate)
    assert [kind for kind, _ in found(traffic)] == kinds


def visit(traffic, script, rate, seconds, at=0, network="64"):
    """From a crowd, with SYNs like a real stack's."""
    sources = [f"{network}.{number % 251}.{number % 241}.7" for number in range(int(rate * seconds))]
    return repeat(traffic, script, len(sources), rate, at, sources, syn_options=STACK_OPTIONS)


@pytest.mark.parametrize("rate", [60, 300, 1500])
@pytest.mark.parametrize("lost", [0.2, 1])
def test_visitors_whom_the_replies_do_not_reach_are_no_flood(rate, lost):
    traffic = visit(Traffic(), PAGE_LOAD, rate, 5)
    visit(traffic, "> S, < SA, wait 1, > S again, < SA again, wait 2, > S again", rate * lost, 4, at=5)
    assert found(visit(traffic, PAGE_LOAD, rate * (1 - lost), 4, at=5, network="65")) == []


@pytest.mark.parametrize("rate", [30, 400])
def test_distant_visitors_are_no_flood(rate):
    assert found(visit(Traffic(), "> S, < SA, wait 0.7, > A, > PA 200, < PA 900, > FA, < FA", rate, 4)) == []


@pytest.mark.parametrize(("reset", "kinds"), [("RA", []), ("R", ["syn_flood"])])
def test_only_a_balancers_check_acknowledges_the_handshake_that_it_resets(reset, kinds):
    traffic = visit(Traffic(), f"> S, < SA, > {reset}", 300, 6)
    assert [kind for kind, _ in found(traffic)] == kinds


@pytest.mark.parametrize("usual", [0, 5, 300])
def test_a_trickle_of_forged_syns_is_found_once_it_is_the_size_of_a_flood(usual):
    traffic = visit(visit(Traffic(), PAGE_LOAD, usual, 15), "> S, < SA", 30, 8, at=5, network="32")
    assert 3 < delay(traffic, 5) < 6


@pytest.mark.parametrize(("seconds", "expected"), [(2, []), (8, [("syn_flood", "high", 240)])])
def test_a_trickle_wakes_nobody_until_it_is_the_size_of_a_flood(seconds, expected):
    incidents = visit(Traffic(), "> S, < SA", 30, seconds).replay().incidents
    assert [(each.kind, each.priority, each.packets) for each in incidents] == expected


def test_a_pool_that_opens_at_a_dead_service_is_no_flood():
    assert found(repeat(Traffic(), "> S, < RA", 300, 3000, sources=[CLIENT], syn_options=STACK_OPTIONS)) == []


@pytest.mark.parametrize(("port", "kinds"), [(61_000, ["port_scan"]), (None, [])], ids=["nmap", "a program"])
def test_six_ports_are_a_scan_only_from_one_port(port, kinds):
    traffic = Traffic()
    for number in range(6):
        options = {"client_port": port or 40_000 + number, "syn_options": STACK_OPTIONS}
        traffic.dialogue("> S, < RA", ATTACKER, port=8000 + number, at=number / 10, **options)
    assert [kind for kind, _ in found(traffic)] == kinds


@pytest.mark.parametrize(("rate", "kinds"), [(200, []), (2000, ["udp_flood"])])
def test_a_refused_stream_is_a_flood_only_beyond_a_loggers_rate(rate, kinds):
    line = ip(CLIENT, SERVER, udp(40_000, 8125, 200))
    traffic = Traffic().flood(line, 10 * rate, at=0, rate=rate)
    traffic.flood(ip(SERVER, CLIENT, icmp(3, 3, payload=line[:28])), 10, at=0.0001, rate=1)
    assert [kind for kind, _ in found(traffic)] == kinds


def test_a_visitor_who_is_caught_up_in_a_flood_is_not_named():
    traffic = Traffic().syn_flood(20_000, at=0, rate=2000, dst_port="random")
    traffic.flood(ip(CLIENT, SERVER, tcp(50_000, 80, "R")), 25, at=5.0999, rate=1000)  # the last of its tick
    ((kind, attacker),) = found(traffic)
    assert kind == "syn_flood"
    assert attacker != CLIENT


def opaque(*sizes):
    """The client's, and in turn the server's."""
    return [(b"> ", b"< ")[turn % 2] + bytes(size) for turn, size in enumerate(sizes)]


TLS_HANDSHAKE = (300, 3000, 80, 250)
REQUEST = b"> GET /feed HTTP/1.1\r\nHost: shop.example\r\n"


def trickling(port, *first_steps, clients=(ATTACKER,), **options):
    traffic = Traffic()
    for number in range(100):
        options |= {"client": clients[number % len(clients)], "port": port, "at": number * 0.3}
        traffic.talk(*first_steps, *["wait 5", *opaque(40), "< A"] * 6, **options)
    return traffic


@pytest.mark.parametrize("clients", [[CLIENT], [f"32.0.0.{number + 1}" for number in range(100)]])
@pytest.mark.parametrize(
    ("port", "opening"),
    [
        pytest.param(1883, opaque(30, 4), id="MQTT"),
        pytest.param(8883, opaque(*TLS_HANDSHAKE), id="MQTT in TLS"),
        pytest.param(2003, [b"> web1.load 0.42 1700000000\n", "< A"], id="Graphite"),
        pytest.param(80, [REQUEST + b"\r\n", b"< HTTP/1.1 101 Switching Protocols\r\n\r\n"], id="WebSocket"),
        pytest.param(443, opaque(*TLS_HANDSHAKE, 200, 900, 35), id="HTTP/2"),
    ],
)
def test_small_messages_that_need_no_reply_are_no_flood(port, opening, clients):
    assert found(trickling(port, *opening, clients=clients)) == []


def test_heartbeats_of_sessions_that_began_before_the_capture_are_no_flood():
    assert found(trickling(443, opening="")) == []


@pytest.mark.parametrize(
    ("port", "opening"),
    [
        pytest.param(443, opaque(*TLS_HANDSHAKE, 200), id="in TLS"),
        pytest.param(9123, [REQUEST, "< A"], id="at any port"),
        pytest.param(
            80, [REQUEST + b"\r\n", b"< HTTP/1.1 204 OK\r\n\r\n"] * 4 + [REQUEST], id="after whole ones"
        ),
    ],
)
def test_trickled_requests_are_slow_http(port, opening):
    assert found(trickling(port, *opening)) == [("slow_http", ATTACKER)]
