import pytest

from tests.client.conftest import command  # noqa: F401
from tests.production.operating import operated


@pytest.fixture(scope="session")
def running():
    """A server with default limits, for the tests that leave it as they found it."""
    with operated("--threads=1", "--stall-timeout=1") as server:
        yield server
