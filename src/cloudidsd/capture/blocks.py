"""Finds the frames in the blocks of a TPACKET_V3 ring, and hands the blocks back."""

import socket
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from cloudidsd.capture.filters import ARPHRD_ETHER, ARPHRD_LOOPBACK, LINKTYPE_ETHERNET, LINKTYPE_RAW
from cloudidsd.capture.netlink import Network
from cloudidsd.capture.records import WORD, read_word
from cloudidsd.jit import Array, checked_helper, checked_kernel, kernel
from cloudidsd.tables import prefetch_bytes
from cloudidsd.units import SECOND

BLOCK_SIZE = 256 << 10
"""Large enough for few wake-ups, and too small to hold more frames than a batch."""

# Offsets of the 32-bit words of tpacket_block_desc, and of tpacket3_hdr with its sockaddr_ll.
# Words that hold several fields are read as on a little-endian machine.
STATUS, FRAME_COUNT, FIRST_FRAME = 2, 3, 4
NEXT_FRAME, SECONDS, FRACTION, CAPTURED, LENGTH, MAC_AND_NET = 0, 1, 2, 3, 4, 6
FAMILY_AND_PROTOCOL, LINK_INDEX, HARDWARE_AND_PACKET_TYPE = 12, 13, 14
OWNED_BY_KERNEL, OWNED_BY_US = 0, 1
_BYTES_AHEAD = 4096
IPV4, IPV6 = socket.htons(0x0800), socket.htons(0x86DD)
OUTGOING, BROADCAST, MULTICAST = socket.PACKET_OUTGOING, socket.PACKET_BROADCAST, socket.PACKET_MULTICAST
IPV4_SOURCE, IPV6_SOURCE, IPV4_WORDS, IPV6_WORDS = 12, 8, 1, 4

NEIGHBOUR = np.dtype([("words", "i8"), ("base", "i8", IPV6_WORDS), ("mask", "i8", IPV6_WORDS), ("own", "i8")])


def neighbour_table(own: Sequence[Network], guests: Sequence[Network]) -> Array:
    """The addresses on this machine. Its own come first, since a guests' network holds one of them."""
    table = np.zeros(len(own) + len(guests), NEIGHBOUR)
    for row, network in zip(table, (*own, *guests), strict=True):
        words = row["words"] = len(network.netmask.packed) // WORD
        row["base"][:words] = np.frombuffer(network.network_address.packed, ">u4")
        row["mask"][:words] = np.frombuffer(network.netmask.packed, ">u4")
    table["own"][: len(own)] = True
    return table


def _address_of(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


# The kernel fills a block on another core. Without acquire and release, ARM may show us its status before
# its frames, or let the kernel overwrite frames that we are still reading.
@intrinsic  # type: ignore[untyped-decorator]
def _load_acquire(typing_context: Any, words: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_address_of(context, builder, signature, arguments), "acquire", WORD)

    return types.uint32(words, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def _store_release(typing_context: Any, words: Any, at: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address_of(context, builder, signature, arguments)
        builder.store_atomic(arguments[2], address, "release", WORD)
        return context.get_dummy_value()

    return types.void(words, types.intp, types.uint32), generate


@kernel
def release_blocks(words: Array, first: int, count: int) -> None:
    for block in range(first, first + count):
        _store_release(words, block * (BLOCK_SIZE // WORD) % len(words) + STATUS, OWNED_BY_KERNEL)


@checked_kernel
def index_blocks(
    words: Array, data: Array, first: int, most: int, local_links: Array, neighbours: Array, index: Array
) -> tuple[int, int, bool]:
    """Fills `index` from at most `most` ready blocks. `words` and `data` are two views of the ring.

    Returns how many blocks, how many frames, and whether no further block is ready.
    """
    count = 0
    for taken in range(most):
        block = (first + taken) * (BLOCK_SIZE // WORD) % len(words)
        if not _load_acquire(words, block + STATUS) & OWNED_BY_US:
            return taken, count, True
        if count + words[block + FRAME_COUNT] > len(index):
            return taken, count, False
        at = block + words[block + FIRST_FRAME] // WORD
        fetched = at * WORD
        for _ in range(words[block + FRAME_COUNT]):
            # Each frame tells where the next is, and to wait for one after another would take longer.
            prefetch_bytes(data, fetched, at * WORD + _BYTES_AHEAD)
            fetched = at * WORD + _BYTES_AHEAD
            mac, net = words[at + MAC_AND_NET] & 0xFFFF, words[at + MAC_AND_NET] >> 16
            hardware = words[at + HARDWARE_AND_PACKET_TYPE] & 0xFFFF
            ethernet = hardware in (ARPHRD_ETHER, ARPHRD_LOOPBACK)
            unknown_header = 0 if ethernet else min(net - mac, words[at + CAPTURED])
            frame = index[count]
            frame["time"] = np.int64(words[at + SECONDS]) * SECOND + words[at + FRACTION]
            frame["offset"] = at * WORD + mac + unknown_header
            frame["captured"] = words[at + CAPTURED] - unknown_header
            frame["length"] = words[at + LENGTH] - unknown_header
            frame["link_type"] = LINKTYPE_ETHERNET if ethernet else LINKTYPE_RAW
            count += 1
            for link in range(len(local_links)):
                if local_links[link] == words[at + LINK_INDEX]:
                    packet_type = words[at + HARDWARE_AND_PACKET_TYPE] >> 16 & 0xFF
                    protocol = words[at + FAMILY_AND_PROTOCOL] >> 16
                    packet = data[at * WORD + net : frame["offset"] + frame["captured"]]
                    count -= not _belongs_here(packet, protocol, packet_type, neighbours)
                    break
            at += words[at + NEXT_FRAME] // WORD
    return most, count, False


@checked_helper
def _belongs_here(packet: Array, protocol: int, packet_type: int, neighbours: Array) -> bool:
    """Whether a container's link is the one place to count a packet.

    Both directions of a conversation must come from one link, or address translation would make two
    unanswered halves of it. So traffic with the outside is left to the uplink, and traffic between two
    containers to the one with the higher address.
    """
    size, source = (IPV4_WORDS, IPV4_SOURCE) if protocol == IPV4 else (IPV6_WORDS, IPV6_SOURCE)
    destination = source + size * WORD
    addressed = protocol in (IPV4, IPV6) and len(packet) >= destination + size * WORD
    if not addressed or packet_type in (BROADCAST, MULTICAST):
        return packet_type != OUTGOING
    container, peer = (destination, source) if packet_type == OUTGOING else (source, destination)
    for row in range(len(neighbours)):
        neighbour = neighbours[row]
        matches = neighbour["words"] == size
        for word in range(size if matches else 0):
            matches &= (
                read_word(packet, peer + word * WORD, True) & neighbour["mask"][word]
                == neighbour["base"][word]
            )
        if matches:
            last = (size - 1) * WORD
            higher = read_word(packet, container + last, True) >= read_word(packet, peer + last, True)
            return bool(neighbour["own"]) or higher
    return False
