"""Each detection beside its look-alikes, on hosts of several ages."""

from dataclasses import replace

import numpy as np
import pytest

from cloudidsd.connections.reports import S0
from cloudidsd.decode.addresses import address_halves
from cloudidsd.decode.packets import UDP
from cloudidsd.protocols import exchanges as x
from cloudidsd.views.eve import eve_record
from lab.hosts.diary import HOST, SITE, Peer
from tests.behaviour.hosts import AGENT, BARE, FAR, NAMED, VAULT, after, found, habits_after, play

WEB = replace(BARE, port=443)
PLAIN = Peer(FAR, 4444, x.UNRECOGNISED)


def checking_in(peer, jitter=0.0, count=20, period=30):
    return lambda host: host.calls(peer, host.clockwork(period, count, jitter), 900, 4300)


def commanded(peer, commands=(3, 7, 16), answers=(54, 9, 1800), **options):
    return lambda host: host.session(peer, [4, 9, 11.5], answers, commands, True, opening=(0, 0), **options)


def driving(host):
    """Our host sends the commands, and the far end is slow to answer."""
    sent, received = np.array([(9, 0, 200, 0, 31, 0, 640, 0), (0, 5, 0, 17, 0, 8, 0, 26)])
    host.session(PLAIN, np.arange(8) * 2, sent, received, received > 0, True, (0, 0))


def uploading(peer, size):
    return lambda host: host.calls(peer, [0], size, 5000, 60)


def mailing(servers):
    def doing(host):
        rows = host.calls(Peer(FAR, 25), np.arange(servers) * 3, 0, 0, state=S0)
        rows["dst_low"] += np.arange(servers)

    return doing


def serving(*clients):
    return lambda host: [host.serves(client, [n * 60], 80, 3000) for n, client in enumerate(clients)]


def told_of_metadata(name):
    def doing(host):
        rows = host.exchanges(x.LOOKUP, Peer("10.0.0.2", 53, x.DNS, name, protocol=UDP), [0])
        rows["address_count"], rows["addresses"][:, 1] = 2, address_halves("169.254.169.254")

    return doing


def two_way(share_times):
    def doing(host):
        jobs = host.at_random(30, 30), 0, 400, True
        host.mixed(replace(NAMED, name="pool.example.net"), jobs, (share_times(host), 215, 85, False))

    return doing


