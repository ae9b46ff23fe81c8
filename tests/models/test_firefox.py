"""Folders in the layout of Firefox's models, with seeded weights."""

import gzip
import json
import struct

import numpy as np
import pytest

import livebeam
from livebeam_server.common.errors import StartupError
from livebeam_server.engine.loading import read_card
from livebeam_server.engine.messages import EngineSettings
from livebeam_server.models.export import export
from tests.models import tiny
from tests.models.tiny import ENGLISH, loaded_from, search
from tests.models.tiny_firefox import FLOAT32, INT8, save_firefox
from tests.servers import running_server

MODEL = "model.ende.intgemm.alphas.bin"
SHORT = {"max_tokens": 24}


@pytest.fixture
def folder(tmp_path):
    return save_firefox(tmp_path / "model")


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folders = [
        save_firefox(tmp_path_factory.mktemp("ende")),
        save_firefox(tmp_path_factory.mktemp("enko"), "enko", split=True),
    ]
    with (
        running_server(*(f"--model={one}" for one in folders), "--threads=1") as server,
        livebeam.Client(server.address, timeout=60) as client,
    ):
        yield client


def refusal(folder):
    with pytest.raises(StartupError) as caught:
        loaded_from(folder, "int8")
    assert "cannot make sense" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("name", "pairs"),
    [
        ("deen", [("de", "en")]),
        ("enzh_hant", [("en", "zh-Hant")]),
        ("zh_hanten", [("zh-Hant", "en")]),
        ("benen", [("bn", "en")]),
        ("csuk", [("cs", "uk")]),
        ("intgemm8", []),
    ],
)
def test_the_languages_come_from_the_files_name(folder, name, pairs):
    (folder / MODEL).rename(folder / f"model.{name}.bin")
    assert list(read_card(EngineSettings(str(folder), "int8", 1, 0, 1)).card.prompts) == pairs


def test_metadata_outranks_the_name_and_is_exported(folder, tmp_path):
    languages = {"sourceLanguage": "fr", "targetLanguage": "en"}
    (folder / "metadata.json").write_text(json.dumps(languages))
    export(str(folder), tmp_path / "copy")
    assert list(loaded_from(tmp_path / "copy").card.prompts) == [("fr", "en")]


@pytest.mark.parametrize("split", [False, True])
def test_int8_is_near_float32_and_ignores_the_batch(tmp_path, split):
    folder = save_firefox(tmp_path, split=split)
    exact, rough = loaded_from(folder), loaded_from(folder, "int8")
    sources, outputs = [[5, 9, 30, 0], [7, 0]], [[exact.card.start_token, 20, 4, 33]] * 2
    found = [tiny.log_probs(one.model, sources, outputs) for one in (exact, rough)]
    np.testing.assert_allclose(*found, atol=0.3)
    together = search(rough, ENGLISH, beam_width=3, n_best=3, **SHORT)
    assert together == [search(rough, [s], beam_width=3, n_best=3, **SHORT)[0] for s in ENGLISH]


def test_float32_matrices_are_stored_the_other_way_round(folder, tmp_path):
    def widen(tensors):
        for name, (kind, shape, data) in tensors.items():
            if kind == INT8:
                values = np.frombuffer(data[:-4], np.int8) / np.frombuffer(data[-4:], "<f4")
                values = values if name == "Wemb" else values.reshape(shape[::-1]).T
                tensors[name] = FLOAT32, shape, values.tobytes()

    folders = folder, save_firefox(tmp_path / "wide", edit=widen)
    found = [tiny.log_probs(loaded_from(one).model, [[5, 9, 0]], [[3, 4]]) for one in folders]
    np.testing.assert_allclose(*found, atol=1e-3)


def test_two_vocabularies_keep_to_their_sides(tmp_path):
    tokenizer = loaded_from(save_firefox(tmp_path, "enko", split=True)).tokenizer
    tokens, unreadable = tokenizer.encode_source("the 집은 </s>")
    assert b"".join(tokenizer.source_pieces[token] for token in tokens) == b" the  s"
    assert unreadable == "집은</>"
    written = (tokenizer.pieces[token] for token in tokenizer.encode_target("집은 😀"))
    assert b"".join(written).decode() == " 집은 😀"


@pytest.mark.parametrize("target", ["de", "ko"])
def test_the_beam_widens_for_constraints_unless_a_width_is_given(served, target):
    def translated(**options):
        asked = {"target_language": target, "max_tokens": 60, **options}
        return served.translate(ENGLISH[0], **asked).results[0]

    assert translated().search.beam_width == 1
    for steering in ({"required_phrases": ["Kaffee"]}, {"glossary": {"garden": "Kaffee"}}):
        wide, greedy = translated(**steering), translated(**steering, beam_width=1)
        assert (wide.search.beam_width, greedy.search.beam_width) == (4, 1)
        assert all("Kaffee" in one.hypotheses[0].text for one in (wide, greedy))
    assert translated(banned_phrases=["Kaffee"]).search.beam_width == 4


