"""The classic BPF program with which the kernel chooses packets."""

import json
import re
import socket
import subprocess
import sys
from typing import NamedTuple

from cloudidsd.capture.coverage import Coverage, Take
from cloudidsd.errors import InputError

SNAP_LENGTH = 256
"""Enough for TCP over IPv6 inside VXLAN inside GENEVE."""
LINKTYPE_ETHERNET, LINKTYPE_RAW = 1, 101
ARPHRD_ETHER, ARPHRD_LOOPBACK = 1, 772
COMPILE_TIMEOUT = 60

# From linux/filter.h.
LOAD, JUMP, JUMP_IF_EQUAL, RETURN = 0x20, 0x05, 0x15, 0x06
PACKET_LOADS = {0x20, 0x28, 0x30, 0x40, 0x48, 0x50, 0xB1}
PACKET_TYPE, LINK_INDEX, HARDWARE_TYPE = (2**32 - 0x1000 + field for field in (4, 8, 28))
NETWORK_HEADER = 2**32 - 0x100000


class Instruction(NamedTuple):
    code: int
    if_true: int = 0
    if_false: int = 0
    value: int = 0


Program = tuple[Instruction, ...]
KEEP: Program = (Instruction(RETURN, value=SNAP_LENGTH),)
DROP: Program = (Instruction(RETURN),)


def compile_filter(expression: str) -> Program:
    """A program for a filter in tcpdump's language, on links with and without Ethernet headers."""
    if not expression.strip():
        return KEEP
    if re.search(r"\bvlan\b", expression):
        raise InputError("the capture filter cannot test 'vlan': the kernel removes the tag before it runs")
    # In a process of its own, because scapy never gives its memory back.
    command = [sys.executable, "-P", "-m", "cloudidsd.capture.libpcap", LINKTYPE_ETHERNET, LINKTYPE_RAW]
    done = subprocess.run(
        list(map(str, command)), input=expression, capture_output=True, text=True, timeout=COMPILE_TIMEOUT
    )
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2]
        raise InputError(f"the capture filter is refused: {reason}")
    ethernet, raw = (tuple(Instruction(*row) for row in rows) for rows in json.loads(done.stdout))
    # A filter on Ethernet addresses says nothing about other links, and must not blind us there.
    raw = tuple(map(_from_network_header, raw)) or KEEP
    return (
        Instruction(LOAD, value=HARDWARE_TYPE),
        Instruction(JUMP_IF_EQUAL, 2, 0, ARPHRD_ETHER),
        Instruction(JUMP_IF_EQUAL, 1, 0, ARPHRD_LOOPBACK),
        Instruction(JUMP, value=len(ethernet)),
        *ethernet,
        *raw,
    )


def _from_network_header(step: Instruction) -> Instruction:
    return step._replace(value=(step.value + NETWORK_HEADER) % 2**32) if step.code in PACKET_LOADS else step


def restrict(program: Program, coverage: Coverage) -> Program:
    """Puts the choice of links and directions in front of a filter."""
    packet_type = Instruction(LOAD, value=PACKET_TYPE)
    # Built from the end, since jumps go forward. A place is the number of instructions from there on.
    places = {Take.ALL: len(program), Take.LOCAL: len(program)}
    for take, if_outgoing, if_incoming in ((Take.INCOMING, 0, 1), (Take.OUTGOING, 1, 0)):
        test = Instruction(JUMP_IF_EQUAL, if_outgoing, if_incoming, socket.PACKET_OUTGOING)
        program = (packet_type, test, *DROP, *_jump(places[Take.ALL], program))
        places[take] = len(program)
    program = DROP + program
    places[Take.NOTHING] = len(program)
    program = _jump(places[coverage.otherwise], program)
    for index, take in coverage.takes.items():
        if places[take] != places[coverage.otherwise]:
            program = (Instruction(JUMP_IF_EQUAL, 0, 1, index), *_jump(places[take], program))
    return (Instruction(LOAD, value=LINK_INDEX), *program)


def _jump(place: int, rest: Program) -> Program:
    return (Instruction(JUMP, value=len(rest) - place), *rest)
