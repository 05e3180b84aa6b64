"""KDD's names for what a connection talks to."""

import numpy as np

from cloudidsd.jit import Array, helper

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
