import pytest

from lab.network import Network


@pytest.fixture
def network():
    with Network() as network:
        yield network


@pytest.fixture
def sensor(network):
    return network.host("sensor")


@pytest.fixture
def peer(network, sensor):
    return network.host("peer")
