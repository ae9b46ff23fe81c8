"""sacreBLEU is the oracle: its tokens, its scores, and the scores that others published with it."""

import csv
import hashlib
import io
import itertools
import random
import sys
from functools import cache

import pytest
import sentencepiece
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest
from sacrebleu.tokenizers.tokenizer_spm import TokenizerSPM

from livebeam.files import read_aligned, read_lines
from livebeam_server.scoring.options import ScoreOptions
from livebeam_server.scoring.tokenizers import TOKENIZERS
from tests.scoring.support import PIECES, compare, present, score, seeded, segments, streams


def close(expected):
    return pytest.approx(expected, abs=1e-9)


@cache
def oracle_tokenizer(name):
    return BLEU(tokenize=name).tokenizer


def assert_same_tokens(name, texts):
    ours, theirs = ScoreOptions(tokenizer=name).words, oracle_tokenizer(name)
    for text in texts:
        assert ours([text])[0].split() == theirs(text.rstrip()).split(), ascii(text[:200])


@pytest.mark.parametrize("name", TOKENIZERS)
def test_tokens_of_awkward_text(name, either_path):
    generator = random.Random(1)
    texts = ("".join(generator.choices(PIECES, k=generator.randrange(12))) for _ in range(1000))
    assert_same_tokens(name, texts)


@pytest.mark.parametrize("name", ["13a", "intl", "zh"])
def test_tokens_of_every_short_run_of_digits_and_marks(name, either_path):
    runs = (itertools.product("a1.-$ ", repeat=length) for length in range(6))
    assert_same_tokens(name, map("".join, itertools.chain(*runs)))


@pytest.mark.parametrize("name", ["13a", "intl", "zh"])
def test_class_of_each_character(name):
    codes = [*range(0xD800), *range(0xE000, 0x20100), *range(0x20100, sys.maxunicode, 997)]
    assert_same_tokens(name, ["".join(f"a{chr(code)}.1 " for code in codes)])


@pytest.mark.parametrize("smoothing", ["exp", "floor", "add-k", "none"])
@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@seeded
@given(segments, st.booleans(), st.booleans(), st.integers(1, 6), st.sampled_from([None, 0, 0.5]))
def test_bleu(tokenizer, smoothing, corpus, lowercase, effective, order, value):
    candidates, references = map(list, zip(*corpus, strict=True))
    value = value if smoothing in ("floor", "add-k") else None
    ours = score(
        candidates,
        references,
        tokenizer=tokenizer,
        lowercase=lowercase,
        smoothing=smoothing,
        smoothing_value=value,
        max_order=order,
        effective_order=effective or None,
        per_segment=True,
    )
    oracle = BLEU(lowercase, True, "none", smoothing, value, order, effective)
    oracle.tokenizer = oracle_tokenizer(tokenizer)
    oracle.tokenizer_signature = oracle.tokenizer.signature()

    theirs = oracle.corpus_score(candidates, streams(references))
    assert ours.bleu.score == close(theirs.score)
    assert ours.bleu.precisions == close(theirs.precisions)
    assert ours.bleu.brevity_penalty == close(theirs.bp)
    assert ours.bleu.candidate_length == theirs.sys_len
    assert ours.bleu.reference_length == theirs.ref_len
    if smoothing != "add-k":  # which sacreBLEU adds to the counts that it reports
        assert (ours.bleu.matches, ours.bleu.totals) == (theirs.counts, theirs.totals)
    assert ours.bleu.signature.startswith(str(oracle.get_signature()).partition("version:")[0])

    oracle.effective_order = True
    for segment, (candidate, texts) in zip(ours.segments, corpus, strict=True):
        assert segment.bleu.score == close(oracle.sentence_score(candidate, present(texts)).score)


@pytest.mark.parametrize("eps_smoothing", [False, True])
@pytest.mark.parametrize("word_order", [0, 2])
@seeded
@given(segments, st.integers(1, 8), st.integers(0, 3), st.booleans(), st.booleans())
def test_chrf(either_path, word_order, eps_smoothing, corpus, order, beta, lowercase, whitespace):
    candidates, references = map(list, zip(*corpus, strict=True))
    metric = "chrf++" if word_order else "chrf"
    ours = score(
        candidates,
        references,
        metrics=[metric],
        chrf_char_order=order,
        chrf_beta=beta,
        chrf_lowercase=lowercase,
        chrf_whitespace=whitespace,
        chrf_eps_smoothing=eps_smoothing,
        per_segment=True,
    )
    oracle = CHRF(order, word_order, beta, lowercase, whitespace, eps_smoothing)
    assert ours[metric].score == close(oracle.corpus_score(candidates, streams(references)).score)
    assert ours[metric].signature.startswith(str(oracle.get_signature()).partition("version:")[0])
    for segment, (candidate, texts) in zip(ours.segments, corpus, strict=True):
        assert segment[metric].score == close(
            oracle.sentence_score(candidate, present(texts)).score
        )


