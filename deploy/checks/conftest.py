"""The long checks of what `make deb` built. `make check-deploy` runs them; `make test` does not."""

import pytest

from tests.conftest import ROOT, needs, pytest_addoption, pytest_runtest_makereport, pytest_runtest_setup
from tests.daemon.conftest import network, peer, sensor

__all__ = [
    "needs",
    "network",
    "peer",
    "pytest_addoption",
    "pytest_runtest_makereport",
    "pytest_runtest_setup",
    "sensor",
]


@pytest.fixture(scope="session")
def package():
    (found,) = ROOT.glob("dist/*.deb")
    return found
