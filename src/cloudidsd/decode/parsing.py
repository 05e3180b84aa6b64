"""Addresses from text, for logs and lists, where `ipaddress` is too slow."""

import socket

_IPV4_PREFIX = bytes(10) + b"\xff\xff"


def packed_address(word: bytes) -> bytes | None:
    """Sixteen bytes, with IPv4 mapped into IPv6. None if it is no address."""
    try:
        if b":" in word:
            return socket.inet_pton(socket.AF_INET6, word.decode())
        return _IPV4_PREFIX + socket.inet_pton(socket.AF_INET, word.decode())
    except (OSError, ValueError):
        return None
