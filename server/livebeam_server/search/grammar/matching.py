"""Compiles a grammar for a model's vocabulary, and says which tokens it allows after any others."""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Sequence

import numpy as np
from llguidance import LLMatcher, LLTokenizer, TokenizerWrapper

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.common.model import Mask
from livebeam_server.search.grammar import sandbox
from livebeam_server.search.options import Restriction
from livebeam_server.search.vocabulary import Vocabulary, per_vocabulary

_CONTROL = b"\xff"  # llguidance's mark, since no UTF-8 holds it
_LONGEST_MESSAGE = 300
_SECONDS_A_TOKEN = 0.2  # of the processor. llguidance's own limits miss some costs.
_building = threading.Lock()


class Matcher:
    """It goes back and forth between a search's hypotheses, so they share what it has learnt."""

    def __init__(self, field: str, start: LLMatcher, vocabulary: Vocabulary) -> None:
        self._field, self._start, self._vocabulary = field, start, vocabulary
        self._matcher = start.deep_copy()
        self._tokens: Sequence[int] = ()  # that it has read

    def copy(self) -> "Matcher":
        return Matcher(self._field, self._start, self._vocabulary)

    def allowed_after(self, tokens: Sequence[int]) -> Mask:
        """Raises RequestError if that is too much work."""
        started = time.thread_time()
        pairs = enumerate(zip(self._tokens, tokens, strict=False))
        shorter = min(len(self._tokens), len(tokens))
        shared = next((at for at, (read, wanted) in pairs if read != wanted), shorter)
        if shared < len(self._tokens) and not self._matcher.rollback(len(self._tokens) - shared):
            # A rule with `stop` or `max_tokens` cannot go back.
            self._matcher, shared = self._start.deep_copy(), 0
        self._tokens = tokens[: shared + self._matcher.try_consume_tokens(list(tokens[shared:]))]
        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        if time.thread_time() - started > _SECONDS_A_TOKEN:
            cause = f"one token took over {_SECONDS_A_TOKEN} seconds"
            raise _refusal(Reason.TOO_LARGE, self._field, "is too costly to follow", cause)
        if self._matcher.is_error():
            if "NoExtension" not in (error := self._matcher.get_error()):
                raise _refusal(Reason.TOO_LARGE, self._field, "is too costly to follow", error)
            # No token spells what must come next. That ends only this hypothesis.
            self._matcher, self._tokens = self._start.deep_copy(), ()
        elif len(self._tokens) == len(tokens):
            return bits[: -(-self._vocabulary.size // 8)]
        return self._vocabulary.mask([])


def compile_grammar(restriction: Restriction, vocabulary: Vocabulary, *, spaced: bool) -> Matcher:
    """It takes a while, and lets other threads run meanwhile.

    spaced: an output starts with the tokenizer's own space, which is no part of its text.
    """
    field, text = restriction.field, restriction.content.decode()
    asked = {"field": field, "text": text, "spaced": spaced}
    command = [sys.executable, "-P", "-m", sandbox.__name__]
    done = subprocess.run(command, input=json.dumps(asked), capture_output=True, text=True)
    if done.returncode:
        problem = f"it nests too deeply, or needs over {sandbox.SECONDS} seconds or too much memory"
        raise _refusal(Reason.TOO_LARGE, field, "is too costly to compile", problem)
    if not (error := (answer := json.loads(done.stdout)).get("error")):
        with _building:
            tokenizer = _tokenizer(vocabulary)
        matcher = LLMatcher(tokenizer, answer["grammar"], log_level=0, limits=sandbox.LIMITS)
        if not (error := matcher.get_error()):
            return Matcher(field, matcher, vocabulary)
    raise _refusal(Reason.INVALID_FIELD, field, "cannot be used", error)


class _Tokens:
    """A vocabulary, as llguidance takes it."""

    bos_token_id = None

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.eos_token_id = vocabulary.ends[0]
        self.tokens = vocabulary.pieces.tolist()
        for token, piece in enumerate(self.tokens):
            if piece[:1] in (b"", _CONTROL) or token in vocabulary.ends:
                self.tokens[token] = _CONTROL + b"<[%d]>" % token

    def __call__(self, text: bytes) -> list[int]:
        """It would need a tokenizer only to force tokens, which is turned off."""
        return []


@per_vocabulary(maxsize=1)
def _tokenizer(vocabulary: Vocabulary) -> LLTokenizer:
    return LLTokenizer(TokenizerWrapper(_Tokens(vocabulary)), eos_token=vocabulary.ends)


def _refusal(reason: Reason, field: str, problem: str, cause: str) -> RequestError:
    cause = " ".join(cause.split())
    cause = cause if len(cause) <= _LONGEST_MESSAGE else cause[:_LONGEST_MESSAGE] + "…"
    return RequestError(reason, f"{field} {problem}: {cause}", field)
