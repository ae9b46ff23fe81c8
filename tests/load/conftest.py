import pytest

from tests.caption.conftest import listener  # noqa: F401
from tests.client.conftest import command  # noqa: F401
from tests.load.echo import EchoServer


@pytest.fixture
def echo():
    server = EchoServer()
    yield server
    server.grpc.stop(0).wait()


@pytest.fixture
def sources(tmp_path):
    """Writes these lines to a file, and gives its path."""

    def write(*lines):
        path = tmp_path / "sources.txt"
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return path

    return write
