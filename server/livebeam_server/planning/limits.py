"""What a server takes on. Each field is a flag, and its default and meaning are only here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.search.options import MAX_BEAM_WIDTH, MAX_EXHAUSTIVE_BUDGET

_INT32 = 2**31 - 1  # Describe sends the limits as such


def _limit(default: int | None, meaning: str, most: int = _INT32) -> Any:
    return field(default=default, metadata={"meaning": meaning, "most": most})


@dataclass(frozen=True)
class Limits:
    max_requests: int = _limit(1024, "Decode, Live, Translate and Likelihood calls at once")
    max_sessions: int = _limit(256, "live sessions at once")
    max_tracks: int = _limit(16, "target languages in one live session")
    max_session_backlog: int = _limit(100_000, "characters that a live session may fall behind")
    max_queued_rows: int = _limit(4096, "rows that may wait for a place in each model's step")
    max_text_length: int = _limit(2_000_000, "characters in one text")
    max_total_length: int = _limit(4_000_000, "characters in all the texts of one call")
    max_texts: int = _limit(4096, "texts, or pairs, in one call")
    max_source_tokens: int | None = _limit(None, "tokens in one segment")
    max_output_tokens: int | None = _limit(None, "the largest max_tokens")
    max_beam_width: int = _limit(64, f"the widest beam, up to {MAX_BEAM_WIDTH}", MAX_BEAM_WIDTH)
    max_exhaustive_budget: int = _limit(
        MAX_EXHAUSTIVE_BUDGET, "the largest exhaustive_budget", MAX_EXHAUSTIVE_BUDGET
    )
    max_phrases: int = _limit(64, "required phrases, and banned phrases, for one segment")
    max_phrase_length: int = _limit(200, "characters in a phrase or a glossary term")
    max_glossary_entries: int = _limit(20_000, "entries in a glossary")
    max_choices: int = _limit(100_000, "choices that a request brings")
    max_choice_bytes: int = _limit(8_000_000, "bytes in all the choices that a request brings")
    max_grammar_length: int = _limit(100_000, "characters in a schema, a regex or a grammar")
    max_score_segments: int = _limit(500_000, "segments in one Score call")
    max_message_mb: int = _limit(256, "MiB in one message", _INT32 >> 20)
    score_workers: int = _limit(2, "processes that run Score calls")

    @property
    def max_message_bytes(self) -> int:
        return self.max_message_mb << 20

    def check_options(self, asked: Mapping[str, Any]) -> None:
        """Against this server's limits, which may lie below an option's own range."""
        width = "beam_width" if "beam_width" in asked else "n_best"  # which then sets it
        for option, limit in (
            (width, "max_beam_width"),
            ("exhaustive_budget", "max_exhaustive_budget"),
        ):
            most, value = getattr(self, limit), asked.get(option, 1)
            if not 1 <= value <= most:
                was_lowered = value > most and most < getattr(Limits, limit)
                message = f"{option} must be from 1 to {most} on this server, not {value}"
                reason = Reason.TOO_LARGE if was_lowered else Reason.INVALID_FIELD
                raise RequestError(reason, message, option)


def check_size(field: str, size: int, most: int, unit: str) -> None:
    if size > most:
        message = f"{field} must have from 0 to {most} {unit}, not {size}"
        raise RequestError(Reason.TOO_LARGE, message, field)
