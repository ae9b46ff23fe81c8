from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import livebeam
from tests.client.scripted import ScriptedServer
from tests.servers import running_server

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server_address():
    with running_server() as server:
        yield server.address


@pytest.fixture(scope="session")
def client(server_address):
    with livebeam.Client(server_address) as client:
        yield client


@pytest.fixture
def scripted():
    server = ScriptedServer()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public test data is not in ../shared/data")
    return folder
