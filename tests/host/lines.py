"""A line of each sort of log. Times are seconds from the start."""

import json
from datetime import UTC, datetime

from cloudidsd.units import SECOND
from tests.traffic import ATTACKER, START


def _moment(at):
    return datetime.fromtimestamp(START / SECOND + at, UTC)


def access(at, target, status=200, *, client=ATTACKER, method="GET", user="-", agent="-", forwarded="-"):
    request = f'"{method} {target} HTTP/1.1" {status} 153 "-" "{agent}" "{forwarded}"'
    return f"{client} - {user} [{_moment(at):%d/%b/%Y:%H:%M:%S %z}] {request}\n"


def caddy(at, target, status=200, *, client=ATTACKER, method="GET", agent="", forwarded=""):
    headers = {"User-Agent": [agent], "X-Forwarded-For": [forwarded]}
    request = {
        "remote_ip": client,
        "remote_port": "4000",
        "method": method,
        "uri": target,
        "headers": headers,
    }
    entry = {"level": "info", "ts": START / SECOND + at, "logger": "http.log.access.log0", "request": request}
    return json.dumps(entry | {"user_id": "", "size": 153, "status": status}) + "\n"


def syslog(at, message, program="sshd[77]"):
    return f"{_moment(at).isoformat()} vm {program}: {message}\n"


def journal(at, message, **more):
    entry = {"__REALTIME_TIMESTAMP": str(round(START / 1000 + at * 1e6)), "SYSLOG_IDENTIFIER": "sshd-session"}
    return json.dumps(entry | {"_UID": "0", "MESSAGE": message} | more) + "\n"
