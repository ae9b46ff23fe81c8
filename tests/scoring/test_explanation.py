import math

from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from livebeam.v1.scoring_pb2 import NGRAM_OUTCOME_CLIPPED as CLIPPED
from livebeam.v1.scoring_pb2 import NGRAM_OUTCOME_MATCHED as MATCHED
from livebeam.v1.scoring_pb2 import NGRAM_OUTCOME_UNMATCHED as UNMATCHED
from livebeam_server.scoring.tokenizers import TOKENIZERS
from tests.scoring.support import score, seeded, segments


def test_a_repeat_is_clipped_by_the_reference_that_has_most():
    references = ["", "the cat", "the cat saw the mouse run"]
    (segment,) = score(["the the the dog"], [references], explain=True).segments
    words = [ngram for ngram in segment.explanation.ngrams if ngram.order == 1]
    assert [ngram.outcome for ngram in words] == [MATCHED, MATCHED, CLIPPED, UNMATCHED]
    assert [(ngram.reference, ngram.reference_start) for ngram in words[:2]] == [(1, 0), (2, 3)]
    assert segment.explanation.closest_reference == 1
    assert list(segment) == ["bleu", "chrf", "chrf++", "accuracy", "prf"]


def test_what_the_length_cost():
    (segment,) = score(["a b c d"], [["a b c d e f"]], metrics=["prf"], explain=True).segments
    assert segment.explanation.length_cost == approx(100 - 100 * math.exp(-0.5))


def test_spans_point_into_the_text_as_it_was_sent():
    (segment,) = score(["😀  Hi, You"], [["a &amp; b"]], lowercase=True, explain=True).segments
    candidate = segment.explanation.candidate
    assert [candidate.text[t.start : t.end] for t in candidate.tokens] == ["😀", "Hi", ",", "You"]
    assert segment.explanation.references[0].text == "a & b"


@seeded
@given(segments, st.sampled_from(list(TOKENIZERS)), st.sampled_from(["", "nfc", "nfkc"]))
def test_an_explanation_adds_up_to_the_score(corpus, tokenizer, form):
    candidates, references = zip(*corpus, strict=True)
    options = {"tokenizer": tokenizer, "normalize": form}
    plain = score(candidates, references, per_segment=True, **options).segments
    for segment in score(candidates, references, explain=True, **options).segments:
        assert segment.bleu == plain[segment.index].bleu
        why = segment.explanation
        for order in range(1, 5):
            outcomes = [ngram.outcome for ngram in why.ngrams if ngram.order == order]
            assert outcomes.count(MATCHED) == segment.bleu.matches[order - 1]
            assert len(outcomes) == segment.bleu.totals[order - 1]
        for text in (why.candidate, *why.references):
            assert all(text.text[token.start : token.end] == token.text for token in text.tokens)
        for ngram in why.ngrams:
            if ngram.outcome == MATCHED:
                own = why.candidate.tokens[ngram.start :][: ngram.order]
                other = why.references[ngram.reference].tokens[ngram.reference_start :]
                assert [token.text for token in own] == [t.text for t in other[: ngram.order]]
        assert len(why.references[why.closest_reference].tokens) == segment.bleu.reference_length


def test_choosing_segments():
    candidates = ["a b c d", "d c b a", "", "a b x y", "x"]
    references = [["a b c d"], ["a b c d"], [""], ["a b c d"], ["a b c d"]]

    def chosen(**fields):
        return [segment.index for segment in score(candidates, references, **fields).segments]

    assert chosen() == []
    assert chosen(per_segment=True) == [0, 1, 2, 3, 4]
    assert chosen(segment_indices=[3, 0]) == [3, 0]
    assert chosen(worst=2) == [4, 1]
    assert chosen(worst=2, metrics=["prf", "bleu"], explain=True) == [4, 3]
    assert chosen(worst=9, segment_indices=[0, 3]) == [3, 0]
    assert chosen(worst=1, segment_indices=[2], explain=True) == []
