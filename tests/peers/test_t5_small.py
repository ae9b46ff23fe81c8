"""float32 against transformers, option by option."""

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import livebeam
from tests.servers import running_server

MODEL = "google-t5/t5-small"
SOURCES = [
    "The house is small, and the garden is small too.",
    "No, no, no: we will not go, not now and not ever.",
    "Prices rose by 3.5% in Zürich last year.",
]


@pytest.fixture(scope="module")
def ours():
    with (
        running_server("--precision", "float32", "--threads", 1) as server,
        livebeam.Client(server.address) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def theirs():
    tokenizer, model = (
        AutoTokenizer.from_pretrained(MODEL),
        AutoModelForSeq2SeqLM.from_pretrained(MODEL),
    )

    def generate(source, prefix="", **settings):
        inputs = tokenizer(f"translate English to German: {source}", return_tensors="pt")
        start = torch.tensor([[0, *tokenizer.encode(prefix, add_special_tokens=False)]])
        settings = {"num_beams": 4, "early_stopping": True, "max_new_tokens": 40} | settings
        output = model.generate(
            **inputs,
            decoder_input_ids=start,
            return_dict_in_generate=True,
            output_scores=True,
            **settings,
        )
        beams = [
            tokens[1 : tokens.index(1) + 1 if 1 in tokens else None]
            for tokens in output.sequences.tolist()
        ]
        return beams, output.get("sequences_scores")

    return generate


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ({"n_best": 4}, {"num_return_sequences": 4}),
        ({"beam_width": 1}, {"num_beams": 1}),
        ({"beam_width": 9, "length_penalty": 0}, {"num_beams": 9, "length_penalty": 0.0}),
        (
            {"stop_rule": "converged", "length_penalty": 2},
            {"early_stopping": False, "length_penalty": 2.0},
        ),
        (
            {"stop_rule": "certain", "n_best": 4},
            {"early_stopping": "never", "num_return_sequences": 4},
        ),
        ({"max_tokens": 5, "n_best": 4}, {"max_new_tokens": 5, "num_return_sequences": 4}),
        ({"min_tokens": 25}, {"min_new_tokens": 25}),
        ({"no_repeat_ngram_size": 2}, {"no_repeat_ngram_size": 2}),
        ({"repetition_penalty": 2.5}, {"repetition_penalty": 2.5}),
        ({"repetition_penalty": 0.7}, {"repetition_penalty": 0.7}),
        ({"repetition_penalty": 1.5, "beam_width": 1}, {"repetition_penalty": 1.5, "num_beams": 1}),
        ({"prefix": "Aber leider "}, {"prefix": "Aber leider"}),
        ({"banned_phrases": ["und"]}, {"bad_words_ids": [[64]]}),
    ],
    ids=str,
)
def test_the_same_tokens_and_scores(ours, theirs, options, settings):
    options = {
        "target_language": "de",
        "split": False,
        "protect": False,
        "beam_width": 4,
        "max_tokens": 40,
    } | options
    for source, translation in zip(SOURCES, ours.translate_many(SOURCES, **options), strict=True):
        hypotheses = translation.results[0].hypotheses
        beams, scores = theirs(source, **settings)
        assert [[token.id for token in one.tokens] for one in hypotheses] == beams
        if scores is not None:
            assert [one.score for one in hypotheses] == pytest.approx(scores.tolist(), abs=1e-3)
