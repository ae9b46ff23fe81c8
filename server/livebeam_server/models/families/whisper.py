"""Whisper (Radford et al., 2022): the classic Transformer, whose encoder reads a spectrogram."""

import logging
import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from livebeam_server.backends.network import (
    Activation,
    AudioEncoder,
    AudioLayer,
    Block,
    Layer,
    Linear,
    Network,
)
from livebeam_server.common.errors import StartupError
from livebeam_server.common.model import Floats
from livebeam_server.common.source import ROW_SAMPLES, Padding
from livebeam_server.models.card import Card, Prompt, Speech
from livebeam_server.models.checkpoint.folder import ModelFolder
from livebeam_server.models.checkpoint.generation import Generation
from livebeam_server.models.families.classic import classic_network, stacks_root
from livebeam_server.text.languages.tags import language_tag

log = logging.getLogger(__name__)

_LANGUAGE = re.compile(r"<\|([a-z]{2,3})\|>")
_MULTILINGUAL_VOCABULARY = 51865  # or more
_TURBO = (32, 4)  # its layers. It has the token for translating, but was not trained to.
_NEVER_FIRST = "begin_suppress_tokens"
_PADDING_ROWS = 48  # about a second
_BEAM_WIDTH = 4  # as many rows as read the audio's keys in one pass


def describe(checkpoint: ModelFolder, controls: Mapping[str, int]) -> Card:
    def control(*names: str) -> int:
        for name in names:
            if f"<|{name}|>" in controls:
                return controls[f"<|{name}|>"]
        raise StartupError(f"the tokenizer in {checkpoint.folder} lacks <|{names[0]}|>")

    config, size = checkpoint.config, checkpoint.config["vocab_size"]
    generation = Generation(checkpoint, start=control("startoftranscript"), end=size - 1)
    generation.take("forced_decoder_ids")  # a request chooses the language
    languages: dict[str, int | None] = {"en": None}
    task: tuple[int, ...] = (control("notimestamps"),)
    translation: tuple[int, ...] = ()
    language = ""
    if generation.take("is_multilingual", size >= _MULTILINGUAL_VOCABULARY):
        codes = {found[1]: controls[name] for name in controls if (found := _LANGUAGE.match(name))}
        languages = {language_tag(code): token for code, token in codes.items()}
        language = _tuned_language(str(generation.take("language") or ""), languages)
        translates = generation.take("task") == "translate"
        if translates or (config["encoder_layers"], config["decoder_layers"]) != _TURBO:
            translation = (control("translate"), *task)
        task = translation if translates else (control("transcribe"), *task)
    speech = Speech(
        mel_bins=config["num_mel_bins"],
        row_samples=ROW_SAMPLES,
        window_rows=config["max_source_positions"],
        padding=_padding(checkpoint),
        positions=config["max_target_positions"],
        languages=languages,
        task=task,
        previous_token=control("startofprev"),
        no_speech_token=control("nospeech", "nocaptions"),
        never_first=generation.tokens(_NEVER_FIRST, generation.take(_NEVER_FIRST)),
        translation=translation,
        language=language,
    )
    card = generation.card(
        Prompt(), {}, max_source_tokens=speech.window_rows, max_output_tokens=speech.positions - 4
    )
    # Every token after the end token is a control token or a timestamp.
    unwritten = [(token,) for token in range(max(card.end_tokens) + 1, size)]
    # As it was trained: half of its positions are for earlier text.
    max_tokens = min(card.defaults.get("max_tokens", speech.positions), speech.positions // 2)
    return replace(
        card,
        speech=speech,
        defaults={"beam_width": _BEAM_WIDTH, **card.defaults, "max_tokens": max_tokens},
        banned_sequences=(*card.banned_sequences, *unwritten),
        comfortable_source_tokens=speech.window_rows,
    )


def _tuned_language(name: str, tags: Collection[str]) -> str:
    """A config may give a language's token, its code or its English name."""
    name = name.strip("<|>").lower()
    if not name or language_tag(name) in tags:
        return name and language_tag(name)

    from langcodes.registry_parser import parse_registry

    # The registry's names can be longer, such as "Modern Greek (1453-)".
    found = [
        (len(description), tag)
        for entry in parse_registry()  # type: ignore[no-untyped-call]
        if entry.get("Type") == "language" and (tag := entry["Subtag"]) in tags
        for description in entry["Description"]
        if f" {name} " in f" {description.lower()} "
    ]
    if not found:
        log.warning("the config's language %r is unknown, so the language is detected", name)
    return min(found)[1] if found else ""


def network(checkpoint: ModelFolder) -> Network:
    config, root = checkpoint.config, stacks_root(checkpoint)
    model, mel_bins = config["d_model"], config["num_mel_bins"]

    def positions(side: str) -> Floats:
        rows = config["max_source_positions" if side == "encoder" else "max_target_positions"]
        return checkpoint.tensor(f"{root}{side}.embed_positions.weight", rows, model)

    def convolution(name: str, inputs: int, activation: Activation) -> Linear:
        def weight() -> Floats:
            stored = checkpoint.tensor(f"{root}encoder.{name}.weight", model, inputs, 3)
            return stored.transpose(0, 2, 1).reshape(model, -1)

        bias = checkpoint.tensor(f"{root}encoder.{name}.bias", model)
        return Linear(weight, bias, activation=activation)

    config.setdefault("scale_embedding", False)
    classic = classic_network(checkpoint, positions, norm_first=True, biased_keys=False)
    assert classic.encoder
    decoding = classic.decoder.layers
    encoder = AudioEncoder(
        mel_bins,
        convolutions=(
            convolution("conv1", mel_bins, Activation.NONE),
            convolution("conv2", model, Activation.GELU),
        ),
        positions=lambda: positions("encoder"),
        layers=[_audio_layer(layer, model) for layer in classic.encoder.layers],
        source_projections=[one.source_projection for one in decoding if one.source_projection],
        padding=_padding(checkpoint),
    )
    layers = [layer._replace(source_projection=None) for layer in decoding]
    return classic._replace(
        encoder=None,
        audio_encoder=encoder,
        decoder=classic.decoder._replace(layers=layers),
        alignment_layers=(),
        alignment_heads=_alignment_heads(checkpoint, len(layers), classic.heads.queries),
    )


def _padding(checkpoint: ModelFolder) -> Padding:
    whole = checkpoint.config["max_source_positions"]
    return Padding(min(_PADDING_ROWS, whole), whole)


def _audio_layer(layer: Layer, model: int) -> AudioLayer:
    """Parts the queries from the keys and values."""
    assert isinstance(layer.attention, Block)
    whole = layer.attention.enter

    def outputs(part: slice) -> Linear:
        assert whole.bias is not None
        return whole._replace(weight=lambda: whole.weight()[part], bias=whole.bias[part])

    attention = layer.attention._replace(enter=outputs(slice(model)))
    return AudioLayer(outputs(slice(model, None)), attention, layer.feed_forward)


def _alignment_heads(checkpoint: ModelFolder, depth: int, heads: int) -> list[tuple[int, int]]:
    """Those that the checkpoint names, or else all of the upper half. A distilled model may still
    name its teacher's."""
    named = Generation(checkpoint, start=0, end=0).take("alignment_heads", [])
    if named and all(0 <= layer < depth and 0 <= head < heads for layer, head in named):
        return [(layer, head) for layer, head in named]
    return [(layer, head) for layer in range(depth // 2, depth) for head in range(heads)]
