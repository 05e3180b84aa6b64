"""KDD's names for what a connection talks to."""

from collections.abc import Mapping

import numpy as np

from cloudidsd.connections.direction import FIRST_UNPRIVILEGED_PORT, port_set
from cloudidsd.decode.packets import ICMP, ICMPV6, PIECE, TCP, UDP
from cloudidsd.jit import Array, Record, helper

_TCP_PORTS = {
    "aol": (5190,), "auth": (113,), "bgp": (179,), "courier": (530,), "csnet_ns": (105,), "ctf": (84,),
    "daytime": (13,), "discard": (9,), "domain": (53,), "echo": (7,), "efs": (520,), "exec": (512,),
    "finger": (79,), "ftp": (21,), "ftp_data": (20,), "gopher": (70,), "harvest": (8501,),
    "hostnames": (101,), "http": (80,), "http_2784": (2784,), "http_443": (443,), "http_8001": (8001,),
    "imap4": (143,), "IRC": (194, 6667), "iso_tsap": (102,), "klogin": (543,), "kshell": (544,),
    "ldap": (389,), "link": (245,), "login": (513,), "mtp": (57,), "name": (42,), "netbios_dgm": (138,),
    "netbios_ns": (137,), "netbios_ssn": (139,), "netstat": (15,), "nnsp": (433,), "nntp": (119,),
    "pm_dump": (), "pop_2": (109,), "pop_3": (110,), "printer": (515,), "remote_job": (71,), "rje": (77,),
    "shell": (514,), "smtp": (25,), "sql_net": (150,), "ssh": (22,), "sunrpc": (111,), "supdup": (95,),
    "systat": (11,), "telnet": (23,), "time": (37,), "uucp": (540,), "uucp_path": (117,), "vmnet": (175,),
    "whois": (43,), "X11": (6000,), "Z39_50": (210,),
}  # fmt: skip
_UDP_PORTS = {"domain_u": (53,), "ntp_u": (123,), "tftp_u": (69,)}
_ICMP_SERVICES = ("eco_i", "ecr_i", "red_i", "tim_i", "urh_i", "urp_i")

SERVICES = ("other", "private", *_TCP_PORTS, *_UDP_PORTS, *_ICMP_SERVICES)
_OTHER, _PRIVATE = 0, 1


def _by_port(names: Mapping[str, tuple[int, ...]]) -> Array:
    services = np.full(1 << 16, _OTHER, np.uint8)
    services[:FIRST_UNPRIVILEGED_PORT] = _PRIVATE
    for name, ports in names.items():
        services[list(ports)] = SERVICES.index(name)
    return services


def _by_type(**types: tuple[int, ...]) -> Array:
    services = np.full(256, _OTHER, np.uint8)
    for name, numbers in types.items():
        services[list(numbers)] = SERVICES.index(name)
    return services


_TCP_SERVICES, _UDP_SERVICES = _by_port(_TCP_PORTS), _by_port(_UDP_PORTS)
_ICMP_TYPES = _by_type(eco_i=(8,), ecr_i=(0,), red_i=(5,), tim_i=(11, 13, 14), urh_i=(3,))
_ICMPV6_TYPES = _by_type(eco_i=(128,), ecr_i=(129,), red_i=(137,), tim_i=(3,), urh_i=(1,))
_HOST_UNREACHABLE, _PORT_UNREACHABLE = SERVICES.index("urh_i"), SERVICES.index("urp_i")
_NO_SUCH_PORT, _NO_SUCH_PORT_V6 = 3, 4

# Services whose sessions begin by proving who the client is, by the sort of dialogue that they hold.
_LOGINS = {
    "ssh": {22: "SSH", 2222: "SSH"},
    "ftp": {21: "FTP", 990: "FTP", 2121: "FTP"},
    "terminal": {23: "telnet", 512: "rexec", 513: "rlogin", 2323: "telnet"},
    "desktop": {3389: "RDP", 5900: "VNC", 5901: "VNC"},
    "mail": {110: "POP3", 143: "IMAP", 465: "SMTP", 587: "SMTP", 993: "IMAP", 995: "POP3"},
    "database": {1433: "SQL Server", 1521: "Oracle", 3306: "MySQL", 5432: "PostgreSQL", 27017: "MongoDB"},
    "cache": {6379: "Redis"},
    "broker": {1883: "MQTT", 8883: "MQTT"},
}
LOGIN_SORTS = ("none", *_LOGINS)
LOGIN_SERVICES = {port: name for services in _LOGINS.values() for port, name in services.items()}
LOGIN_SORT = np.zeros(1 << 16, np.uint8)
for _sort, _services in _LOGINS.items():
    LOGIN_SORT[list(_services)] = LOGIN_SORTS.index(_sort)
# DNS, DHCP, NTP, SNMP, QUIC, IKE, syslog, OpenVPN, RADIUS, flow export, STUN, RTP, SIP, statsd, WireGuard
IS_UDP_SERVICE = port_set((
    53, 67, 123, 161, 162, 443, 500, 4500, 514, 1194, 1812, 1813, 2055, 4739, 6343, 3478, 5004,
    5060, 8125, 51820,
))  # fmt: skip
FIRST_TRACEROUTE_PORT, LAST_TRACEROUTE_PORT = 33434, 33534


@helper
def service_of(report: Record) -> int:
    """A position in SERVICES."""
    service = _OTHER
    if report.protocol == TCP:
        service = _TCP_SERVICES[report.dst_port]
    elif report.protocol == UDP:
        service = _UDP_SERVICES[report.dst_port]
    elif report.protocol in (ICMP, ICMPV6):
        is_v4 = report.protocol == ICMP
        service = _ICMP_TYPES[report.src_port] if is_v4 else _ICMPV6_TYPES[report.src_port]
        if service == _HOST_UNREACHABLE and report.dst_port == (_NO_SUCH_PORT if is_v4 else _NO_SUCH_PORT_V6):
            service = _PORT_UNREACHABLE
    return _OTHER if report.marks & PIECE else service
