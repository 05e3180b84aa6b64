import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """OpenMP's waiting threads make small fits many times slower on a loaded machine."""
    with threadpool_limits(1):
        yield
