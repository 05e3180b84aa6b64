"""replay --log"""

import json

from tests.detect.test_web import WORDLIST
from tests.host.lines import access, caddy, journal, syslog
from tests.traffic import ATTACKER, SERVER, Traffic

MARKER = "marker9f3a"


def attacks(folder):
    """The marker is wherever a secret can be."""
    probes = [access(n / 10, f"{path}?token={MARKER}", 404, agent=MARKER) for n, path in enumerate(WORDLIST)]
    probes.append(access(7, f"/.env;jsessionid={MARKER}?{MARKER}"))
    basic = [access(9, "/admin", 401, client="203.0.113.2", user=f"{MARKER}{n}") for n in range(40)]
    basic += [
        access(10, path, client="203.0.113.2", user=user)
        for path, user in (("/", MARKER), ("/admin", "anna"))
    ]
    form = [
        caddy(n / 20, f"/login?user={MARKER}&password={MARKER}{n}", client="203.0.113.3") for n in range(40)
    ]
    refused = f"Failed password for invalid user {MARKER}{{}} from 203.0.113.{{}} port {{}} ssh2"
    logs = {
        "access.log": [*probes, *basic, f"{MARKER} is no line\n"],
        "caddy.log": form,
        "auth.log": [syslog(n, refused.format(n, 4, 4000 + n)) for n in range(12)],
        "journal.json": [journal(n, refused.format(n, 5, 4000 + n)) for n in range(12)]
        + [journal(13, "Accepted password for pi from 203.0.113.5 port 5000 ssh2")],
    }
    for name, lines in logs.items():
        (folder / name).write_text("".join(lines))
    return [word for name in logs for word in ("--log", folder / name)]


def summary(output):
    alerts = [(each["src_ip"], each["alert"]["metadata"]) for each in map(json.loads, output.splitlines())]
    return sorted(
        (source, *each["kind"], *each["priority"], *each.get("user", ())) for source, each in alerts
    )


def test_logs_give_incidents_and_keep_no_secret(cloudidsd, tmp_path):
    state = tmp_path / "state"
    capture = Traffic().scan(range(1, 200), "203.0.113.6", at=3).write(tmp_path / "scan.pcap")
    options = "--json", "--home-net", SERVER, "--state-dir", state, "--stats", tmp_path / "stats"
    done = cloudidsd("replay", capture, *options, *attacks(tmp_path))
    assert summary(done.stdout) == [
        ("203.0.113.2", "brute_force", "high", "anna"),
        ("203.0.113.3", "brute_force", "low"),
        ("203.0.113.4", "brute_force", "low"),
        ("203.0.113.5", "brute_force", "high", "pi"),
        ("203.0.113.6", "port_scan", "low"),
        (ATTACKER, "web_probe", "high"),
    ]
    stored = [path.read_bytes() for path in (*state.rglob("*"), tmp_path / "stats") if path.is_file()]
    assert any(b"203.0.113.5" in content for content in stored) and "1 line could not be read" in done.stderr
    assert not any(
        MARKER.encode() in content for content in (*stored, done.stdout.encode(), done.stderr.encode())
    )
