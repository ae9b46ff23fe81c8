"""The tokens of a text that a language model is to write."""

from collections.abc import Sequence
from typing import cast

from livebeam_server.search.vocabulary import Vocabulary
from livebeam_server.tokenizers import SavedTokenizer, Tokenizer


def continuation_of(text: str, tokenizer: Tokenizer, vocabulary: Vocabulary) -> list[int]:
    """With its white space as it stands, as far as the tokenizer allows."""
    encode = cast(SavedTokenizer, tokenizer).encode_continuation  # as every language model's is
    tokens = [token for token in encode(text) if token < vocabulary.size]
    if vocabulary.text(tokens) != b" " + text.encode():
        return tokens
    # SentencePiece has put a space of its own first.
    if text.startswith(" ") and len(text) > 1:
        return encode(text[1:])
    return tokens[1:] if vocabulary.text(tokens[:1]) == b" " else tokens


def spelled_after(
    prompt: Sequence[int], text: str, tokenizer: Tokenizer, vocabulary: Vocabulary
) -> list[int]:
    """With a space first, where the prompt ends inside a line, as "German:" does."""
    is_spaced = vocabulary.text(prompt[-1:])[-1:].strip() and not text[:1].isspace()
    return continuation_of(f" {text}" if is_spaced else text, tokenizer, vocabulary)
