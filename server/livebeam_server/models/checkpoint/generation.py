"""Reads the settings that transformers' generate() would take from a checkpoint."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from livebeam_server.backends.network import Network
from livebeam_server.common.errors import StartupError
from livebeam_server.common.model_files import Fields, read_json
from livebeam_server.models.card import Card, Pair, Prompt
from livebeam_server.models.checkpoint.folder import ModelFolder
from livebeam_server.models.families.embeddings import vocabulary_sizes

log = logging.getLogger(__name__)

# Each setting's search option, its type, and what to add: transformers counts the start token in
# the older lengths. Of two settings for one option, the later wins.
_OPTIONS: dict[str, tuple[str, type, int]] = {
    "num_beams": ("beam_width", int, 0),
    "max_length": ("max_tokens", int, -1),
    "max_new_tokens": ("max_tokens", int, 0),
    "min_length": ("min_tokens", int, -1),
    "min_new_tokens": ("min_tokens", int, 0),
    "length_penalty": ("length_penalty", float, 0),
    "no_repeat_ngram_size": ("no_repeat_ngram_size", int, 0),
    "repetition_penalty": ("repetition_penalty", float, 0),
}
# early_stopping's values, with the stop rules numbered as in the proto.
_STOP_RULES = {True: 1, False: 2, "never": 3}
# What the search has no counterpart for, with the value at which each does nothing.
_IGNORED = {
    "do_sample": False,
    "num_beam_groups": 1,
    "encoder_no_repeat_ngram_size": 0,
    "encoder_repetition_penalty": 1,
    "begin_suppress_tokens": [],
    "forced_decoder_ids": [],
    "force_words_ids": [],
    "sequence_bias": [],
    "exponential_decay_length_penalty": [],
}
IMPOSSIBLE = -1e4  # a logit's bias, within float16's range


class Generation:
    def __init__(
        self, checkpoint: ModelFolder, *, start: int, end: int, has_prompt: bool = False
    ) -> None:
        """`start` and `end` are the architecture's usual tokens, for files that name none."""
        # For a language model, these count the prompt too, so they say nothing of an output.
        self._unused = ("max_length", "min_length") if has_prompt else ()
        config = self._config = checkpoint.config
        self._size = vocabulary_sizes(checkpoint)[1]
        # Older checkpoints keep these settings in config.json.
        path = checkpoint.folder / "generation_config.json"
        self._settings = read_json(path) if path.exists() else config
        names = ("decoder_start_token_id", "eos_token_id")
        starts, ends = (
            self.tokens(name, self._settings.get(name, config.get(name))) for name in names
        )
        self.start_token = (starts or (start,))[0]
        self.end_tokens = ends or (end,)
        self.source_end = (self.tokens("eos_token_id", config.get("eos_token_id")) or (end,))[:1]
        self.forced_start = self._tokens_of("forced_bos_token_id")

    def take(self, name: str, default: Any = None) -> Any:
        """A setting that the family sees to itself."""
        self._settings = Fields(self._settings.path, self._settings)
        return self._settings.pop(name, default)

    def prompt(self, text: str = "", before: tuple[int, ...] = ()) -> Prompt:
        return Prompt(text, before, self.source_end, self.forced_start)

    def card(
        self,
        raw_prompt: Prompt,
        prompts: Mapping[Pair, Prompt],
        *,
        max_source_tokens: int,
        max_output_tokens: int,
    ) -> Card:
        settings = self._settings
        if ignored := [name for name, idle in _IGNORED.items() if settings.get(name, idle) != idle]:
            log.warning("ignoring %s in %s", ", ".join(ignored), settings.path)
        return Card(
            architecture=self._config["model_type"],
            start_token=self.start_token,
            end_tokens=self.end_tokens,
            max_source_tokens=max_source_tokens,
            max_output_tokens=max_output_tokens,
            raw_prompt=raw_prompt,
            prompts=prompts,
            defaults=self._defaults(),
            forced_end=min(self._tokens_of("forced_eos_token_id"), default=None),
            banned_sequences=self._banned(),
        )

    def renormalized(self, network: Network) -> Network:
        """With renormalize_logits, the tokens that are always banned get no probability, so the
        others share it all. OPUS-MT needs that, since its <pad> would take a real part."""
        banned = [tokens[0] for tokens in self._banned() if len(tokens) == 1]
        if not (banned and self._settings.get("renormalize_logits")):
            return network
        own = network.output.bias
        bias = np.zeros(self._size, np.float32) if own is None else own.copy()
        bias[banned] = IMPOSSIBLE
        return network._replace(output=network.output._replace(bias=bias))

    def _banned(self) -> tuple[tuple[int, ...], ...]:
        banned = [
            self.tokens("bad_words_ids", one) for one in self._settings.get("bad_words_ids", [])
        ]
        banned += [(token,) for token in self._tokens_of("suppress_tokens")]
        ends = [(token,) for token in self.end_tokens]
        return tuple(tokens for tokens in banned if tokens and tokens not in ends)

    def _defaults(self) -> dict[str, Any]:
        settings, defaults = self._settings, {}
        for name, (option, kind, shift) in _OPTIONS.items():
            if name in settings and name not in self._unused:
                if not isinstance(value := settings[name], int | float):
                    raise StartupError(f"{settings.path}: {name} must be a number, not {value!r}")
                defaults[option] = kind(max(value + shift, 0) if shift else value)
        if (stopping := settings.get("early_stopping")) is not None:
            if stopping not in tuple(_STOP_RULES):
                raise StartupError(f'{settings.path}: early_stopping must be a boolean or "never"')
            defaults["stop_rule"] = _STOP_RULES[stopping]
        return defaults

    def tokens(self, name: str, value: Any) -> tuple[int, ...]:
        """A setting may be one token, or a list of them."""
        tokens = value if isinstance(value, list) else [] if value is None else [value]
        if not all(isinstance(token, int) and 0 <= token < self._size for token in tokens):
            problem = f"{value!r} is not a token of this model, which has {self._size}"
            raise StartupError(f"{self._settings.path}: in {name}, {problem}")
        return tuple(tokens)

    def _tokens_of(self, name: str) -> tuple[int, ...]:
        return self.tokens(name, self._settings.get(name))