@pytest.mark.parametrize(
    ("flag", "width"), [("--default=beam_width=1", 1), ("--max-beam-width=2", 2)]
)
def test_widening_keeps_to_the_operators_settings(folder, flag, width):
    with (
        running_server("--model", folder, "--threads=1", flag) as server,
        livebeam.Client(server.address) as client,
    ):
        result = client.translate("Hi", target_language="de", banned_phrases=["Haus"], **SHORT)
    assert result.results[0].search.beam_width == width


def test_a_file_cut_anywhere_is_refused(folder):
    whole = (folder / MODEL).read_bytes()
    for size in (8, 15, 16, 500, 3300, 5300, 9000, len(whole) // 2, len(whole) - 1):
        (folder / MODEL).write_bytes(whole[:size])
        assert f"{MODEL} is truncated" in refusal(folder)


def test_damage_to_the_header_is_refused_or_harmless(folder):
    whole, random = (folder / MODEL).read_bytes(), np.random.default_rng(0)
    expected = search(loaded_from(folder), ENGLISH[:1], max_tokens=4)
    for at in random.integers(whole.index(b"special:model.yml") + 900, size=60):
        (folder / MODEL).write_bytes(whole[:at] + bytes([whole[at] ^ 0x91]) + whole[at + 1 :])
        try:
            assert search(loaded_from(folder), ENGLISH[:1], max_tokens=4) == expected
        except StartupError as error:
            assert str(folder) in str(error) and "cannot make sense" not in str(error)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: b"", "is empty"),
        (gzip.compress, "is not in Marian's format"),
        (lambda data: b"<html>Not found</html>", "is not in Marian's format"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
        (lambda data: data + data, "is damaged"),
        (lambda data: data[:8] + struct.pack("<Q", 2**60) + data[16:], "header is damaged"),
        (lambda data: data[:20000].ljust(len(data), b"\0"), "is not one of Firefox's models"),
    ],
)
def test_a_foreign_or_damaged_file(folder, change, message):
    (folder / MODEL).write_bytes(change((folder / MODEL).read_bytes()))
    assert message in refusal(folder) and MODEL in refusal(folder)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"transformer-decoder-autoreg": "self-attention"}, "is 'self-attention', not 'rnn'"),
        ({"transformer-ffn-activation": "swish"}, "is 'swish', not 'relu'"),
        ({"transformer-train-position-embeddings": "true"}, "is 'true', not 'false'"),
        ({"tied-embeddings-all": "false"}, "is not tied"),
        ({"transformer-heads": 0}, "transformer-heads is 0"),
        ({"transformer-heads": 5}, "do not divide"),
        ({"dec-depth": 1}, "more layers than its dec-depth"),
        ({"enc-depth": 3}, "lack encoder_l3"),
        ({"transformer-dim-ffn": 128}, "has the shape"),
    ],
)
def test_another_kind_of_marian_model(tmp_path, settings, message):
    assert message in refusal(save_firefox(tmp_path, settings=settings))


@pytest.mark.parametrize("number", [np.nan, np.inf, 0])
def test_an_impossible_scale(tmp_path, number):
    def damage(tensors):
        kind, shape, data = tensors["Wemb"]
        tensors["Wemb"] = kind, shape, data[:-4] + struct.pack("<f", number)

    assert "is damaged: Wemb holds" in refusal(save_firefox(tmp_path, edit=damage))


def test_a_wrong_vocabulary(folder):
    path = folder / "vocab.ende.spm"
    path.write_bytes(path.read_bytes()[:-50])
    assert "is not a SentencePiece model" in refusal(folder)
    tiny.train_sentencepiece(path, ENGLISH)
    assert "must start with </s> and <unk>" in refusal(folder)
    tiny.train_sentencepiece(path, ENGLISH, vocab_size=50, eos_id=0, unk_id=1, bos_id=-1)
    assert f"does not belong to {MODEL}: it has 50 tokens" in refusal(folder)
    path.unlink()
    assert "has no vocab.*spm" in refusal(folder)


def test_a_folder_that_is_still_packed_or_holds_two_models(folder):
    (folder / MODEL).rename(folder / f"{MODEL}.gz")
    assert "unpack it with gunzip" in refusal(folder)
    save_firefox(save_firefox(folder), "deen")
    assert "a folder of its own" in refusal(folder)
