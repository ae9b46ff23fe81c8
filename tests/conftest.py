import os
import signal

import pytest
from hypothesis import HealthCheck, settings

import livebeam
from benchmarks.public_sets import FOLDER, SETS, has_set
from tests.client.scripted import ScriptedServer
from tests.mirror import CATALOG_VARIABLE, Mirror
from tests.servers import running_server

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# No command of any test may ask Mozilla for a pair.
os.environ[CATALOG_VARIABLE] = Mirror().url

# A shell's background job ignores Ctrl-C, and so would every command that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail each test that would be skipped")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _without_skip((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _without_skip((yield), collector.config)


def _without_skip(report, config):
    if report.skipped and config.getoption("no_skips") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"--no-skips: {report.longrepr[-1]}"
    return report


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
    if not all(has_set(FOLDER, name) for name in SETS):
        pytest.skip("it needs the public data: run `make data`")
    return FOLDER
