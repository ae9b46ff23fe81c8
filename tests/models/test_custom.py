"""An operator's own model, when it is at fault."""

import sys

import numpy as np
import pytest

from examples.custom_model import Dictionary
from livebeam_server.common.errors import StartupError
from tests.models import tiny

LOCATION = "examples.custom_model:Dictionary"


@pytest.fixture(autouse=True)
def _restore_the_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("no_such.module:make", "No module named 'no_such'"),
        ("examples.custom_model:absent", "has no attribute 'absent'"),
        ("builtins:object", "without vocabulary, end_token, tokenize, next_logits"),
    ],
)
def test_a_bad_factory(location, message):
    with pytest.raises(StartupError, match=message):
        tiny.loaded_from(location)


@pytest.mark.parametrize(
    ("name", "value"), [("end_token", 99), ("vocabulary", [1]), ("languages", "de")]
)
def test_a_bad_attribute(monkeypatch, name, value):
    monkeypatch.setattr(Dictionary, name, value)
    with pytest.raises(StartupError, match=f"{name} must"):
        tiny.loaded_from(LOCATION)


@pytest.mark.parametrize(
    ("logits", "message"),
    [(np.zeros(3), "shape"), (np.full((1, len(Dictionary.vocabulary)), np.nan), "NaN")],
)
def test_bad_logits(monkeypatch, logits, message):
    monkeypatch.setattr(Dictionary, "next_logits", lambda *_: logits)
    model = tiny.loaded_from(LOCATION).model
    with pytest.raises(ValueError, match=message):
        tiny.log_probs(model, [b"the cat\0"], [[0]])


def test_sources_in_one_batch_stay_apart():
    searched = tiny.search(tiny.loaded_from(LOCATION), ["the house", "the cat dog"], beam_width=3)
    assert [answers[0].text for answers in searched] == ["das Haus", "die Katze ?"]
