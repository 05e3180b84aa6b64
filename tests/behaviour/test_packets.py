"""From packets to incidents, with no home network stated."""

from tests.traffic import ATTACKER, GOODBYE, HANDSHAKE, PAGE_LOAD, Traffic

VM = "10.0.1.10"


def kinds(traffic):
    return [(each.kind, each.attacker, each.target) for each in traffic.replay().incidents]


def test_a_shell_without_a_prompt_is_reported_at_its_third_command():
    steps = [b"< id\n", b"> uid=33(www-data) gid=33(www-data)\n", "wait 3", b"< pwd\n", b"> /srv\n", "wait 5"]
    steps += [b"< ls -l /srv\n", b"> " + b"-rw-r--r-- 1 root root 0 notes\n" * 20, "wait 60"]
    (shell,) = Traffic().talk(*steps, client=VM, server=ATTACKER, port=4444).replay().incidents
    assert (shell.kind, shell.priority) == ("reverse_shell", "high")
    assert shell.opened_at - shell.first_seen < 9e9


def test_a_pools_login_is_reported_and_only_for_our_hosts():
    login = b'> {"id":1,"method":"mining.subscribe","params":["lab/1"]}\n'
    traffic = Traffic().talk(login, client=VM, server=ATTACKER, port=3333).talk(login, port=3333)
    assert kinds(traffic) == [("mining", VM, ATTACKER)]


def test_a_beacon_with_jitter_is_found_amid_the_hosts_other_calls():
    traffic = Traffic()
    for at in (traffic.random.uniform(5, 15, 20)).cumsum():
        traffic.dialogue(PAGE_LOAD, VM, ATTACKER, 8080, at=at)
    for at in traffic.random.uniform(0, 200, 300):
        traffic.dialogue(PAGE_LOAD, VM, port=443, at=at)
    assert kinds(traffic) == [("beacon", VM, ATTACKER)]


def test_an_upload_to_a_scanner_needs_no_history_and_is_counted_once():
    part = ", > PA 60000 lost" * 199 + ", > PA 100, < A, wait 40"
    script = f"{HANDSHAKE}{part * 6}, {GOODBYE}"
    assert kinds(Traffic().dialogue(script, VM, ATTACKER, 443)) == []
    traffic = Traffic().scan(range(1, 1001), target=VM).dialogue(script, VM, ATTACKER, 443, at=30)
    scan, sent = traffic.replay().incidents
    assert (scan.kind, sent.kind) == ("port_scan", "exfiltration") and "71.6 MB" in sent.explanation
