import pytest

from tests.caption.listener import Listener
from tests.client.conftest import command, terminal  # noqa: F401


@pytest.fixture
def listener():
    server = Listener()
    yield server
    server.grpc.stop(0).wait()
