"""Firefox's models beside fxtranslate, an engine in Rust that shares no code with ours."""

import numpy as np
import pytest
import sacrebleu
import sentencepiece
from fxtranslate import Translator

import livebeam
from benchmarks.firefox_weights import real_model
from livebeam.files import read_lines
from livebeam_server.engine.loading import load
from livebeam_server.engine.messages import EngineSettings
from tests.models.tiny import CACHE_BYTES, ENGLISH, loaded_from, log_probs, search
from tests.models.tiny_firefox import PUBLISHED, save_firefox
from tests.servers import running_server

CAT = "The cat sleeps in the garden."


def peer_of(folder):
    vocabularies = [path.read_bytes() for path in sorted(folder.glob("*.spm"))]
    model = next(folder.glob("model.*.bin")).read_bytes()
    return Translator(model, vocabularies[0], vocabularies[-1])


@pytest.fixture(scope="module")
def real():
    with (
        running_server(*(f"--model={real_model(pair)}" for pair in ("enpt", "pten"))) as server,
        livebeam.Client(server.address) as client,
    ):
        yield client


@pytest.mark.parametrize("split", [False, True], ids=["one-vocabulary", "two-vocabularies"])
@pytest.mark.parametrize("size", PUBLISHED)
def test_seeded_models_choose_the_peers_tokens(tmp_path, size, split):
    """The peer gives only text, so the model may write only tokens of one character."""

    def only_characters(tensors):
        target = sentencepiece.SentencePieceProcessor(str(max(tmp_path.glob("*.spm"))))
        names = target.id_to_piece(list(range(len(target))))
        tokens.update({name: at for at, name in enumerate(names) if len(name) == 1 and name != "▁"})
        kind, shape, data = tensors["decoder_ff_logit_out_b"]
        bias = np.frombuffer(data, "<f4") - 20 * np.array([n not in tokens for n in names], "<f4")
        tensors["decoder_ff_logit_out_b"] = kind, shape, bias.tobytes()

    tokens = {}
    folder = save_firefox(tmp_path, size=PUBLISHED[size], split=split, edit=only_characters)
    peer = peer_of(folder)
    outputs = [[tokens[character] for character in peer.translate(one)[:24]] for one in ENGLISH]

    def shortfalls(loaded, texts):
        """[steps, sources]: how far each of the peer's tokens is from being our likeliest."""
        sources = [[*loaded.tokenizer.encode_source(text)[0], 0] for text in texts]
        inputs = [[loaded.card.start_token, *output[:-1]] for output in outputs]
        found = log_probs(loaded.model, sources, inputs)  # [steps, sources, vocabulary]
        chosen = np.take_along_axis(found, np.transpose(outputs)[..., None], axis=2)
        return found.max(axis=2) - chosen[..., 0]

    for precision in ("float32", "float16", "int8"):
        loaded = loaded_from(folder, precision)
        assert shortfalls(loaded, ENGLISH).max() < 0.3  # rounding may tip a close choice
    assert shortfalls(loaded, ENGLISH[::-1]).max() > 0.6  # which shows that the source counts


@pytest.mark.parametrize(("source", "target"), [("en", "pt"), ("pt", "en")])
def test_real_models_score_as_in_the_peer(real, shared_data, source, target):
    sources, references = (
        read_lines(str(shared_data / "flores" / f"dev.{language}")) for language in (source, target)
    )
    plain = {"target_language": target, "split": False, "protect": False}
    ours = [result.text for result in real.translate_many(sources, **plain)]
    theirs = list(map(peer_of(real_model(source + target)).translate, sources))
    scores = [sacrebleu.corpus_bleu(texts, [references]).score for texts in (ours, theirs)]
    assert scores[0] == pytest.approx(scores[1], abs=0.3)
    assert np.mean(np.array(ours) == np.array(theirs)) > 0.5


@pytest.mark.parametrize(
    ("text", "options", "parts"),
    [
        (
            "Run `make test` in {folder}, and send %s to ana@example.com 😀.",
            {},
            ["`make test` em {folder}", "%s", "para ana@example.com 😀"],
        ),
        (
            '<p>The <b>red</b> car stopped at <a href="/x">the station</a>.</p>',
            {"input_format": "html"},
            ["<p>O carro <b>vermelho</b> parou", "estação</a>.</p>"],
        ),
        (CAT, {"glossary": {"garden": "quintalzinho"}}, ["dorme no quintalzinho."]),
        (CAT, {"glossary": {"garden": "quintalzinho"}, "protect": False}, ["no quintalzinho."]),
        (CAT, {"required_phrases": ["Dvorak"]}, ["Dvorak"]),
        (CAT, {"prefix": "No jardim,"}, ["No jardim, o gato dorme."]),
    ],
)
def test_a_real_model_is_protected_and_steered(real, text, options, parts):
    translation = real.translate(text, target_language="pt", **options)
    assert [part for part in parts if part not in translation.text] == []
    assert not translation.warnings


@pytest.mark.parametrize("pair", ["enpt", "pten"])
def test_a_quickly_fitted_screen_changes_no_translation(shared_data, pair):
    sources = read_lines(str(shared_data / "flores" / f"dev.{pair[:2]}"))[1::10]
    screened, whole = (
        load(EngineSettings(str(real_model(pair)), "int8", 1, 8 * CACHE_BYTES, 64, screens=screens))
        for screens in (True, False)
    )
    assert (screened.model.screen_rank, whole.model.screen_rank) == (128, None)
    texts = [[best.text for (best,) in search(one, sources)] for one in (screened, whole)]
    assert texts[0] == texts[1]


def test_a_real_models_words_are_aligned(real):
    text = "The red car stopped."
    (result,) = real.translate(text, target_language="pt", alignments=True).results
    found = {
        word.text: text[word.source.start : word.source.end] for word in result.hypotheses[0].words
    }
    assert (found["carro"], found["vermelho"]) == ("car", "red")


def test_a_real_model_in_a_live_session(real):
    with real.live(target_languages=["pt"], glossary={"garden": "quintalzinho"}) as session:
        for word in f"{CAT} We sold fifty cars.".split():
            session.write(f"{word} ")
        session.finish()
        *_, last = session
    assert last.text.startswith("O gato dorme no quintalzinho.") and "carros" in last.text
