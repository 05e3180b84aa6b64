"""The features of a series that say with whom it runs, for every detection that judges one."""

from cloudidsd.behaviour.habits import YOUTH, Host
from cloudidsd.behaviour.note import Note
from cloudidsd.connections.direction import IS_WEB_PORT, port_set
from cloudidsd.decode.packets import TCP
from cloudidsd.features.catalog import Feature
from cloudidsd.features.services import IS_UDP_SERVICE, LOGIN_SERVICES
from cloudidsd.protocols import exchanges as x
from cloudidsd.units import HOUR

# Besides logins: mail, LDAP, SMB, Modbus, syslog, DNS over TLS, rsync, NFS, ZooKeeper, etcd, NATS, XMPP,
# push services, AMQP, Kafka, Elasticsearch, Zabbix, memcached and DNP3
_IS_TCP_SERVICE = port_set((
    *LOGIN_SERVICES, 25, 389, 636, 445, 502, 514, 6514, 853, 873, 2049, 2181, 2379, 2380, 4222, 5222, 5223,
    5228, 5671, 5672, 9092, 9093, 9200, 10050, 10051, 11211, 20000,
))  # fmt: skip

CONTEXT = (
    Feature("peer_is_stranger", "the peer is outside, and is either new to the host or without a name"),
    Feature("peer_is_new", "the host had not called this peer until lately"),
    Feature("peer_is_bare", "the peer is an outside address that no name led to"),
    Feature("peer_looked_up", "the host had looked the peer's name up"),
    Feature("peer_is_inside", "the peer is on the site's own networks"),
    Feature("peers_on_port", "the host called {} such bare or inside peers on this port within the hour"),
    Feature("over_http", "the connection speaks HTTP"),
    Feature("over_tls", "the connection speaks TLS"),
    Feature("over_other_service", "the connection speaks a known protocol other than HTTP and TLS"),
    Feature("over_unknown", "the connection speaks no known protocol"),
    Feature("to_web_port", "the port is one of the web's"),
    Feature("to_service_port", "the port is that of a common service other than the web"),
)


def context_of(note: Note, is_new: bool) -> list[float]:
    service, is_web_port = note.service, IS_WEB_PORT.item(note.port)
    is_service_port = (_IS_TCP_SERVICE if note.protocol == TCP else IS_UDP_SERVICE).item(
        note.port
    ) or service == x.DNS
    return [
        note.is_bare or (is_new and not note.is_inside),
        *(is_new, note.is_bare, note.was_looked_up, note.is_inside),
        note.amount * (note.is_inside or not note.name),  # every host calls many names on port 443
        *(service == x.HTTP, service == x.TLS, service not in (x.UNRECOGNISED, x.HTTP, x.TLS)),
        service == x.UNRECOGNISED and not note.was_cut,
        *(is_web_port, is_service_port and not is_web_port),
    ]


def about_peer(note: Note, host: Host) -> str:
    """The context, for an explanation."""
    if host.is_young:
        history = f"The host has been watched for under {YOUTH // HOUR} hours, so this may be an old habit."
    else:
        history = "The peer is new to the host." * host.is_new(note.peer)
    return f"{'No name led to the address. ' * note.is_bare}{history}".rstrip()
