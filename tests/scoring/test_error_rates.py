"""TER against sacreBLEU's, and WER against jiwer's."""

import random

import jiwer
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import TER

from livebeam.files import read_aligned
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.scoring import shifts
from livebeam_server.scoring.metrics import error_rate, ter
from tests.scoring.support import (
    PIECES,
    compare,
    present,
    reasons,
    score,
    seeded,
    segments,
    streams,
)
from tests.scoring.test_sacrebleu import close

FLAGS = ("ter_normalized", "ter_no_punct", "ter_asian_support", "ter_case_sensitive")


@seeded
@given(segments, st.tuples(*[st.booleans()] * 4))
def test_ter(either_path, corpus, flags):
    candidates, references = map(list, zip(*corpus, strict=True))
    options = dict(zip(FLAGS, flags, strict=True))
    ours = score(candidates, references, metrics=["ter"], per_segment=True, **options)
    oracle = TER(*flags)
    theirs = oracle.corpus_score(candidates, streams(references))
    assert ours.ter.score == close(theirs.score)
    assert (ours.ter.edits, ours.ter.mean_reference_length) == close(
        (theirs.num_edits, theirs.ref_length)
    )
    assert ours.ter.signature.startswith(str(oracle.get_signature()).partition("version:")[0])
    for segment, (candidate, texts) in zip(ours.segments, corpus, strict=True):
        assert segment.ter.score == close(oracle.sentence_score(candidate, present(texts)).score)


@pytest.mark.parametrize(
    "flags", [(True, False, True, False), (True, True, False, True), (False, True, True, False)]
)
def test_tercoms_tokens(flags):
    normalized, no_punct, asian, cased = flags
    ours, theirs = ter._Words(cased, normalized, no_punct, asian), TER(*flags).tokenizer
    generator, pieces = random.Random(1), [*PIECES, "'s", "'s", "\n-", "?", "！", "カ"]
    texts = ["".join(generator.choices(pieces, k=generator.randrange(12))) for _ in range(1000)]
    texts.append(" ".join(f"a{chr(code)}b" for code in [*range(0xA000), *range(0xF800, 0x10000)]))
    assert ours(texts) == [theirs(text.rstrip()) for text in texts]


def test_ter_keeps_its_double_reading_of_references():
    ours = score(["it's."], [["it's."]], metrics=["ter"], ter_normalized=True).ter
    assert ours.score == close(TER(True).sentence_score("it's.", ["it's."]).score)


@pytest.mark.parametrize(
    ("length", "reference_length", "vocabulary"),
    [(12, 12, 3), (20, 25, 8), (30, 30, 2), (58, 54, 150), (90, 20, 40), (20, 90, 40), (2, 130, 9)],
)
def test_ter_at_the_bounds_of_its_search(length, reference_length, vocabulary):
    generator = random.Random(length)
    candidate, reference = (
        " ".join(map(str, generator.choices(range(vocabulary), k=size)))
        for size in (length, reference_length)
    )
    expected = TER().sentence_score(candidate, [reference]).num_edits
    assert score([candidate], [[reference]], metrics=["ter"]).ter.edits == expected


def test_ter_of_real_text(shared_data):
    paths = [
        shared_data / "wmt22/en-de" / f"{name}.txt" for name in ("hyp.PROMT", "ref.A", "ref.B")
    ]
    candidates, *references = (lines[::25] for lines in read_aligned([*map(str, paths)]))
    ours = score(candidates, zip(*references, strict=True), metrics=["ter"]).ter
    assert ours.score == close(TER().corpus_score(candidates, references).score)


@pytest.mark.parametrize("normalized", [False, True])
@seeded
@given(segments)
def test_wer(normalized, corpus):
    candidates, references = [text for text, _ in corpus], [texts[0] for _, texts in corpus]
    ours = score(candidates, zip(references), metrics=["wer"], wer_normalized=normalized).wer
    steps = [jiwer.ToLowerCase(), jiwer.RemovePunctuation()] * normalized
    reading = jiwer.Compose([*steps, jiwer.wer_default])
    assert ours.score == close(100 * jiwer.wer(references, candidates, reading, reading))


def test_wer_of_long_texts_takes_the_best_reference():
    generator = random.Random(2)
    for size in (1, 29, 30, 31, 64, 65, 700):
        candidate, *references = (
            " ".join(generator.choices("abcde", k=generator.randint(size, 2 * size)))
            for _ in range(4)
        )
        best = min(jiwer.wer(reference, candidate) for reference in references)
        assert score([candidate], [references], metrics=["wer"]).wer.score == close(100 * best)


@pytest.mark.parametrize("metric", ["ter", "wer"])
def test_a_better_system_has_a_lower_interval_and_the_worst_segment_the_most_edits(metric):
    references = [["a b c d", "a b c d e"]] * 40
    good, bad = ["a b c d"] * 39 + ["x"], ["a x c d", "x x c d"] * 20
    first, second = compare([good, bad], references, metrics=[metric], worst=1)
    assert first[metric].interval.high < second[metric].interval.low < second[metric].score
    assert second[metric].p_value == 1 / 1001 and first.segments[0].index == 39


@pytest.mark.parametrize("space", ["\t", "\u00a0", "\u202f"])
def test_a_space_that_wer_does_not_part_words_at_gets_a_warning(space):
    texts = [f"it costs 5{space}euros", "yes"], [["it costs 5 euros"], ["yes"]]
    assert reasons(score(*texts, metrics=["wer"])) == ["OTHER_SPACES"]
    assert reasons(score(*texts, metrics=["ter"])) == []


def test_text_without_spaces_gets_a_warning():
    texts = ["我们今天去公园散步。"], [["我们今天去公园。"]]
    assert reasons(score(*texts, metrics=["ter", "wer"])) == ["UNSPACED_TEXT"]
    assert (
        reasons(score(*texts, metrics=["ter"], ter_normalized=True, ter_asian_support=True)) == []
    )


@pytest.mark.parametrize("metric", ["ter", "wer"])
@pytest.mark.parametrize(
    ("words", "references", "limit"), [(50_001, 1, "50,000;"), (50_000, 10_000, "20,000,000,000")]
)
def test_too_many_edits_to_count_are_refused_at_once(monkeypatch, metric, words, references, limit):
    monkeypatch.delattr(error_rate, "_split")
    with pytest.raises(RequestError, match=limit) as caught:
        score(["a " * words], [["a " * 50] * references], metrics=[metric])
    assert caught.value.reason is Reason.TOO_LARGE


def test_the_shifts_that_ter_tries_count_against_the_limit(monkeypatch):
    generator, calls, count_edits = random.Random(3), [], shifts.count_edits
    monkeypatch.setattr(shifts, "count_edits", lambda *pair: calls.append(1) or count_edits(*pair))
    monkeypatch.setattr(error_rate, "MAX_STEPS", 10_000_000)
    texts = [" ".join(generator.choices("ab", k=50)) for _ in range(100)]
    assert score(texts, zip(texts), metrics=["ter"]).ter.score == 0
    calls.clear()
    with pytest.raises(RequestError, match="10,000,000 steps"):
        score(texts, zip(reversed(texts)), metrics=["ter"])
    assert len(calls) < 10
