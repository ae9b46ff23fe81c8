import pytest

from tests.packaging.environments import ROOT, Environment, checked


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """So that a file which was never committed is missed."""
    folder = tmp_path_factory.mktemp("clone")
    checked("git", "clone", "--quiet", ROOT, folder)
    return folder


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path)
