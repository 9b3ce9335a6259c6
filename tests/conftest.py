import pytest

import softsensor  # noqa: F401 (it keeps BLAS to one thread, if it comes before numpy)
from tests.broker import Broker, Client


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path / "broker") as running:
        yield running


@pytest.fixture
def client(broker):
    """Publishes to `broker`, and collects everything under softsensor/."""
    with Client(broker) as connected:
        yield connected
