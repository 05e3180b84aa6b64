"""Frames through the decoder alone, and the ways of wrapping a packet that it should see through."""

import struct
from types import SimpleNamespace

from scapy.contrib.erspan import ERSPAN_II, ERSPAN_III, ERSPAN_PlatformSpecific
from scapy.contrib.geneve import GENEVE, GeneveOptions
from scapy.contrib.mpls import MPLS
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import GRE, LLC, SNAP, CookedLinux, CookedLinuxV2, Dot1AD, Dot1AH, Dot1Q, Dot3, Ether
from scapy.layers.ppp import PPPoE
from scapy.layers.vxlan import VXLAN

from cloudidsd.decode.addresses import EVERYWHERE, address_text
from cloudidsd.decode.decoder import Decoder
from cloudidsd.decode.packets import PACKET
from tests.traffic import frames_of

RAW = 101
# With its addresses given, scapy looks nothing up.
MACS = {"src": "02:00:00:00:00:01", "dst": "02:00:00:00:00:02"}
OUTER = {4: IP(src="10.0.0.1", dst="10.0.0.2"), 6: IPv6(src="fd00::1", dst="fd00::2")}


class Decoded(list):
    """Packets with their fields as attributes, and the decoder's counters."""

    def __init__(self, frames, link_type=RAW, trusted=EVERYWHERE):
        decoder = Decoder(trusted)
        batch = frames_of(list(map(bytes, frames)), link_type) if isinstance(frames, list) else frames
        for packets in decoder.decode(batch):
            for fields in packets.tolist():
                packet = SimpleNamespace(**dict(zip(PACKET.names, fields, strict=True)))
                packet.src = address_text(packet.src_high, packet.src_low)
                packet.dst = address_text(packet.dst_high, packet.dst_low)
                packet.summary = (packet.src, packet.src_port, packet.dst, packet.dst_port, packet.payload)
                self.append(packet)
        self.ip_packets = decoder.counters["ip_packets"]
        self.skipped = {reason: count for reason, count in decoder.skipped().items() if count}


def _by_version(packet, v4, v6):
    return v4 if packet[0] >> 4 == 4 else v6


def _type(packet):
    return _by_version(packet, 0x0800, 0x86DD)


def _ppp(packet):
    return _by_version(packet, b"\x00\x21", b"\x00\x57") + packet


def _pppoe(packet):
    return bytes(PPPoE(sessionid=7) / _ppp(packet))


def _nflog(order, packet):
    prefix, payload = struct.pack(f"{order}HH", 9, 10), struct.pack(f"{order}HH", 4 + len(packet), 9)
    return b"\x02\x00\x00\x01" + prefix + b"drop\0\0\0\0" + payload + packet


def _ether(packet):
    return Ether(**MACS, type=_type(packet)) / packet


