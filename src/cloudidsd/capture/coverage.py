"""Which packets to take from which link, so that each is counted once."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from ipaddress import ip_network

from cloudidsd.capture.netlink import Link, Network, Topology
from cloudidsd.errors import InputError

ANY = "any"
SWITCHES = {"bridge", "openvswitch"}
GUEST_LINKS = {"veth", "tun", "netkit"}
STACKED_LINKS = {"vlan", "macvlan", "macvtap", "ipvlan", "ipvtap"}
# What these carry passes another link too, where the decoder opens the tunnel.
REPEATING_LINKS = {"vxlan", "geneve", "gre", "gretap", "ip6gre", "ip6gretap", "erspan", "ip6erspan"}
REPEATING_LINKS |= {"ipip", "sit", "ip6tnl", "vrf", "ifb"}


class Take(Enum):
    ALL = auto()
    NOTHING = auto()
    INCOMING = auto()
    OUTGOING = auto()
    LOCAL = auto()
    """A container's link: only conversations that stay on this machine. The uplink shows the others."""


@dataclass(frozen=True, slots=True)
class Coverage:
    up: dict[str, bool]
    """Each name that is watched, and whether packets can arrive on it."""
    takes: dict[int, Take]
    """By link index."""
    otherwise: Take
    home: tuple[Network, ...]
    """The addresses of what is watched."""
    own: tuple[Network, ...] = ()
    guests: tuple[Network, ...] = ()


def require_links(topology: Topology, names: Sequence[str]) -> None:
    present = [link.name for link in topology.links]
    for name in names:
        if name != ANY and name not in present:
            raise InputError(f"no interface is named {name!r}; there are {', '.join(map(repr, present))}")


def cover(topology: Topology, names: Sequence[str]) -> Coverage:
    if ANY in names:
        return _cover_all(topology)
    links = [link for link in topology.links if link.name in names]
    up = {name: any(link.up and link.name == name for link in links) for name in names}
    takes = {link.index: Take.INCOMING if link.loopback else Take.ALL for link in links}
    home = _addresses(topology, links)
    inward, guests = _guests(topology)
    to_guests = [link.index for link in links if {link.index, link.master} & inward]
    has_uplink = any(link.has_address and not link.loopback and link.index not in to_guests for link in links)
    if not (to_guests and has_uplink):
        return Coverage(up, takes, Take.NOTHING, home)
    # The uplink shows a container's packets too, under this machine's address: one attack would be two.
    takes |= dict.fromkeys(to_guests, Take.LOCAL)
    return Coverage(up, takes, Take.NOTHING, home + guests, topology.own(), guests)


def _addresses(topology: Topology, links: Sequence[Link]) -> tuple[Network, ...]:
    # A mirror port has only a link-local address, which says nothing about where home is.
    indexes = {index for link in links for index in (link.index, link.master)}
    addressed = [link for link in topology.links if link.index in indexes and link.has_address]
    networks = [ip_network(address) for link in addressed for address in link.addresses]
    if addressed:
        # Clouds install forwarded and alias addresses as local routes, and balancers put theirs on loopback.
        networks += topology.own({link.index for link in addressed})
        shared = topology.own({link.index for link in topology.links if link.loopback})
        networks += [network for network in shared if not network.is_loopback]
    return tuple(dict.fromkeys(networks))


def _cover_all(topology: Topology) -> Coverage:
    by_index = {link.index: link for link in topology.links}
    inward, guests = _guests(topology)
    return Coverage(
        up={ANY: True},
        takes={link.index: _take(link, by_index.get(link.master), inward) for link in topology.links},
        otherwise=Take.ALL,
        home=_addresses(topology, topology.links) + guests,
        own=topology.own(),
        guests=guests,
    )


def _guests(topology: Topology) -> tuple[set[int], tuple[Network, ...]]:
    """Their links and their networks."""
    attached = topology.attached()
    inward = _inward_links(topology, {route.link for route in attached})
    return inward, tuple(route.network for route in attached if route.link in inward)


def _inward_links(topology: Topology, routed: set[int]) -> set[int]:
    """The bridges and single links through which this machine routes to its containers and guests."""
    uplinks = {route.link for route in topology.routes if not route.network.prefixlen and not route.local}
    inward = set()
    for link in topology.links:
        if link.index not in routed - uplinks:
            continue
        if link.kind == "bridge":
            if all(port.kind in GUEST_LINKS for port in topology.links if port.master == link.index):
                inward.add(link.index)
        # A lone veth with an address may be the uplink of the container that we ourselves run in.
        elif link.kind in GUEST_LINKS - {"tun"} and not link.master and (uplinks or not link.has_address):
            inward.add(link.index)
    return inward


def _take(link: Link, master: Link | None, inward: set[int]) -> Take:
    if link.loopback:
        return Take.INCOMING
    if link.kind in REPEATING_LINKS or (link.kind in STACKED_LINKS and link.parent):
        return Take.NOTHING
    if link.index in inward:
        return Take.NOTHING if link.kind in SWITCHES else Take.LOCAL
    # A frame enters a plain switch once: at a port, or from this machine through the switch's own link.
    if link.kind in SWITCHES:
        return Take.OUTGOING
    if master is None or master.kind == "vrf":
        return Take.ALL
    if master.index in inward:
        return Take.LOCAL
    return Take.INCOMING if master.kind in SWITCHES else Take.NOTHING
