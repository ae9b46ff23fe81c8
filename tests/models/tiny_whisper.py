"""A tiny seeded Whisper checkpoint, and sound for it, made without PyTorch."""

import json
from dataclasses import replace

import numpy as np
from safetensors.numpy import save_file

from livebeam_server.engine.scheduler import Scheduler
from livebeam_server.pipelines.transcribe.hearing import speech_segment
from livebeam_server.search.options import resolve_options
from tests.models.tiny import (
    WIDTH,
    byte_level_vocabulary,
    classic_config,
    classic_weights,
    write_json,
    write_vocabulary,
)

LANGUAGES = ("en", "de", "fr", "jw")
WORDS = ("one", "two", "red", "sun", "sea", "day", "hill", "rain", "wind", "snow", "bird", "leaf")
_CONTROLS = (
    *("endoftext", "startoftranscript", *LANGUAGES, "translate", "transcribe", "startoflm"),
    *("startofprev", "nospeech", "notimestamps", "0.00", "0.02", "0.04"),
)


def save_whisper(folder, *, multilingual=True, mel_bins=80):
    """It takes 30 seconds, and writes up to 24 tokens by default: mostly WORDS, in an order that
    depends on the sound. It can spell any text."""
    folder.mkdir(exist_ok=True)
    words = [f"Ġ{word}" for word in WORDS]
    merges = [(word[:end], word[end]) for word in words for end in range(1, len(word))]
    names = [*byte_level_vocabulary(folder)][4:] + ["".join(pair) for pair in merges]
    lines = dict.fromkeys(["#version: 0.2", *map(" ".join, merges), "Ã ©"])
    (folder / "merges.txt").write_text("\n".join(lines), "utf-8")
    vocabulary = write_vocabulary(folder / "vocab.json", names)
    controls = {name: token for token, name in enumerate(_CONTROLS, len(vocabulary))}
    write_json(folder / "added_tokens.json", {f"<|{n}|>": token for n, token in controls.items()})
    size, end = len(vocabulary) + len(controls), controls["endoftext"]
    tokens = {"decoder_start_token_id": end + 1, "eos_token_id": end, "pad_token_id": end}
    config = classic_config(size) | tokens
    config |= {"model_type": "whisper", "activation_function": "gelu", "num_mel_bins": mel_bins}
    config |= {"max_source_positions": 1500, "max_target_positions": 448, "bos_token_id": end}
    write_json(folder / "config.json", config | {"tie_word_embeddings": False})
    generation = {
        "is_multilingual": multilingual,
        "max_length": 25,
        "alignment_heads": [[0, 1], [1, 0]],
        "suppress_tokens": [vocabulary[words[0]], vocabulary["("]],
        "begin_suppress_tokens": [vocabulary[words[1]], end],
    }
    write_json(folder / "generation_config.json", tokens | generation)
    likely = [*(vocabulary[word] for word in words), vocabulary["."], end]
    save_file(_weights(size, mel_bins, likely), folder / "model.safetensors")
    return folder


def _weights(size, mel_bins, likely):
    unused = ("k_proj.bias", "layernorm_embedding", "shared")
    weights = {n: w for n, w in classic_weights(size).items() if not any(u in n for u in unused)}
    shapes = {
        "model.encoder.conv1.weight": (WIDTH, mel_bins, 3),
        "model.encoder.conv2.weight": (WIDTH, WIDTH, 3),
        "model.encoder.embed_positions.weight": (1500, WIDTH),
        "model.decoder.embed_positions.weight": (448, WIDTH),
        "model.decoder.embed_tokens.weight": (size, WIDTH),
        "proj_out.weight": (size, WIDTH),
    }
    norms = ("encoder.layer_norm", "decoder.layer_norm")
    shapes |= {f"model.{name}.bias": WIDTH for name in ("encoder.conv1", "encoder.conv2", *norms)}
    random = np.random.default_rng(1)
    weights |= {name: random.normal(0, 0.2, shape) for name, shape in shapes.items()}
    weights |= {f"model.{name}.weight": np.ones(WIDTH) for name in norms}
    for table in ("tokens", "positions"):
        weights[f"model.decoder.embed_{table}.weight"] *= 8
    # The first column of every state is 4, so the output layer's first column is a bias.
    weights["model.decoder.layer_norm.weight"][0] = 0
    weights["model.decoder.layer_norm.bias"][0] = 4
    weights["proj_out.weight"][:, 0] = np.isin(np.arange(size), likely) * 2
    return {name: weight.astype(np.float32) for name, weight in weights.items()}


def token_of(folder, name):
    files = (json.loads((folder / f).read_text()) for f in ("vocab.json", "added_tokens.json"))
    return next(names[name] for names in files if name in names)


def sound(seconds, seed=0):
    """16 kHz PCM: a new chord every quarter of a second, over faint noise."""
    random, count = np.random.default_rng(seed), round(seconds * 16000)
    pitches = random.uniform(100, 3000, (count // 4000 + 1, 3)).repeat(4000, axis=0)[:count]
    chords = np.sin(2 * np.pi * pitches.cumsum(axis=0) / 16000).sum(axis=1)
    return (3000 * chords + random.normal(0, 30, count)).astype("<i2").tobytes()


def segment_of(loaded, pcm, *, language="en", search=None, **steering):
    steering.setdefault("window_seconds", None if loaded.card.is_transducer else 0)
    options = resolve_options(search or {}, loaded.card.defaults, loaded.card.max_output_tokens)
    return speech_segment(loaded, pcm, language=language, options=options, **steering)


def outcomes_of(loaded, segments):
    """Searches them in one batch, as one call each."""
    scheduler, outcomes = Scheduler(loaded, 256), {}
    for index, segment in enumerate(segments):
        scheduler.submit(replace(segment, id=index, call=index))
    while not scheduler.idle:
        outcomes |= scheduler.step().outcomes
    return [outcomes[index] for index in range(len(segments))]
