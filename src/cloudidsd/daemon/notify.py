"""What the daemon tells systemd. Without systemd, nothing happens."""

import contextlib
import logging
import os
import socket

from cloudidsd.sinks.journal import stderr_is_journal

MICROSECONDS = 1e6
SYSLOG_LEVELS = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6, logging.DEBUG: 7}


def notify(*lines: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd, contextlib.suppress(OSError):
            systemd.settimeout(1)
            systemd.sendto("\n".join(lines).encode(), "\0" + address[1:] if address[0] == "@" else address)


def watchdog_period() -> float:
    """The seconds of silence after which systemd restarts us."""
    return float(os.environ.get("WATCHDOG_USEC", "inf")) / MICROSECONDS


class _JournalFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = f"<{SYSLOG_LEVELS.get(record.levelno, SYSLOG_LEVELS[logging.INFO])}>"
        return "\n".join(prefix + line for line in super().format(record).splitlines())


def format_log() -> None:
    """The journal adds name and time itself, but needs each line's level. Elsewhere a line needs its time."""
    timed = logging.Formatter("%(asctime)s cloudidsd: %(message)s")
    for handler in logging.getLogger().handlers:
        handler.setFormatter(_JournalFormatter() if stderr_is_journal() else timed)
