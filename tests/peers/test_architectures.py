"""Each architecture against transformers, on every back end."""

import numpy as np
import pytest
import torch
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

from livebeam_server.backends.int8.backend import NativeBackend
from livebeam_server.backends.pytorch.backend import TorchBackend
from livebeam_server.backends.reference import ReferenceBackend
from livebeam_server.engine import loading
from livebeam_server.text.languages.tags import fallbacks
from tests.models import tiny
from tests.peers.checkpoints import DEVICE, MAKERS, SOURCES

# Each with the largest error allowed in a log-probability.
BACKENDS = {
    "numpy": (ReferenceBackend, 1e-4),
    "native": (lambda: NativeBackend(1), 0.25),
    "pytorch-float32": (lambda: TorchBackend(DEVICE, "float32", 1), 1e-4),
    "pytorch-float16": (lambda: TorchBackend(DEVICE, "float16", 1), 0.02),
    "pytorch-bfloat16": (lambda: TorchBackend(DEVICE, "bfloat16", 1), 0.12),
}


@pytest.fixture(params=MAKERS)
def saved(request, saved_model):
    return saved_model(request.param)


def load_on(backend, saved, monkeypatch):
    monkeypatch.setattr(loading, "choose_backend", lambda *_: BACKENDS[backend][0]())
    return tiny.loaded_from(saved.folder)


def test_token_ids(saved):
    loaded = tiny.loaded_from(saved.folder)
    prompt = loaded.card.prompt(saved.languages)
    for source in SOURCES:
        ours = [*prompt.tokens_before, *loaded.tokenizer.encode_source(source)[0]]
        assert [*ours, *prompt.tokens_after] == saved.inputs(source).input_ids[0].tolist()
    for target in tiny.OTHERS:
        theirs = saved.tokenizer(text_target=target, add_special_tokens=False).input_ids
        assert loaded.tokenizer.encode_target(target) == theirs
        assert b"".join(loaded.vocabulary.pieces[theirs]).decode().strip() == target


@pytest.mark.parametrize("backend", BACKENDS)
def test_logits(saved, backend, monkeypatch):
    loaded = load_on(backend, saved, monkeypatch)
    outputs = np.random.default_rng(0).integers(3, loaded.vocabulary.size, (len(SOURCES), 30))
    outputs[:, 0] = saved.model.generation_config.decoder_start_token_id
    sources = [saved.inputs(source).input_ids for source in SOURCES]
    ours = tiny.log_probs(loaded.model, [source[0].tolist() for source in sources], outputs)
    for index, source in enumerate(sources):
        with torch.no_grad():
            logits = saved.model(source, decoder_input_ids=torch.tensor(outputs[[index]])).logits
        theirs = logits[0].log_softmax(1).numpy()
        np.testing.assert_allclose(ours[:, index], theirs, rtol=0, atol=BACKENDS[backend][1])


@pytest.mark.parametrize("backend", ["numpy", "pytorch-float32"])
def test_beams_under_the_saved_generation_config(saved, backend, monkeypatch):
    loaded = load_on(backend, saved, monkeypatch)
    searched = tiny.search(loaded, SOURCES, saved.languages, n_best=3, allow_empty=True)
    for source, answers in zip(SOURCES, searched, strict=True):
        theirs = saved.model.generate(
            **saved.inputs(source),
            **saved.generate,
            num_return_sequences=3,
            return_dict_in_generate=True,
            output_scores=True,
        )
        lengths = (theirs.beam_indices >= 0).sum(1)
        sequences = [
            row[1 : 1 + n].tolist() for row, n in zip(theirs.sequences, lengths, strict=True)
        ]
        assert [answer.tokens for answer in answers] == sequences
        scores = [answer.score for answer in answers]
        assert scores == pytest.approx(theirs.sequences_scores.tolist(), abs=1e-4)


def test_each_of_nllbs_codes_reaches_its_own_token(saved_model):
    saved = saved_model("nllb")
    targets = tiny.loaded_from(saved.folder).card.prompts.targets
    tags = {code: code for code in FAIRSEQ_LANGUAGE_CODES}
    tags |= {"ko-KR": "kor_Hang", "ZH-tw": "zho_Hant", "zh": "zho_Hans", "ar": "arb_Arab"}
    for tag, code in tags.items():
        token = next(targets[known] for known in fallbacks(tag) if known in targets)
        assert token == saved.tokenizer.convert_tokens_to_ids(code)


def test_each_of_m2m100s_codes_reaches_its_own_token(saved_model):
    saved = saved_model("m2m100")
    targets = tiny.loaded_from(saved.folder).card.prompts.targets
    theirs = saved.tokenizer.lang_code_to_id
    assert {code: targets[next(fallbacks(code))] for code in theirs} == theirs
