"""The scoring options, with their defaults and ranges. scoring.proto says what they mean."""

from collections.abc import Collection
from dataclasses import dataclass

from livebeam_server.common.errors import Reason, RequestError, quoted
from livebeam_server.scoring.tokenizers import TOKENIZERS, Words, load_tokenizer, tokenizer_for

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
    resamples: int | None = None
    seed: int = 12345

    def __post_init__(self) -> None:
        check_choice("tokenizer", self.tokenizer_name, TOKENIZERS)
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
        return self.tokenizer or tokenizer_for(self.target_language)

    @property
    def words(self) -> Words:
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
