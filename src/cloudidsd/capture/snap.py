"""How much of each packet the kernel copies: its headers, or more if it may begin a message.

Bulk data and floods stay short, so that they cost no more and fill the ring no faster.
"""

from cloudidsd.capture.filters import (
    ARPHRD_ETHER,
    ARPHRD_LOOPBACK,
    HARDWARE_TYPE,
    JUMP,
    JUMP_IF_EQUAL,
    LOAD,
    RETURN,
    SNAP_LENGTH,
    Instruction,
    Program,
)

LONG, TEXT, DATAGRAM = 4096, 2048, 768

# From linux/filter.h. X is the index register, and M the scratch memory.
LENGTH, HALF, BYTE, WORD_AT_X, HALF_AT_X, BYTE_AT_X = 0x80, 0x28, 0x30, 0x40, 0x48, 0x50
FROM_M, TO_M, SET_X, TO_X, ADD_X, AND, LEFT, RIGHT = 0x60, 0x02, 0x01, 0x07, 0x0C, 0x54, 0x64, 0x74
SET, IF_EQUAL, IF_GREATER, IF_SET = 0x00, JUMP_IF_EQUAL, 0x25, 0x45
_CAPITALS_MASK, _CAPITALS, _HTTP = 0xE0E0E000, 0x40404000, int.from_bytes(b"HTTP")
_PUSH = 8

# A text names the next step, and a step's third part is where it jumps to. Loads count from the frame's
# start, because those relative to the network header cannot reach into a paged packet, and would drop it.
Step = str | tuple[int, int] | tuple[int, int, str]
_STEPS: list[Step] = [
    *((LENGTH, 0), (IF_GREATER, SNAP_LENGTH, "link"), (RETURN, SNAP_LENGTH)),
    *("link", (LOAD, HARDWARE_TYPE), (IF_EQUAL, ARPHRD_ETHER, "ethernet")),
    *((IF_EQUAL, ARPHRD_LOOPBACK, "ethernet"), (SET_X, 0), (BYTE, 0), (RIGHT, 4)),
    *((IF_EQUAL, 4, "ipv4"), (IF_EQUAL, 6, "ipv6"), (RETURN, LONG)),
    *("ethernet", (SET_X, 14), (HALF, 12), (IF_EQUAL, 0x0800, "ipv4"), (IF_EQUAL, 0x86DD, "ipv6")),
    (RETURN, LONG),
    *("ipv6", (BYTE_AT_X, 6), (TO_M, 0), (SET, 40), (JUMP, 0, "transport")),
    *("ipv4", (HALF_AT_X, 6), (IF_SET, 0x3FFF, "short"), (BYTE_AT_X, 9), (TO_M, 0)),
    *((BYTE_AT_X, 0), (AND, 15), (LEFT, 2)),
    *("transport", (ADD_X, 0), (TO_X, 0), (FROM_M, 0), (IF_EQUAL, 6, "tcp"), (IF_EQUAL, 17, "udp")),
    *((IF_EQUAL, tunnel, "long") for tunnel in (4, 41, 47)),
    (RETURN, SNAP_LENGTH),
    *("udp", (HALF_AT_X, 2)),
    *((IF_EQUAL, tunnel, "long") for tunnel in (4754, 4789, 6081, 8472)),
    *((HALF_AT_X, 12), (IF_EQUAL, 1, "one question")),
    *((WORD_AT_X, 8), (AND, _CAPITALS_MASK), (IF_EQUAL, _CAPITALS, "text"), (RETURN, SNAP_LENGTH)),
    *("one question", (RETURN, DATAGRAM)),
    *("tcp", (BYTE_AT_X, 13), (TO_M, 0), (BYTE_AT_X, 12), (RIGHT, 4), (LEFT, 2), (ADD_X, 0)),
    *((TO_X, 0), (HALF_AT_X, 0), (IF_EQUAL, 0x1703, "short"), (IF_EQUAL, 0x1603, "tls handshake")),
    *((WORD_AT_X, 0), (IF_EQUAL, _HTTP, "text"), (AND, _CAPITALS_MASK), (IF_EQUAL, _CAPITALS, "long")),
    # The last part of a message that took two segments
    *((LENGTH, 0), (IF_GREATER, LONG, "short"), (FROM_M, 0), (IF_SET, _PUSH, "long"), (JUMP, 0, "short")),
    *("tls handshake", (BYTE_AT_X, 5), (IF_EQUAL, 1, "long")),
    *("short", (RETURN, SNAP_LENGTH), "text", (RETURN, TEXT), "long", (RETURN, LONG)),
]  # fmt: skip


def assembled(source: list[Step]) -> Program:
    steps: list[tuple[int, int] | tuple[int, int, str]] = []
    places = {}
    for step in source:
        if isinstance(step, str):
            places[step] = len(steps)
        else:
            steps.append(step)
    program = []
    for place, (code, value, *target) in enumerate(steps, 1):
        ahead = places[target[0]] - place if target else 0
        program.append(Instruction(code, value=ahead) if code == JUMP else Instruction(code, ahead, 0, value))
    return tuple(program)


def with_snap_lengths(program: Program) -> Program:
    """What the filter keeps goes on to have its length chosen."""
    return (
        *(
            Instruction(JUMP, value=len(program) - place) if step.code == RETURN and step.value else step
            for place, step in enumerate(program, 1)
        ),
        *assembled(_STEPS),
    )
