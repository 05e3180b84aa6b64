"""Who has been logged in over SSH for a while, here or on a machine whose traffic we see."""

import math
import re
import time
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from cloudidsd.decode.addresses import address_text
from cloudidsd.features.snapshots import Snapshots
from cloudidsd.response.programs import run
from cloudidsd.response.settings import ResponseSettings
from cloudidsd.units import SECOND

SSH_PORT = 22
SSHD_FOLDER = Path("/etc/ssh")
SEEN_FOR_SECONDS = 3600
"""How long a session that was seen on the wire counts as open. An idle one shows nothing there."""
MAX_SEEN = 4096
_PORT_LINE = re.compile(
    r'^\s*(?:port[\s=]+"?|listenaddress[\s=]+\S*[^:\s]:)(\d{1,5})"?\s*(?:#.*)?$', re.I | re.M
)
_PORTS = range(1, 1 << 16)


def ssh_ports(settings: ResponseSettings, folder: Path = SSHD_FOLDER) -> frozenset[int]:
    ports = {SSH_PORT, *settings.ssh_ports}
    for file in (folder / "sshd_config", *folder.glob("sshd_config.d/*.conf")):
        with suppress(OSError):
            ports.update(map(int, _PORT_LINE.findall(file.read_text(errors="replace"))))
    return frozenset(port for port in ports if port in _PORTS)


class SshSessions:
    """Where a session's age is in doubt, it is taken to be old."""

    def __init__(self, settings: ResponseSettings) -> None:
        self._began: dict[tuple[str, str], float] = {}
        self._polled_at = -math.inf
        self._seen: dict[str, tuple[float, float]] = {}  # when last seen, and when the oldest began
        self.configure(settings)

    def configure(self, settings: ResponseSettings) -> None:
        self._ports, self._long_seconds = ssh_ports(settings), settings.ssh_seconds

    def observe(self, snapshots: Snapshots) -> None:
        """On the capture thread. This is what shows forwarded sessions."""
        subjects = snapshots.subjects
        long = subjects["duration"] >= self._long_seconds * SECOND
        if not long.any():
            return
        subjects = subjects[long & subjects["proven"] & (subjects["dst_bytes"] > 0)]
        for port in self._ports:
            sessions = subjects[subjects["dst_port"] == port][["src_high", "src_low", "duration"]]
            for high, low, duration in sessions.tolist():
                now, address = time.monotonic(), address_text(high, low)
                seen_at, began = self._seen.get(address, (-math.inf, now))
                earlier = began if now - seen_at < SEEN_FOR_SECONDS else now
                self._seen[address] = now, min(earlier, now - duration / SECOND)
        while len(self._seen) > MAX_SEEN:
            del self._seen[min(self._seen, key=self._seen.__getitem__)]

    def poll(self) -> None:
        """The kernel keeps no socket's age, so call this regularly."""
        now, ports = time.monotonic(), " or ".join(f"sport = :{port}" for port in self._ports)
        listing = run("ss", "--no-header", "--tcp", "--numeric", "state", "established", f"( {ports} )")
        ends = [(words[-2], words[-1]) for words in map(str.split, listing.splitlines()) if words]
        self._began = {pair: self._began.get(pair, self._polled_at) for pair in ends}
        self._polled_at = now

    def protects(self, address: str, seconds_ago: float = 0) -> bool:
        """Whether it has a session that was already long so many seconds ago."""
        now = time.monotonic()
        seen_at, began = self._seen.get(address, (-math.inf, 0))
        latest = now - seconds_ago - self._long_seconds
        if now - seen_at < SEEN_FOR_SECONDS and (began <= latest or not seconds_ago):
            return True
        return any(began <= latest and _host(peer) == address for (_, peer), began in self._began.items())


def _host(end: str) -> str:
    address = ip_address(end.rpartition(":")[0].partition("%")[0].strip("[]"))
    return str(getattr(address, "ipv4_mapped", None) or address)
