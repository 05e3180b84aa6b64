"""Where the metrics are served. Commands that read the configuration need this, and no server."""

from cloudidsd.errors import InputError

_MAX_PORT = 65_535


def parse_address(text: str) -> tuple[str, int]:
    """HOST:PORT, with an IPv6 host in brackets."""
    host, _, port = text.rpartition(":")
    if not (host and port.isdecimal() and len(port) <= len(str(_MAX_PORT)) and int(port) <= _MAX_PORT):
        raise InputError(f"{text!r} is not an address for metrics; write HOST:PORT, such as 127.0.0.1:9464")
    return host.removeprefix("[").removesuffix("]"), int(port)
