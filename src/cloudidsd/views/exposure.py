"""Our ports, as rows of text and as JSON."""

import msgspec

from cloudidsd.incidents.wording import counted
from cloudidsd.storage.history.exposure import Exposed
from cloudidsd.views.history import MOST_NAMES, service_text
from cloudidsd.views.text import clock_text, iso_text, printable, program_text

EXPOSURE_HEADINGS = ("RISK", "ADDRESS", "PORT", "FROM PUBLIC", "LOGINS", "PROGRAM")


def exposure_row(port: Exposed) -> tuple[str, ...]:
    return (
        port.risk,
        port.address,
        printable(service_text(port.proto, port.port, port.service)),
        f"{port.public_connections:,}",
        f"{port.public_logins:,}",
        (program_text(port.program) if port.program else "") or "-",
    )


def exposure_sentence(port: Exposed) -> str:
    """Why it has its risk, and who came last."""
    parts = [f"{port.reason[0].upper()}{port.reason[1:]}."]
    if port.accounts:
        parts.append(
            f"Accounts: {', '.join(port.accounts[:MOST_NAMES])}{', ...' * (len(port.accounts) > MOST_NAMES)}."
        )
    if port.public_failed_logins:
        parts.append(f"{counted(port.public_failed_logins, 'login')} failed.")
    if port.last_public_peer and port.last_public_seen is not None:
        parts.append(f"The latest was {port.last_public_peer}, at {clock_text(port.last_public_seen)} UTC.")
    return printable(" ".join(parts))


def exposure_line(port: Exposed) -> bytes:
    seen = None if port.last_public_seen is None else iso_text(port.last_public_seen)
    return msgspec.json.encode(msgspec.to_builtins(port) | {"last_public_seen": seen}) + b"\n"
