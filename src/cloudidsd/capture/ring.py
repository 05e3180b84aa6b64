"""An AF_PACKET socket and the ring of blocks that it shares with the kernel."""

import contextlib
import ctypes
import errno
import mmap
import os
import select
import socket
import struct

import numpy as np

from cloudidsd.capture.blocks import (
    BLOCK_SIZE,
    OWNED_BY_US,
    STATUS,
    index_blocks,
    neighbour_table,
    release_blocks,
)
from cloudidsd.capture.coverage import Coverage, Take
from cloudidsd.capture.filters import DROP, Program, restrict
from cloudidsd.capture.frames import FRAME, MAX_BATCH
from cloudidsd.capture.records import WORD
from cloudidsd.capture.snap import with_snap_lengths
from cloudidsd.errors import InputError
from cloudidsd.jit import Array

BLOCK_TIMEOUT_MS = 50
"""The longest that the kernel keeps a block with frames in it."""
BATCH_SHARE = 8
"""One batch holds at most this fraction of the ring, so that the kernel has the rest to write to."""
EVERY_LINK = 0

# From linux/if_packet.h and asm/socket.h.
SOL_PACKET, SO_ATTACH_FILTER, ETH_P_ALL, TPACKET_V3, PACKET_MR_PROMISC = 263, 26, 3, 2, 1
PACKET_ADD_MEMBERSHIP, PACKET_DROP_MEMBERSHIP = 1, 2
PACKET_RX_RING, PACKET_STATISTICS, PACKET_VERSION = 5, 6, 10
STATISTICS = struct.Struct("III")


def packet_socket() -> socket.socket:
    """A socket that receives nothing until it is bound."""
    try:
        return socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    except PermissionError as error:
        raise InputError(
            "capturing needs the right CAP_NET_RAW: use sudo, or `cloudidsd service install`"
        ) from error


def attach(packets: socket.socket, program: Program) -> None:
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    try:
        packets.setsockopt(
            socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", len(program), ctypes.addressof(code))
        )
    except OSError as error:
        raise InputError(
            f"the kernel refuses the capture filter of {len(program)} instructions: {error.strerror}"
        ) from error


def bind(packets: socket.socket, index: int) -> None:
    # Python's own bind goes by name, and so cannot ask for every link. Binding again to the same
    # link is free, and mends the socket if the link was away and came back with its old index.
    address = struct.pack("HHi12x", socket.AF_PACKET, socket.htons(ETH_P_ALL), index)
    if ctypes.CDLL(None, use_errno=True).bind(packets.fileno(), address, len(address)):
        code = ctypes.get_errno()
        if code != errno.ENODEV:  # else the link has just gone, and we shall hear of that
            raise OSError(code, os.strerror(code))


def compile_kernels() -> None:
    """Needs no rights, so that an installer can do it ahead of the first start."""
    data = np.zeros(BLOCK_SIZE, np.uint8)
    words = data.view(np.uint32)
    index_blocks(words, data, 0, 1, words[:0], neighbour_table((), ()), np.empty(0, FRAME))
    release_blocks(words, 0, 0)


def _binding(coverage: Coverage) -> int | None:
    """Bound to one link, we add no work to the others. None while the named links are all gone."""
    if coverage.otherwise is not Take.NOTHING or len(coverage.takes) > 1:
        return EVERY_LINK
    return next(iter(coverage.takes), None)


class Ring:
    """One ring serves all links, so that their frames come in order and share its room."""

    def __init__(self, size: int) -> None:
        self._socket = packet_socket()
        self._blocks = size // BLOCK_SIZE
        self._most = max(self._blocks // BATCH_SHARE, 1)
        self._socket.setsockopt(SOL_PACKET, PACKET_VERSION, TPACKET_V3)
        shape = struct.pack("7I", BLOCK_SIZE, self._blocks, BLOCK_SIZE, self._blocks, BLOCK_TIMEOUT_MS, 0, 0)
        try:
            self._socket.setsockopt(SOL_PACKET, PACKET_RX_RING, shape)
            memory = mmap.mmap(self._socket.fileno(), self._blocks * BLOCK_SIZE)
        except OSError as error:
            raise InputError(f"cannot make a capture buffer of {size >> 20} MiB: {error.strerror}") from error
        self.data: Array = np.frombuffer(memory, np.uint8)
        self._words = self.data.view(np.uint32)
        self._index = np.empty(MAX_BATCH, FRAME)
        self._local_links: Array = np.empty(0, np.uint32)
        self._neighbours = neighbour_table((), ())
        self._first = self._held = 0
        self._bound: int | None = None
        self._promiscuous: set[int] = set()
        self._poll = select.poll()
        self._poll.register(self._socket, select.POLLIN)

    def can_follow(self, coverage: Coverage) -> bool:
        """Whether `aim` would be seamless. A socket that changes its link is deaf for milliseconds."""
        return self._bound is None or _binding(coverage) in (None, self._bound)

    def aim(self, coverage: Coverage, program: Program, promiscuous: bool) -> None:
        """Starts to receive, or changes what is received. What is in the ring stays."""
        attach(self._socket, restrict(with_snap_lengths(program), coverage))
        local = [index for index, take in coverage.takes.items() if take is Take.LOCAL]
        self._local_links = np.array(local, np.uint32)
        self._neighbours = neighbour_table(coverage.own, coverage.guests)
        if (link := _binding(coverage)) is not None:
            bind(self._socket, link)
            self._bound = link
        wanted = set(coverage.takes) if promiscuous and coverage.otherwise is Take.NOTHING else set()
        for index in wanted ^ self._promiscuous:
            change = PACKET_ADD_MEMBERSHIP if index in wanted else PACKET_DROP_MEMBERSHIP
            with contextlib.suppress(OSError):  # the link has just gone
                self._socket.setsockopt(SOL_PACKET, change, struct.pack("iH10x", index, PACKET_MR_PROMISC))
        self._promiscuous = wanted

    def shut(self) -> None:
        """Lets no more frames in."""
        attach(self._socket, DROP)

    def take(self) -> tuple[Array, bool]:
        """The frames that are ready, and whether those are all. They are ours until `release`."""
        self._held, count, drained = index_blocks(
            self._words, self.data, self._first, self._most, self._local_links, self._neighbours, self._index
        )
        return self._index[:count], drained

    def has_full_batch(self) -> bool:
        last = (self._first + self._most - 1) % self._blocks
        return bool(self._words.item(last * BLOCK_SIZE // WORD + STATUS) & OWNED_BY_US)

    def release(self) -> None:
        release_blocks(self._words, self._first, self._held)
        self._first, self._held = (self._first + self._held) % self._blocks, 0

    def wait(self, seconds: float) -> None:
        if any(events & select.POLLERR for _, events in self._poll.poll(seconds * 1000)):
            # A link went down. Until the error is read, poll returns at once.
            self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)

    def new_drops(self) -> int:
        """Frames that found the ring full since the last call."""
        _, drops, _ = STATISTICS.unpack(
            self._socket.getsockopt(SOL_PACKET, PACKET_STATISTICS, STATISTICS.size)
        )
        return int(drops)

    def use(self) -> float:
        """The share of the blocks that wait for us."""
        return float(np.mean(self._words[STATUS :: BLOCK_SIZE // WORD] & OWNED_BY_US))

    def close(self) -> None:
        """The mapping, and with it the ring, goes when this object and its last batch are forgotten."""
        self.shut()
        self._socket.close()
