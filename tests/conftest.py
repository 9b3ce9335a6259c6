import pytest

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
