import shutil

import pytest

from livebeam_server.models.checkpoint.hub import cache_folder
from tests.mirror import CATALOG_VARIABLE, Mirror
from tests.models import tiny
from tests.models.tiny_firefox import save_firefox


@pytest.fixture(scope="session")
def pristine_marian(tmp_path_factory):
    return tiny.save_marian(tmp_path_factory.mktemp("marian"))


@pytest.fixture
def marian(pristine_marian, tmp_path):
    """A folder that the test may alter."""
    return shutil.copytree(pristine_marian, tmp_path / "marian")


@pytest.fixture(scope="session")
def seeded_pair(tmp_path_factory):
    """A catalogue says which languages it has."""
    return save_firefox(tmp_path_factory.mktemp("pair"))


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """It is the default catalogue, and no pair is on disk."""
    monkeypatch.setenv("HF_HUB_CACHE", str(cache_folder()))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with Mirror() as mirror:
        monkeypatch.setenv(CATALOG_VARIABLE, mirror.url)
        yield mirror
