"""Each kind of tokenizer: what text its tokens stand for, and what it cannot read."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livebeam_server.common.errors import StartupError
from livebeam_server.models.checkpoint.hub import find_checkpoint
from livebeam_server.tokenizers.sentencepiece import read_marian, read_spiece
from livebeam_server.tokenizers.tokenizer_json import read_byte_level, read_tokenizer_json
from tests.models import tiny


def spelled(tokenizer, tokens):
    return b"".join(tokenizer.pieces[token] for token in tokens).decode()


@pytest.fixture(scope="module")
def byte_level(tmp_path_factory):
    tiny.byte_level_vocabulary(folder := tmp_path_factory.mktemp("bytes"))
    return read_byte_level(folder)


@pytest.fixture(scope="module")
def t5():
    return read_tokenizer_json(find_checkpoint("google-t5/t5-small").folder)


@given(st.text() | st.sampled_from(["The café 한국어 👩‍👩‍👧", "<s>the</s>", "\x00\xad\x7f \n"]))
def test_a_byte_level_vocabulary_spells_any_text(byte_level, text):
    tokens, unreadable = byte_level.encode_source(text)
    assert (spelled(byte_level, tokens), unreadable) == (text, "")


def test_merges_are_applied(byte_level):
    pieces = [byte_level.pieces[token] for token in byte_level.encode_target("The cat é")]
    assert pieces == [b"The", b" cat", b" ", "é".encode()]


def test_a_control_tokens_name_is_only_text(t5):
    tokens, _ = t5.encode_source("a </s> b <pad> <extra_id_0>")
    assert set(tokens) & set(t5.controls.values()) == {t5.unknown_token}


def test_unreadable_characters_are_listed(t5, tmp_path):
    tiny.marian_vocabulary(tmp_path)
    for tokenizer in (t5, read_marian(tmp_path)):
        assert tokenizer.encode_source("the 서울 house😀")[1] == "서울😀"
        assert tokenizer.encode_source("the house")[1] == ""


def test_marian_cuts_each_side_with_its_own_model(tmp_path):
    tiny.marian_vocabulary(tmp_path)
    tokenizer, korean = read_marian(tmp_path), tiny.OTHERS[2]
    assert spelled(tokenizer, tokenizer.encode_target(korean)) == f" {korean}"
    assert tokenizer.encode_target(tiny.OTHERS[0]) != tokenizer.encode_source(tiny.OTHERS[0])[0]


def test_words_added_by_fine_tuning(tmp_path):
    size = len(tiny.marian_vocabulary(tmp_path))
    tiny.write_json(tmp_path / "added_tokens.json", {"C++": size, ">>kor<<": size + 1})
    tokenizer = read_marian(tmp_path)
    tokens, _ = tokenizer.encode_source(">>kor<< the C++ house")
    assert tokens[0] == size + 1 and size in tokens
    assert spelled(tokenizer, tokens[1:]) == " the C++ house"


def test_byte_fallback(tmp_path):
    settings = {"byte_fallback": True, "vocab_size": 400}
    tiny.train_sentencepiece(tmp_path / "spiece.model", tiny.ENGLISH, **settings)
    tokenizer = read_spiece(tmp_path)
    assert spelled(tokenizer, tokenizer.encode_target("the 집 😀")) == " the 집 😀"


def test_a_wordpiece_vocabulary_is_refused(tmp_path):
    model = {"type": "WordPiece", "vocab": {"a": 0}, "continuing_subword_prefix": "##"}
    tiny.write_json(tmp_path / "tokenizer.json", {"model": model, "added_tokens": []})
    with pytest.raises(StartupError, match="only SentencePiece and byte-level"):
        read_tokenizer_json(tmp_path)
