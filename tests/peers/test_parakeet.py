"""A seeded Parakeet against transformers, on every back end."""

import numpy as np
import pytest
import torch
from transformers import ParakeetFeatureExtractor, ParakeetForTDT

from livebeam_server.common.model import Query, TokenLists
from livebeam_server.engine import loading
from livebeam_server.speech.features import normalized_log_mel, samples_of
from tests.models import tiny
from tests.models.tiny_parakeet import save_parakeet
from tests.models.tiny_whisper import outcomes_of, segment_of, sound
from tests.peers.test_architectures import BACKENDS


def inputs_of(pcm, bins=32):
    return ParakeetFeatureExtractor(bins)(samples_of(pcm), sampling_rate=16000, return_tensors="pt")


@pytest.fixture(scope="module", params=[False, True], ids=["as published", "with biases"])
def seeded(request, tmp_path_factory):
    folder = save_parakeet(tmp_path_factory.mktemp("parakeet"), biased=request.param)
    return folder, ParakeetForTDT.from_pretrained(folder).eval()


@pytest.mark.parametrize("seconds", [0.08, 1.283, 30])
def test_features(seeded, seconds):
    source = segment_of(tiny.loaded_from(seeded[0]), sound(seconds)).source
    theirs = inputs_of(source.pcm, 128)
    expected = theirs.input_features[theirs.attention_mask.bool()]
    np.testing.assert_allclose(normalized_log_mel(source, 128), expected, atol=2e-3)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("seconds", [0.08, 2.015, 3.2, 30])
def test_the_joint_networks_output_at_every_frame(seeded, backend, seconds, monkeypatch):
    (folder, theirs), (make, tolerance) = seeded, BACKENDS[backend]
    monkeypatch.setattr(loading, "choose_backend", lambda *_: make())
    loaded = tiny.loaded_from(folder)
    source, size = segment_of(loaded, sound(seconds)).source, loaded.vocabulary.size
    # As many tokens as frames, and each is read at another frame.
    tokens = np.random.default_rng(0).integers(0, size - 1, source.cost, np.int32)
    tokens[0], frames = size - 1, np.arange(source.cost)
    with torch.no_grad():
        output = theirs(
            **inputs_of(source.pcm), decoder_input_ids=torch.tensor(tokens[None]).long()
        )
    logits = output.logits[0].reshape(-1, len(tokens), output.logits.shape[-1])[frames, frames]

    roots, slots, context = loaded.cache.allocate([source], [0])
    work = loaded.model.encode_audio(normalized_log_mel(source, 32), slots, context)
    assert sum(work) == pytest.approx(source.cost)
    chain = np.array([*roots, *[-1] * (len(tokens) - 1)], np.int32)
    every = TokenLists.of(dict.fromkeys(frames, np.arange(size, dtype=np.int32)), len(tokens))
    query = Query(1, extra=every, frames=frames)
    ours = loaded.model.step(tokens, *loaded.cache.extend(chain), query)
    tolerance = max(2 * tolerance, 2e-3)  # the spectrograms differ in their last bits
    np.testing.assert_allclose(
        ours.extra_log_probs, logits[:, :size].log_softmax(1).ravel(), atol=tolerance
    )
    np.testing.assert_allclose(ours.durations, logits[:, size:].log_softmax(1), atol=tolerance)


@pytest.mark.parametrize("backend", ["numpy", "pytorch-float32"])
def test_greedy_search_writes_transformers_tokens_at_its_frames(seeded, backend, monkeypatch):
    (folder, theirs), sounds = seeded, [sound(1 + seed, seed) for seed in range(6)]
    monkeypatch.setattr(loading, "choose_backend", lambda *_: BACKENDS[backend][0]())
    loaded = tiny.loaded_from(folder)
    segments = [segment_of(loaded, pcm) for pcm in sounds]
    for pcm, found in zip(sounds, outcomes_of(loaded, segments), strict=True):
        output = theirs.generate(**inputs_of(pcm), max_new_tokens=1000)
        tokens, durations = output.sequences[0], output.durations[0]
        is_written = tokens != loaded.card.start_token
        best = found.hypotheses[0]
        assert best.tokens == [*tokens[is_written].tolist(), loaded.card.start_token]
        starts = (durations.cumsum(0) - durations)[is_written].tolist()
        assert len(starts) > 1 and [one.start for one in best.frames[:-1]] == starts
