import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from cloudidsd.fleet.ledger import Ledger, Setup
from cloudidsd.fleet.settings import CollectSettings
from cloudidsd.storage.layout import StateDirectory
from lab.network import Network
from tests.fleet.hub import PostgresServer


@pytest.fixture(scope="session")
def fleet_network(needs):
    if os.geteuid() != 0:
        pytest.skip("needs root, to make network namespaces")
    needs("nats-server")
    with Network() as network:
        yield network


@pytest.fixture(scope="session")
def hub(fleet_network):
    return fleet_network.host("hub")


@pytest.fixture(scope="session")
def postgres(hub):
    if not any(Path("/usr/lib/postgresql").glob("*/bin/postgres")):
        pytest.skip("needs postgresql")
    return PostgresServer(hub)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=[pytest.mark.fleet, pytest.mark.network])])
def make_ledger(request, tmp_path):
    with ExitStack() as cleanup:
        url, state = "", StateDirectory(tmp_path / "central")
        if request.param == "postgres":
            server = request.getfixturevalue("postgres")
            url, state = server.new_database(), None
            cleanup.enter_context(server.host.enter())
        yield lambda **setup: Ledger(Setup(CollectSettings(database=url), state, **setup), cleanup)
