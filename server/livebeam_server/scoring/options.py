"""The scoring options, with their defaults and ranges. scoring.proto says what they mean."""

from collections.abc import Collection
from dataclasses import dataclass

from livebeam_server.common.errors import Reason, RequestError, quoted
from livebeam_server.scoring.tokenizers import (
    SENTENCEPIECE,
    TOKENIZERS,
    Words,
    load_sentencepiece,
    load_tokenizer,
    tokenizer_for,
)

_SMOOTHING_VALUES = {"exp": None, "floor": 0.1, "add-k": 1.0, "none": None}
_RANGES = {
    "max_order": (1, 100),
    "smoothing_value": (0, 1000),
    "chrf_char_order": (1, 100),
    "chrf_word_order": (0, 100),
    "chrf_beta": (0, 100),
    "resamples": (0, 100_000),
}


def invalid(field: str, message: str) -> RequestError:
    return RequestError(Reason.INVALID_FIELD, message, field)


def check_choice(field: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise invalid(field, f"{field} must be among {', '.join(choices)}, not {quoted(value)}")


@dataclass(frozen=True)
class ScoreOptions:
    tokenizer: str = ""
    target_language: str = ""
    lowercase: bool = False
    normalize: str = ""
    max_order: int = 4
    brevity: str = "exponential"
    smoothing: str = "exp"
    smoothing_value: float | None = None
    effective_order: bool | None = None
    chrf_char_order: int = 6
    chrf_word_order: int = 0
    chrf_beta: int = 2
    chrf_lowercase: bool = False
    chrf_whitespace: bool = False
    chrf_eps_smoothing: bool = False
    ter_case_sensitive: bool = False
    ter_normalized: bool = False
    ter_no_punct: bool = False
    ter_asian_support: bool = False
    wer_normalized: bool = False
    sentencepiece_model: bytes = b""
    resamples: int | None = None
    seed: int = 12345

    def __post_init__(self) -> None:
        check_choice("tokenizer", self.tokenizer_name, [*TOKENIZERS, SENTENCEPIECE])
        if self.tokenizer_name == SENTENCEPIECE and not self.sentencepiece_model:
            message = f"sentencepiece_model is needed for the tokenizer {SENTENCEPIECE}"
            raise invalid("sentencepiece_model", message)
        if self.sentencepiece_model and self.tokenizer_name != SENTENCEPIECE:
            message = f"sentencepiece_model does not go with the tokenizer {self.tokenizer_name}"
            raise invalid("sentencepiece_model", message)
        check_choice("normalize", self.normalize or "nfc", ("nfc", "nfkc"))
        check_choice("brevity", self.brevity, ("exponential", "linear"))
        check_choice("smoothing", self.smoothing, _SMOOTHING_VALUES)
        for field, (low, high) in _RANGES.items():
            value = getattr(self, field)
            if value is not None and not low <= value <= high:
                raise invalid(field, f"{field} must be from {low} to {high:,}, not {value}")
        if self.smoothing_value is not None and _SMOOTHING_VALUES[self.smoothing] is None:
            raise invalid(
                "smoothing_value",
                f"smoothing_value needs the smoothing floor or add-k, not {self.smoothing}",
            )

    @property
    def tokenizer_name(self) -> str:
        if self.sentencepiece_model:
            return self.tokenizer or SENTENCEPIECE
        return self.tokenizer or tokenizer_for(self.target_language)

    @property
    def words(self) -> Words:
        if self.sentencepiece_model:
            return Words(load_sentencepiece(self.sentencepiece_model), self.lowercase)
        return Words(load_tokenizer(self.tokenizer_name), self.lowercase)

    @property
    def smoothing_constant(self) -> float | None:
        """None for a smoothing that has none."""
        given = self.smoothing_value
        return _SMOOTHING_VALUES[self.smoothing] if given is None else given

    def resamples_for(self, system_count: int) -> int:
        if self.resamples is None:
            return 1000 if system_count > 1 else 0
        return self.resamples
