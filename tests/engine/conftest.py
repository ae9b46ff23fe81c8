import math

import pytest

from livebeam_server.pipelines.engines import lane


@pytest.fixture(autouse=True)
def _no_real_time(monkeypatch):
    """These tests count rounds of the loop, so a slow machine must not end a call's slice."""
    monkeypatch.setattr(lane, "_SLICE_SECONDS", math.inf)
