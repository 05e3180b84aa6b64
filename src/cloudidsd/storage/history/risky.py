"""Services that are not meant for strangers, known by what they speak, their program or their port."""

_DATABASE, _CACHE, _QUEUE = "a database", "a cache", "a message queue"
_CONTROL, _FILES, _DESKTOP = "a control interface", "a file share", "a remote desktop"
_CLEAR, _MONITOR, _AMPLIFIER = (
    "a login in clear text",
    "a monitoring service",
    "a service that amplifies floods",
)

_BY_SERVICE = {"mysql": _DATABASE, "postgresql": _DATABASE, "redis": _DATABASE, "telnet": _CLEAR}
_CARRIERS = ("", "http", "ssl")
"""Any service may speak these. Another protocol overrules the port."""
_BY_PROCESS = {
    **dict.fromkeys(("mysqld", "mariadbd", "postgres", "redis-server", "valkey-server", "mongod"), _DATABASE),
    **dict.fromkeys(("mongos", "influxd", "clickhouse-serv", "sqlservr", "etcd"), _DATABASE),
    "memcached": _CACHE,
    "kubelet": _CONTROL,
}
_PORTS = {
    # SQL Server, Oracle, etcd, MySQL, PostgreSQL, CouchDB, Redis, PgBouncer, Neo4j, InfluxDB, ClickHouse,
    # Cassandra, Elasticsearch, CockroachDB, MongoDB
    ("tcp", _DATABASE): (
        1433, 1521, 2379, 2380, 3306, 33060, 5432, 5984, 6379, 26379, 6432, 7474, 7687, 8086, 8123, 9042,
        9200, 9300, 26257, 27017, 27018, 27019,
    ),
    ("tcp", _CACHE): (11211,),
    ("tcp", _QUEUE): (1883, 5672, 9092, 15672, 61616),  # MQTT, RabbitMQ, Kafka, ActiveMQ
    # Java RMI, ZooKeeper, Docker, Erlang, Salt, WinRM, Consul, Chrome's and Node's debuggers, the kubelet
    ("tcp", _CONTROL): (1099, 2181, 2375, 2376, 4369, 4505, 4506, 5985, 8500, 9222, 9229, 10250, 10255),
    ("tcp", _FILES): (111, 139, 445, 873, 2049),  # portmap, SMB, rsync, NFS
    ("tcp", _DESKTOP): (3389, 5900, 5901, 6000),
    ("tcp", _CLEAR): (23, 512, 513, 514),
    ("tcp", _MONITOR): (9090, 9093, 9100, 9464),  # Prometheus, Alertmanager, the node exporter, ours
    ("udp", _AMPLIFIER): (19, 111, 137, 161, 389, 1434, 1900, 5353, 11211),
    ("udp", _CONTROL): (623,),  # IPMI
}  # fmt: skip
_BY_PORT = {(proto, port): what for (proto, what), ports in _PORTS.items() for port in ports}


def inner_service(proto: str, port: int, service: str, process: str) -> str:
    """What it is, in a few words, or "" if it may well be public."""
    by_port = _BY_PORT.get((proto, port), "") if service in _CARRIERS else ""
    return _BY_PROCESS.get(process) or _BY_SERVICE.get(service) or by_port
