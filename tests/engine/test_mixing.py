"""Every kind of search beside every other, with shared prompts, audio and a cache that fills."""

import pytest

from livebeam_server.engine import encoding
from tests.engine.mixing import check_a_crowd, prompted, spoken
from tests.models.tiny import loaded_from
from tests.models.tiny_language import save_llama
from tests.models.tiny_whisper import outcomes_of, save_whisper, segment_of, sound


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return loaded_from(save_llama(tmp_path_factory.mktemp("llama"), chat=None), "int8")


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return loaded_from(save_whisper(tmp_path_factory.mktemp("whisper")), "int8")


@pytest.mark.parametrize("slots", [220, 400, 3000])
@pytest.mark.parametrize("seed", range(2))
def test_a_language_models_results_ignore_the_crowd(llama, seed, slots):
    check_a_crowd(llama, prompted, seed + slots, slots)


@pytest.mark.parametrize("slots", [300, 3000])
def test_whispers_results_ignore_the_crowd(whisper, slots, monkeypatch):
    monkeypatch.setattr(encoding, "SECONDS_A_STEP", 0)
    check_a_crowd(whisper, spoken, slots, slots)


def test_each_sound_has_random_numbers_of_its_own(whisper):
    """One bit of difference leaves the probabilities all but the same."""
    first, search = sound(0.3), {"temperature": 1.0, "seed": 0}
    second = bytes([first[0] ^ 1]) + first[1:]
    found = outcomes_of(whisper, [segment_of(whisper, s, search=search) for s in (first, second)])
    assert found[0].hypotheses[0].tokens != found[1].hypotheses[0].tokens
