"""Whisper against transformers: a seeded one on every back end, and the published tiny one."""

import numpy as np
import pytest
import torch
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

from livebeam.sdk.sound import Sound
from livebeam_server.common.model import Query, TokenLists
from livebeam_server.common.source import AudioSource
from livebeam_server.engine import loading
from livebeam_server.engine.messages import EngineSettings
from livebeam_server.models.checkpoint.folder import ModelFolder
from livebeam_server.pipelines.transcribe.hearing import heard
from livebeam_server.speech.features import log_mel, samples_of
from tests.models import tiny
from tests.models.tiny_whisper import outcomes_of, save_whisper, segment_of, sound
from tests.peers.test_architectures import BACKENDS

PUBLISHED = "openai/whisper-tiny"


def features_of(pcm, bins=80):
    extract = WhisperFeatureExtractor(bins)
    return extract(samples_of(pcm), sampling_rate=16000, return_tensors="pt").input_features


@pytest.mark.parametrize(("seconds", "bins"), [(0, 80), (1.283, 128), (30, 80)])
def test_features(seconds, bins):
    pcm = sound(seconds)
    ours = log_mel(AudioSource(pcm, 1500), bins)
    np.testing.assert_allclose(ours, features_of(pcm, bins)[0].T, atol=2e-4)


@pytest.fixture(scope="module")
def seeded(tmp_path_factory):
    """Its folder, some sound and tokens, and transformers' log-probabilities and attention."""
    folder, pcm = save_whisper(tmp_path_factory.mktemp("whisper")), sound(7)
    theirs = WhisperForConditionalGeneration.from_pretrained(folder, attn_implementation="eager")
    tokens = np.random.default_rng(0).integers(0, 280, 12, np.int32)
    with torch.no_grad():
        read = torch.tensor(tokens[None]).long()
        output = theirs(features_of(pcm), decoder_input_ids=read, output_attentions=True)
    heads = theirs.generation_config.alignment_heads
    attention = np.mean([output.cross_attentions[layer][0, head] for layer, head in heads], axis=0)
    return folder, pcm, tokens, output.logits[0].log_softmax(1).numpy(), attention


@pytest.mark.parametrize("backend", BACKENDS)
def test_logits_and_alignment_heads(seeded, backend, monkeypatch):
    (folder, pcm, tokens, log_probs, attention), (make, tolerance) = seeded, BACKENDS[backend]
    monkeypatch.setattr(loading, "choose_backend", lambda *_: make())
    loaded, source = tiny.loaded_from(folder), AudioSource(pcm, 1500)
    roots, slots, context = loaded.cache.allocate([source], [0])
    work = loaded.model.encode_audio(log_mel(source, 80), slots, context)
    assert sum(work) == pytest.approx(1500)
    chain = np.array([*roots, *[-1] * (len(tokens) - 1)], np.int32)
    every = dict.fromkeys(range(len(tokens)), np.arange(log_probs.shape[1], dtype=np.int32))
    query = Query(1, extra=TokenLists.of(every, len(tokens)), attention=True)
    ours = loaded.model.step(tokens, *loaded.cache.extend(chain), query)
    np.testing.assert_allclose(ours.extra_log_probs, log_probs.ravel(), atol=tolerance)
    assert np.abs(ours.attention - attention).sum(axis=1).max() < tolerance


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_short_window_stands_for_the_whole_one(seeded, backend, monkeypatch):
    """Without positions all silent rows are alike, but for the last, at the convolutions' edge."""
    folder, pcm, tokens, *_ = seeded
    monkeypatch.setattr(loading, "choose_backend", lambda *_: BACKENDS[backend][0]())
    read = ModelFolder.tensor
    monkeypatch.setattr(
        ModelFolder,
        "tensor",
        lambda self, name, *shape: read(self, name, *shape) * ("encoder.embed_pos" not in name),
    )
    loaded, search = tiny.loaded_from(folder), {"max_tokens": 1}
    segments = [
        segment_of(loaded, pcm, window_seconds=seconds, prefix=tuple(tokens), search=search)
        for seconds in (8, 30)
    ]
    short, whole = (outcomes_of(loaded, [one])[0].hypotheses[0].token_log_probs for one in segments)
    np.testing.assert_allclose(short[:-1], whole[:-1], atol=max(BACKENDS[backend][1], 0.03))


def load_published(precision):
    return loading.load(EngineSettings(PUBLISHED, precision, 1, 256 << 20, 64))


def test_the_published_model_writes_transformers_tokens():
    pcm, ours = sound(3), load_published("float32")
    theirs = WhisperForConditionalGeneration.from_pretrained(PUBLISHED)
    expected = theirs.generate(features_of(pcm), language="de", num_beams=4, max_new_tokens=8)
    search = {"max_tokens": 8, "stop_rule": 2}
    segment = segment_of(ours, pcm, window_seconds=30, language="de", search=search)
    (result,) = heard(ours, *outcomes_of(ours, [segment])).hypotheses
    tokens = [token for word in result.words for token in word.tokens]
    assert tokens and tokens == [t for t in expected[0].tolist() if t < ours.card.end_tokens[0]]


def test_the_published_model_hears_real_speech_in_int8(shared_data):
    model = load_published("int8")
    for language in ("en", "de", "fr"):
        path = shared_data / "speech" / "fleurs" / f"fleurs-{language}-001.ogg"
        with Sound(str(path)) as clip:
            pcm = bytes(64000) + b"".join(clip)
        segment = segment_of(model, pcm, window_seconds=len(pcm) / 32000 + 2.5, language="")
        result = heard(model, *outcomes_of(model, [segment]))
        words = result.hypotheses[0].words
        said = path.with_suffix(".txt").read_text().lower()
        assert result.language == language and result.no_speech_probability < 0.5
        assert np.mean([word.text.lower().strip(" .,") in said for word in words]) > 0.7
        assert words[0].start >= 2 and 0.1 < np.median([w.end - w.start for w in words]) < 0.6
