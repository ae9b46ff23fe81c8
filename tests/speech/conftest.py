import pytest

from tests.speech.talking import Model


@pytest.fixture
def model(monkeypatch):
    return Model(monkeypatch)
