"""What is taken from a generation config."""

import numpy as np
import pytest

from livebeam_server.search.options import StopRule
from tests.models import tiny


def loaded_with(folder, **settings):
    tiny.edit_json(folder / "generation_config.json", **settings)
    return tiny.loaded_from(folder)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"max_length": 142, "min_length": 56}, {"max_tokens": 141, "min_tokens": 55}),
        ({"max_new_tokens": 7, "min_new_tokens": 2}, {"max_tokens": 7, "min_tokens": 2}),
        ({"min_length": 0}, {"min_tokens": 0}),
        ({"num_beams": 4, "length_penalty": 0.6}, {"beam_width": 4, "length_penalty": 0.6}),
        ({"early_stopping": True}, {"stop_rule": StopRule.COUNT}),
        ({"early_stopping": False}, {"stop_rule": StopRule.CONVERGED}),
        ({"early_stopping": "never"}, {"stop_rule": StopRule.CERTAIN}),
    ],
)
def test_defaults(marian, settings, expected):
    assert loaded_with(marian, **settings).card.defaults == {"max_tokens": 11} | expected


def test_a_request_overrides_a_default(marian):
    loaded = loaded_with(marian, min_length=12)
    for asked, length in (({}, 11), ({"max_tokens": 4}, 4)):
        assert len(tiny.search(loaded, ["Yes."], **asked)[0][0].tokens) == length


def test_config_json_counts_only_where_there_is_no_generation_config(marian):
    tiny.edit_json(marian / "config.json", num_beams=6)
    assert "beam_width" not in tiny.loaded_from(marian).card.defaults
    (marian / "generation_config.json").unlink()
    assert tiny.loaded_from(marian).card.defaults == {"beam_width": 6}


def test_forced_and_banned_tokens(marian):
    settings = {"forced_bos_token_id": 9, "forced_eos_token_id": 0, "min_length": 12}
    free = tiny.search(loaded_with(marian, **settings), ["Yes."])[0][0].tokens
    assert (free[0], free[-1]) == (9, 0)
    for banned in ([free[1]], free[:2]):
        loaded = loaded_with(marian, bad_words_ids=[banned])
        assert tiny.search(loaded, ["Yes."])[0][0].tokens[1] != free[1]


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("int8", 0.02)])
def test_renormalizing_shares_out_the_banned_tokens_probability(marian, precision, tolerance):
    def log_probs(**settings):
        tiny.edit_json(marian / "generation_config.json", **settings)
        return tiny.log_probs(tiny.loaded_from(marian, precision).model, [[5, 0]], [[2]])[0, 0]

    plain = log_probs()
    others = np.arange(len(plain)) != (likeliest := int(plain.argmax()))
    assert np.array_equal(log_probs(bad_words_ids=[[likeliest]]), plain)
    expected = plain[others] - np.logaddexp.reduce(plain[others])
    assert log_probs(renormalize_logits=True)[others] == pytest.approx(expected, abs=tolerance)


def test_settings_that_are_ignored_are_named(marian, caplog):
    loaded_with(marian, do_sample=True, num_beam_groups=1)
    assert "ignoring do_sample in" in caplog.text
