"""Tiny seeded checkpoints and vocabularies, written without PyTorch."""

import io
import json
from dataclasses import asdict

import numpy as np
import sentencepiece
from safetensors.numpy import save_file

from livebeam_server.common.model import Query, TokenLists
from livebeam_server.common.source import TokenSource
from livebeam_server.engine.cache import CacheManager
from livebeam_server.engine.loading import load
from livebeam_server.engine.messages import EngineSettings
from livebeam_server.search.options import resolve_options
from tests.engines import run, text_with

ENGLISH = [
    "The house is small, and the garden behind it is very quiet.",
    "We walked to the station before the first train had left.",
    "Nobody knows why the old bridge was painted yellow.",
    "She ordered coffee, bread and six jars of plum jam.",
]
OTHERS = [
    "Das Haus ist klein, und der Garten dahinter ist sehr ruhig.",
    "Nous avons marché jusqu'à la gare avant le départ du train.",
    "집은 작고 그 뒤의 정원은 아주 조용합니다.",
    "Sie bestellte Kaffee, Brötchen und süße Pflaumen.",
]
WIDTH = 32
CACHE_BYTES = 8 << 20


def train_sentencepiece(path, sentences, **settings):
    """Returns the pieces' names."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences),
        model_writer=model,
        hard_vocab_limit=False,
        character_coverage=1.0,
        num_threads=1,
        minloglevel=2,
        **{"vocab_size": 140} | settings,
    )
    path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return processor.id_to_piece(list(range(len(processor))))


def write_json(path, fields):
    path.write_text(json.dumps(fields))


def edit_json(path, **fields):
    write_json(path, (json.loads(path.read_text()) if path.exists() else {}) | fields)


def write_vocabulary(path, names):
    vocabulary = {name: token for token, name in enumerate(dict.fromkeys(names))}
    write_json(path, vocabulary)
    return vocabulary


def marian_vocabulary(folder, tags=()):
    source = train_sentencepiece(folder / "source.spm", ENGLISH)
    target = train_sentencepiece(folder / "target.spm", OTHERS)
    pieces = sorted({*source[3:], *target[3:]})
    return write_vocabulary(folder / "vocab.json", ["</s>", "<unk>", *pieces, *tags, "<pad>"])


def byte_level_vocabulary(folder):
    """Every byte, and so few merges that most characters beyond ASCII take several tokens."""
    printable = [chr(byte) for byte in range(256) if chr(byte).isprintable() and byte != 32]
    stand_ins = [chr(0x100 + index) for index in range(256 - len(printable))]
    merges = ["Ġ t", "h e", "Ġt he", "Ġ c", "a t", "Ġc at", "Ã ©", "T he"]
    (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *merges]), "utf-8")
    names = ["<s>", "<pad>", "</s>", "<unk>", *printable, *stand_ins]
    return write_vocabulary(folder / "vocab.json", names + [m.replace(" ", "") for m in merges])


def classic_config(size):
    stacks = {
        f"{side}_{name}": value
        for side in ("encoder", "decoder")
        for name, value in (("layers", 2), ("attention_heads", 2), ("ffn_dim", 48))
    }
    return {"vocab_size": size, "d_model": WIDTH, "max_position_embeddings": 160, **stacks}


def classic_weights(size):
    """BART's, of which Marian reads only some."""
    linears, norms = {}, []
    shapes = {"model.shared.weight": (size, WIDTH)}
    for side, attentions in (
        ("model.encoder", ["self_attn"]),
        ("model.decoder", ["self_attn", "encoder_attn"]),
    ):
        shapes[f"{side}.embed_positions.weight"] = (162, WIDTH)
        norms.append(f"{side}.layernorm_embedding")
        for layer in (f"{side}.layers.0", f"{side}.layers.1"):
            linears |= {f"{layer}.fc1": (48, WIDTH), f"{layer}.fc2": (WIDTH, 48)}
            norms += [f"{layer}.{name}_layer_norm" for name in ("final", *attentions)]
            for name in attentions:
                linears |= {f"{layer}.{name}.{p}_proj": (WIDTH, WIDTH) for p in (*"qkv", "out")}
    for name, shape in (linears | dict.fromkeys(norms, (WIDTH,))).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.2, shape) for name, shape in shapes.items()}
    for name in norms:
        weights[f"{name}.weight"] += 1
    # Multiples of 1/64 below 4, which float16 and bfloat16 both hold exactly.
    return {name: (np.round(w * 64) / 64).astype(np.float32) for name, w in weights.items()}


def _save(folder, size, **config):
    write_json(folder / "config.json", classic_config(size) | config)
    save_file(classic_weights(size), folder / "model.safetensors")
    return folder


def save_marian(folder, source="en", target="de", tags=()):
    folder.mkdir(exist_ok=True)
    pad = marian_vocabulary(folder, tags)["<pad>"]
    write_json(folder / "tokenizer_config.json", {"source_lang": source, "target_lang": target})
    tokens = {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": 0}
    write_json(folder / "generation_config.json", tokens | {"max_length": 12})
    return _save(folder, pad + 1, model_type="marian", activation_function="swish", **tokens)


def save_bart(folder):
    folder.mkdir(exist_ok=True)
    size = len(byte_level_vocabulary(folder))
    generation = {"forced_bos_token_id": 0, "forced_eos_token_id": 2, "max_length": 32}
    return _save(folder, size, model_type="bart", activation_function="gelu", **generation)


def loaded_from(location, precision="float32"):
    return load(EngineSettings(str(location), precision, 1, CACHE_BYTES, 64))


def log_probs(model, sources, outputs):
    """[steps, sources, vocabulary], after each token of outputs [sources, steps]."""
    size, rows = model.vocabulary_size, len(sources)
    every = TokenLists.of(dict.fromkeys(range(rows), np.arange(size, dtype=np.int32)), rows)
    cache = CacheManager(CACHE_BYTES // model.slot_bytes, model.slot_bytes)
    sources = [TokenSource(tuple(source)) for source in sources]
    roots, slots, context = cache.allocate(sources, [0] * rows)
    model.encode(sources, slots, context)
    states = np.array(roots, np.int32)
    steps = []
    for tokens in np.array(outputs, np.int32).T.copy():
        own, source = cache.extend(states)
        states, prediction = own.last, model.step(tokens, own, source, Query(1, extra=every))
        steps.append(prediction.extra_log_probs.reshape(rows, size))
    return np.array(steps)


def search(loaded, sources, languages=None, **asked):
    """Each source's answers, searched in one batch with the model's own defaults."""
    options = resolve_options(asked, loaded.card.defaults, loaded.card.max_output_tokens)
    results, _ = run(loaded, [text_with(one, languages, **asdict(options)) for one in sources])
    return [result.hypotheses for result in results]
