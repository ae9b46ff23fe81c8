import pytest

from tests.caption.listener import ScriptedListener
from tests.client.conftest import command, terminal  # noqa: F401


@pytest.fixture
def listener():
    server = ScriptedListener()
    yield server
    server.grpc.stop(0).wait()
