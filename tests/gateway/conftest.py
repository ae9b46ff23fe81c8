import pytest

from tests.gateway.bridges import running_bridge


@pytest.fixture(scope="session")
def bridge(server_address):
    with running_bridge(server_address) as bridge:
        yield bridge
