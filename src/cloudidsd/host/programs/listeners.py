"""The ports on which this machine listens, and their programs."""

from contextlib import closing
from typing import NamedTuple

from cloudidsd.host.programs.namer import Names
from cloudidsd.host.programs.sockets import LISTENING, TCP, UDP, UNCONNECTED, Diagnostics, Socket
from cloudidsd.incidents.incident import Program


class Listener(NamedTuple):
    address: str
    """0.0.0.0 or :: for all of them. A socket at :: usually takes IPv4 too."""
    proto: str
    port: int
    program: Program


def listening_sockets(protocol: int) -> list[Socket]:
    return Diagnostics().in_state(protocol, LISTENING if protocol == TCP else UNCONNECTED)


def listeners() -> list[Listener]:
    """Those of our network namespace, by port. Workers that share a port count once."""
    sockets = {each.flow: each for protocol in (TCP, UDP) for each in listening_sockets(protocol)}
    with closing(Names()) as names:
        programs = names.programs(list(sockets.values()))
    found = [
        Listener(flow.src, "tcp" if flow.protocol == TCP else "udp", flow.src_port, program)
        for flow, program in zip(sockets, programs, strict=True)
    ]
    return sorted(found, key=lambda each: (each.port, each.proto, each.address))