ETHERNETS = {
    "plain": _ether,
    "padded": lambda ip: _ether(ip) / bytes(30),
    "vlan": lambda ip: Ether(**MACS) / Dot1Q(vlan=5, type=_type(ip)) / ip,
    "qinq": lambda ip: Ether(**MACS) / Dot1AD(vlan=4) / Dot1Q(vlan=5, type=_type(ip)) / ip,
    "old qinq": lambda ip: Ether(**MACS, type=0x9100) / Dot1Q() / Dot1Q(type=_type(ip)) / ip,
    "mpls": lambda ip: Ether(**MACS) / MPLS(label=20, s=0) / MPLS(label=21, s=1) / ip,
    "pseudowire": lambda ip: Ether(**MACS) / MPLS(label=20, s=1) / (bytes(4) + bytes(_ether(ip))),
    "pppoe in vlan": lambda ip: Ether(**MACS) / Dot1Q(type=0x8864) / _pppoe(ip),
    "snap": lambda ip: Dot3(**MACS, len=100) / LLC() / SNAP(code=_type(ip)) / ip,
    "pbb": lambda ip: Ether(**MACS, type=0x88E7) / Dot1AH() / _ether(ip),
    "vntag": lambda ip: Ether(**MACS, type=0x8926) / (struct.pack("!4xH", _type(ip)) + ip),
}
LINKS = {
    **{name: (1, wrap) for name, wrap in ETHERNETS.items()},
    "null": (0, lambda ip: _by_version(ip, b"\x02\0\0\0", b"\x1e\0\0\0") + ip),
    "loop": (108, lambda ip: _by_version(ip, b"\0\0\0\x02", b"\0\0\0\x18") + ip),
    "ppp": (9, _ppp),
    "ppp, compressed": (9, lambda ip: _ppp(ip)[1:]),
    "ppp in hdlc": (50, lambda ip: b"\xff\x03" + _ppp(ip)),
    "mpls in ppp": (9, lambda ip: b"\xff\x03\x02\x81" + bytes(MPLS(label=20, s=1)) + ip),
    "pppoe": (51, _pppoe),
    **{f"raw {number}": (number, bytes) for number in (12, 14, RAW, 228, 229)},
    "sll": (113, lambda ip: CookedLinux(proto=_type(ip)) / ip),
    "vlan in sll": (113, lambda ip: CookedLinux(proto=0x8100) / Dot1Q(type=_type(ip)) / ip),
    "sll2": (276, lambda ip: CookedLinuxV2(proto=_type(ip)) / ip),
    "nflog, little-endian": (239, lambda ip: _nflog("<", ip)),
    "nflog, big-endian": (239, lambda ip: _nflog(">", ip)),
}

_OPTION = GeneveOptions(classid=0x108, type=1, length=2, data=bytes(8))
TUNNELS = {
    "vxlan": lambda ip: UDP(sport=50_000, dport=4789) / VXLAN(flags=8, vni=9) / _ether(ip),
    "linux vxlan": lambda ip: UDP(sport=50_000, dport=8472) / VXLAN(flags=8) / ETHERNETS["vlan"](ip),
    "geneve": lambda ip: UDP(sport=50_000, dport=6081) / GENEVE(proto=0x6558) / _ether(ip),
    "geneve with options": lambda ip: (
        UDP(sport=50_000, dport=6081) / GENEVE(proto=_type(ip), optionlen=6, options=[_OPTION] * 2) / ip
    ),
    "gre": lambda ip: GRE(proto=_type(ip)) / ip,
    "gre with every field": lambda ip: (
        GRE(proto=_type(ip), chksum_present=1, key_present=1, seqnum_present=1) / ip
    ),
    "gretap": lambda ip: GRE(proto=0x6558, key_present=1) / _ether(ip),
    "gre in udp": lambda ip: UDP(sport=50_000, dport=4754) / GRE(proto=_type(ip)) / ip,
    "mpls in gre": lambda ip: GRE(proto=0x8847) / MPLS(label=20, s=1) / ip,
    "erspan 1": lambda ip: GRE(proto=0x88BE) / _ether(ip),
    "erspan 2": lambda ip: GRE(proto=0x88BE, seqnum_present=1) / ERSPAN_II() / _ether(ip),
    "erspan 3": lambda ip: GRE(proto=0x22EB, seqnum_present=1) / ERSPAN_III() / _ether(ip),
    "erspan 3 with subheader": lambda ip: (
        GRE(proto=0x22EB) / ERSPAN_III(o=1) / ERSPAN_PlatformSpecific() / _ether(ip)
    ),
    "ip in ip": bytes,
}


def tunnelled(packet, name, version=4):
    outer = OUTER[version].copy()
    # Said outright, since scapy does not know every pair of layers.
    payload = TUNNELS[name](packet)
    protocol = _by_version(packet, 4, 41) if name == "ip in ip" else 17 if isinstance(payload, UDP) else 47
    setattr(outer, "proto" if version == 4 else "nh", protocol)
    return bytes(outer / payload)
