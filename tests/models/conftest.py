import shutil

import pytest

from tests.models import tiny


@pytest.fixture(scope="session")
def pristine_marian(tmp_path_factory):
    return tiny.save_marian(tmp_path_factory.mktemp("marian"))


@pytest.fixture
def marian(pristine_marian, tmp_path):
    """A folder that the test may alter."""
    return shutil.copytree(pristine_marian, tmp_path / "marian")