def test_published_wmt22_scores(shared_data):
    with (shared_data / "wmt22/published-scores.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert len(rows) == 38
    for row in rows:
        pair, folder = row["pair"], shared_data / "wmt22" / row["pair"]
        metric, names = row["metric"].split("-")
        if names == "all":
            names = {"en-de": "AB", "en-zh": "BA", "en-ja": "A"}[pair]
        paths = [f"hyp.{row['system']}.txt", *(f"ref.{name}.txt" for name in names)]
        candidates, *references = read_aligned([str(folder / path) for path in paths])
        tokenizer = {"en-de": "13a", "en-zh": "zh", "en-ja": "char"}[pair]
        by_segment = zip(*references, strict=True)
        ours = score(candidates, by_segment, metrics=[metric], tokenizer=tokenizer)
        assert ours[metric].score == pytest.approx(float(row["score"]), abs=1e-6), row
        assert {warning.reason for warning in ours.warnings} <= {"EMPTY_CANDIDATES"}, row


def perturbed(lines, seed):
    """Each line with a word dropped and two swapped."""
    generator = random.Random(seed)
    for words in map(str.split, lines):
        i, j, k = (generator.randrange(len(words)) for _ in range(3))
        words[i], words[j] = words[j], words[i]
        yield " ".join(words[:k] + words[k + 1 :])


@pytest.mark.parametrize(
    ("language", "path"), [("ko", "ntrex/ref.kor.txt"), ("ja", "wmt22/en-ja/ref.A.txt")]
)
def test_mecab_on_real_text(shared_data, language, path):
    references = read_lines(str(shared_data / path))
    spaced = references if language == "ko" else [line.replace("の", " ") for line in references]
    candidates = list(perturbed(spaced, seed=2))
    ours = score(candidates, [[line] for line in references], target_language=language).bleu
    theirs = BLEU(trg_lang=language, force=True).corpus_score(candidates, [references])
    assert 10 < theirs.score < 95
    assert ours.score == close(theirs.score)
    assert f"tok:{language}-mecab-" in ours.signature


def test_bootstrap_draws_the_same_resamples(monkeypatch):
    monkeypatch.delenv("SACREBLEU_SEED", raising=False)
    generator = random.Random(3)
    references = [" ".join(generator.choices("abcdefghijklmnop", k=12)) for _ in range(101)]
    systems = [list(perturbed(references, seed)) for seed in (4, 5)]
    ours = compare(systems, [[line] for line in references], metrics=["bleu", "chrf"])
    metrics = {"BLEU": BLEU(references=[references]), "chrF2": CHRF(references=[references])}
    _, theirs = PairedTest(list(zip("ab", systems, strict=True)), metrics, None, "bs")()
    for name, their_name in (("bleu", "BLEU"), ("chrf", "chrF2")):
        for scores, expected in zip(ours, theirs[their_name], strict=True):
            interval = scores[name].interval
            # sacreBLEU resamples in float32.
            assert interval.mean == pytest.approx(expected.mean, abs=1e-3)
            assert (interval.high - interval.low) / 2 == pytest.approx(expected.ci, abs=1e-3)
        assert ours[1][name].p_value == pytest.approx(theirs[their_name][1].p_value, abs=2e-3)
        assert ours[0][name].p_value is None


def test_spbleu():
    generator, model = random.Random(4), io.BytesIO()
    words = ["".join(generator.choices("abcdeé中", k=generator.randint(2, 7))) for _ in range(80)]
    references = [" ".join(generator.choices(words, k=9)) for _ in range(50)]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(references), model_writer=model, vocab_size=40, num_threads=1
    )
    candidates = [f"{line} Z" for line in perturbed(references, seed=5)]
    ours = score(candidates, zip(references), sentencepiece_model=model.getvalue(), explain=True)

    oracle = BLEU()
    oracle.tokenizer = TokenizerSPM.__new__(TokenizerSPM)  # which would download its file
    oracle.tokenizer.sp = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    assert ours.bleu.score == close(oracle.corpus_score(candidates, [references]).score)
    assert ours.bleu.score != close(BLEU().corpus_score(candidates, [references]).score)
    assert f"|tok:spm-{hashlib.sha256(model.getvalue()).hexdigest()[:8]}|" in ours.bleu.signature
    assert ours.segments[0].explanation.candidate.tokens[0].text.startswith("▁")
