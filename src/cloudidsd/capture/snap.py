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
_LENGTH, _HALF, _BYTE, _WORD_AT_X, _HALF_AT_X, _BYTE_AT_X = 0x80, 0x28, 0x30, 0x40, 0x48, 0x50
_FROM_M, _TO_M, _SET_X, _TO_X, _ADD_X, _AND, _LEFT, _RIGHT = 0x60, 0x02, 0x01, 0x07, 0x0C, 0x54, 0x64, 0x74
_SET, _IF_EQUAL, _IF_GREATER, _IF_SET = 0x00, JUMP_IF_EQUAL, 0x25, 0x45
_CAPITALS_MASK, _CAPITALS, _HTTP = 0xE0E0E000, 0x40404000, int.from_bytes(b"HTTP")
_PUSH = 8

# A text names the next step, and a step's third part is where it jumps to. Loads count from the frame's
# start, because those relative to the network header cannot reach into a paged packet, and would drop it.
_STEPS: list[str | tuple[int, int] | tuple[int, int, str]] = [
    *((_LENGTH, 0), (_IF_GREATER, SNAP_LENGTH, "link"), (RETURN, SNAP_LENGTH)),
    *("link", (LOAD, HARDWARE_TYPE), (_IF_EQUAL, ARPHRD_ETHER, "ethernet")),
    *((_IF_EQUAL, ARPHRD_LOOPBACK, "ethernet"), (_SET_X, 0), (_BYTE, 0), (_RIGHT, 4)),
    *((_IF_EQUAL, 4, "ipv4"), (_IF_EQUAL, 6, "ipv6"), (RETURN, LONG)),
    *("ethernet", (_SET_X, 14), (_HALF, 12), (_IF_EQUAL, 0x0800, "ipv4"), (_IF_EQUAL, 0x86DD, "ipv6")),
    (RETURN, LONG),
    *("ipv6", (_BYTE_AT_X, 6), (_TO_M, 0), (_SET, 40), (JUMP, 0, "transport")),
    *("ipv4", (_HALF_AT_X, 6), (_IF_SET, 0x3FFF, "short"), (_BYTE_AT_X, 9), (_TO_M, 0)),
    *((_BYTE_AT_X, 0), (_AND, 15), (_LEFT, 2)),
    *("transport", (_ADD_X, 0), (_TO_X, 0), (_FROM_M, 0), (_IF_EQUAL, 6, "tcp"), (_IF_EQUAL, 17, "udp")),
    *((_IF_EQUAL, tunnel, "long") for tunnel in (4, 41, 47)),
    (RETURN, SNAP_LENGTH),
    *("udp", (_HALF_AT_X, 2)),
    *((_IF_EQUAL, tunnel, "long") for tunnel in (4754, 4789, 6081, 8472)),
    *((_HALF_AT_X, 12), (_IF_EQUAL, 1, "one question")),
    *((_WORD_AT_X, 8), (_AND, _CAPITALS_MASK), (_IF_EQUAL, _CAPITALS, "text"), (RETURN, SNAP_LENGTH)),
    *("one question", (RETURN, DATAGRAM)),
    *("tcp", (_BYTE_AT_X, 13), (_TO_M, 0), (_BYTE_AT_X, 12), (_RIGHT, 4), (_LEFT, 2), (_ADD_X, 0)),
    *((_TO_X, 0), (_HALF_AT_X, 0), (_IF_EQUAL, 0x1703, "short"), (_IF_EQUAL, 0x1603, "tls handshake")),
    *((_WORD_AT_X, 0), (_IF_EQUAL, _HTTP, "text"), (_AND, _CAPITALS_MASK), (_IF_EQUAL, _CAPITALS, "long")),
    # The last part of a message that took two segments
    *((_LENGTH, 0), (_IF_GREATER, LONG, "short"), (_FROM_M, 0), (_IF_SET, _PUSH, "long"), (JUMP, 0, "short")),
    *("tls handshake", (_BYTE_AT_X, 5), (_IF_EQUAL, 1, "long")),
    *("short", (RETURN, SNAP_LENGTH), "text", (RETURN, TEXT), "long", (RETURN, LONG)),
]  # fmt: skip


def _assembled() -> Program:
    steps: list[tuple[int, int] | tuple[int, int, str]] = []
    places = {}
    for step in _STEPS:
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
        *_assembled(),
    )
