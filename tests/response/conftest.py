import pytest

from lab.network import Network


@pytest.fixture
def network(needs):
    needs("nft", "ip", "ss")
    with Network() as network:
        yield network


@pytest.fixture
def server(network):
    return network.host("server")
