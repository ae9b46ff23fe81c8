from functools import cache

import pytest


@pytest.fixture(scope="session")
def saved_model(tmp_path_factory):
    """Gives the small checkpoint of that name, which no test may alter."""
    from tests.peers.checkpoints import MAKERS

    return cache(lambda name: MAKERS[name](*map(tmp_path_factory.mktemp, (name, "work"))))