@pytest.mark.parametrize(
    ("days", "doing", "expected"),
    [
        (0, checking_in(BARE), [("beacon", "low")]),
        (0, checking_in(BARE, count=11), []),
        (0, checking_in(BARE, count=200), [("beacon", "medium")]),
        (0, checking_in(NAMED, 0.5), [("beacon", "low")]),
        (0, checking_in(NAMED), []),
        (0, checking_in(Peer("10.0.4.1", 9100, x.HTTP)), []),
        (0, checking_in(Peer(FAR, 123, x.UNRECOGNISED, protocol=UDP)), []),
        (0, lambda host: host.calls(BARE, host.clockwork(10, 100), 0, 0, state=S0), []),
        (0, lambda host: host.session(PLAIN, host.clockwork(5, 20, 0.5), 150, 0), [("beacon", "low")]),
        (2, checking_in(NAMED), [("beacon", "low")]),
        (2, checking_in(WEB, 0.5), [("beacon", "medium")]),
        (2, checking_in(AGENT, 0.5), []),
        (0, commanded(PLAIN, is_text=True), [("reverse_shell", "high")]),
        (
            0,
            lambda host: host.session(PLAIN, [4, 9], (9, 800), (7, 16), True, True, (54, 3)),
            [("reverse_shell", "high")],
        ),
        (0, driving, []),
        (0, commanded(BARE, (25, 29, 38), (76, 31, 1822)), [("reverse_shell", "medium")]),
        (0, commanded(PLAIN, (300, 90, 700), (4, 4, 4)), []),
        (0, lambda host: host.session(BARE, [0.5, 0.9, 1.3], (122, 522, 431), (3547, 47, 96), True), []),
        (2, commanded(AGENT, (25, 29, 38), (76, 31, 1822)), []),
        (
            0,
            lambda host: host.exchanges(x.MINING, replace(PLAIN, service=x.STRATUM), [0]),
            [("mining", "high")],
        ),
        (0, two_way(lambda host: host.at_random(20, 30)), [("mining", "medium")]),
        (0, two_way(lambda host: host.clockwork(20, 30)), []),
        (0, uploading(WEB, 5e8), []),
        (2, uploading(WEB, 5e8), [("exfiltration", "medium")]),
        (2, uploading(WEB, 4e7), []),
        (2, uploading(Peer("10.0.9.9"), 5e9), []),
        (2, uploading(VAULT, 5e9), []),
        (9, uploading(VAULT, 5e9), [("unusual_outbound", "low")]),
        (9, uploading(VAULT, 6e8), []),
        (9, uploading(NAMED, 3e8), [("exfiltration", "low")]),
        (9, uploading(NAMED, 5e9), [("exfiltration", "medium")]),
        (0, mailing(50), []),
        (0, mailing(120), [("spam", "medium")]),
        (2, mailing(25), [("spam", "medium")]),
        (2, mailing(10), []),
        (2, uploading(Peer(FAR, 25), 9000), []),
        (0, serving(PLAIN), []),
        (2, serving(PLAIN), [("new_listener", "low")]),
        (2, serving(replace(PLAIN, address="10.0.2.9"), PLAIN), []),
        (2, serving(WEB), []),
        (0, uploading(PLAIN, 100), []),
        (2, uploading(PLAIN, 100), [("unusual_outbound", "low")]),
        (2, uploading(Peer("8.8.8.8", 53, x.DNS, protocol=UDP), 40), [("unusual_outbound", "low")]),
        (2, uploading(Peer(FAR, 853), 400), [("unusual_outbound", "low")]),
        (2, uploading(Peer(FAR, name="mozilla.cloudflare-dns.com"), 400), [("unusual_outbound", "low")]),
        (2, uploading(NAMED, 400), []),
        (0, told_of_metadata("rebind.example.net"), [("unusual_outbound", "medium")]),
        (0, told_of_metadata("metadata.google.internal"), []),
    ],
)
def test_what_is_found(days, doing, expected):
    assert after(days, doing) == expected


def test_a_beacon_of_which_only_the_replies_are_seen_is_one_incident():
    host = play()
    host.calls(Peer(FAR, 80, x.UNRECOGNISED), host.clockwork(27, 3000, 0.12), 0, 137)["src_packets"] = 0
    assert [each.kind for each in found(host)] == ["beacon"]


def test_a_raised_minimum_takes_more_evidence():
    site = replace(SITE, minimums={"beacon_check_ins": 30})
    assert [len(after(0, checking_in(BARE, count=count), site)) for count in (29, 30)] == [0, 1]


def test_a_names_check_ins_count_together_whatever_its_addresses():
    rows = checking_in(NAMED)(host := play(2))
    rows["dst_low"] += np.arange(len(rows))
    (beacon,) = found(host, habits_after(2))
    assert eve_record(beacon)["alert"]["metadata"]["domain"] == [NAMED.name]


def test_our_host_is_the_source_of_all_but_a_listener_and_is_never_banned():
    host = play(2)
    commanded(PLAIN, is_text=True)(host)
    host.serves(replace(PLAIN, port=31337), [60], 80, 3000)
    records = {each.kind: eve_record(each) for each in found(host, habits_after(2))}
    ends = {kind: (record["src_ip"], record["dest_ip"]) for kind, record in records.items()}
    assert (ends["reverse_shell"], ends["new_listener"]) == ((HOST, FAR), (FAR, HOST))
    assert all(each["alert"]["severity"] > 1 for each in records.values())
    assert all(each["alert"]["metadata"]["proven"] == ["false"] for each in records.values())


def test_a_hostile_name_stays_text():
    checking_in(replace(NAMED, name="a\x1b[2J\nb.example"), 0.5)(host := play())
    (beacon,) = found(host)
    assert beacon.explanation.isprintable() and beacon.details["domain"] == r"a\x1b[2J\nb.example"
