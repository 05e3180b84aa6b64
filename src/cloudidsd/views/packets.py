"""The first packets of an evidence capture, one line each."""

import itertools
import logging
from pathlib import Path
from typing import Any

from cloudidsd.errors import InputError
from cloudidsd.incidents.wording import protocol_name
from cloudidsd.units import SECOND
from cloudidsd.views.text import moment, printable

HEADINGS = ("TIME (UTC)", "FROM", "TO", "WHAT", "BYTES")
_TCP_FLAGS = {"S": "SYN", "F": "FIN", "R": "RST", "P": "PSH", "A": "ACK", "U": "URG", "E": "ECE", "C": "CWR"}
_FRAGMENT_UNIT = 8


def packet_rows(capture: Path, count: int) -> list[tuple[str, ...]]:
    logging.getLogger("scapy").setLevel(logging.ERROR)
    import scapy.layers.inet6  # noqa: F401  (teaches the reader IP and IPv6)
    from scapy.error import Scapy_Exception
    from scapy.utils import PcapReader

    try:
        with capture.open("rb") as file, PcapReader(file) as packets:  # type: ignore[arg-type]
            return [_row(packet) for packet in itertools.islice(packets, count)]
    except (OSError, Scapy_Exception) as error:
        raise InputError(printable(f"cannot read {capture}: {getattr(error, 'strerror', error)}")) from None


def _row(packet: Any) -> tuple[str, ...]:
    when = f"{moment(int(packet.time * SECOND)):%H:%M:%S.%f}"
    # The innermost IP header, which is the one that a tunnelled incident is about.
    headers = [layer for layer in packet.iterpayloads() if type(layer).__name__ in ("IP", "IPv6")]
    if not headers:
        return when, "", "", packet.summary(), str(packet.wirelen)
    ip = headers[-1]
    ends = [ip.src, ip.dst]
    if transport := ip.getlayer("TCP") or ip.getlayer("UDP"):
        hosts = [f"[{end}]" if ":" in end else end for end in ends]
        ends = [f"{hosts[0]}:{transport.sport}", f"{hosts[1]}:{transport.dport}"]
    return when, *ends, _what(ip), str(packet.wirelen)


def _what(ip: Any) -> str:
    if tcp := ip.getlayer("TCP"):
        return ",".join(name for letter, name in _TCP_FLAGS.items() if letter in str(tcp.flags)) or "no flags"
    if icmp := ip.getlayer("ICMP"):
        return f"ICMP {icmp.sprintf('%type%')}"
    if type(ip).__name__ == "IPv6":
        return "UDP" if ip.haslayer("UDP") else ip.payload.name if ip.payload else protocol_name(ip.nh)
    fragment = f" fragment at {ip.frag * _FRAGMENT_UNIT}" if ip.frag or ip.flags.MF else ""
    return protocol_name(ip.proto) + fragment
