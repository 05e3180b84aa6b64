"""The steps of docs/fleet.md for PostgreSQL, read from that page and run on a real server."""

import re
import shutil
import tomllib
from pathlib import Path

import pytest

from cloudidsd.sinks.nats.sink import NatsSink
from cloudidsd.sinks.settings import NatsSettings
from lab import servers
from tests.conftest import ROOT
from tests.daemon.running import COMMAND
from tests.fleet.hub import Collector, Nats, PostgresServer, signed_certificate
from tests.fleet.test_broker import notices

pytestmark = [pytest.mark.fleet, pytest.mark.network]


def test_the_documented_database_serves_a_collector_and_an_operator(fleet_network, needs):
    needs("psql", "openssl")
    host = fleet_network.host("database")
    server, certificates = PostgresServer(host, method="scram-sha-256"), signed_certificate(host)
    shutil.chown(certificates / "server.key", servers.NOBODY)
    page = (ROOT / "docs/fleet.md").read_text()
    for example, own in {
        "db.example.com": host.ipv4,
        "10.0.0.0/8": f"{host.ipv4}/32",
        "/etc/postgresql": str(certificates),
        "/etc/ssl/cloudidsd-db-ca.crt": f"{certificates}/ca.crt",
    }.items():
        page = page.replace(example, own)

    def block(language):
        return page.split(f"```{language}\n")[1].split("```")[0]

    host.run("psql", "-X", "-v", "ON_ERROR_STOP=1", server.url(), input=block("sql"))
    data = Path(server.process.args[server.process.args.index("-D") + 1])
    for name, language in {"postgresql.conf": "ini", "pg_hba.conf": "text"}.items():
        (data / name).write_text((data / name).read_text() + block(language))
    rules = data / "pg_hba.conf"  # the test server's own rule must not let the new roles in
    rules.write_text(rules.read_text().replace("host all all", f"host all {servers.USER}"))
    server.process.terminate()
    server.process.wait()
    server.start()

    nats, url = Nats(host), tomllib.loads(block("toml"))["collect"]["database"]
    collector = Collector(host, "--broker", nats.url, config=f'[collect]\ndatabase = "{url}"', wait=False)
    collector.wait_for("database")
    assert "the database is connected" in collector.log
    collector.wait_for("the broker is connected")
    with host.enter():
        NatsSink(NatsSettings(url=nats.url)).send(notices())
    collector.wait_for_metric(1, "collector_messages_total", "stored")
    collector.stop()

    export = re.search("^export .*", block("sh"), re.M)[0]
    script = f"{export}\nexport PGPASSWORD=CHANGE-ME\n{COMMAND} alerts list --json"
    assert "web-1" in host.run("sh", "-ec", script).stdout
