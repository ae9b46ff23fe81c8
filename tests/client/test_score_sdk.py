import pytest

import livebeam
from livebeam.sdk.scoring import ScoreWarning
from livebeam.v1.scoring_pb2 import MetricScore

CAT = "the cat sat on the mat"


def test_references_go_with_their_segment(client):
    scores = client.score(
        iter([CAT, "it purred all day"]),
        [(CAT, None), ["no", "", "it purred all day"]],
        metrics=["bleu", "chrf++"],
        per_segment=True,
    )
    assert scores.bleu.score == scores.chrf_plus_plus.score == scores["chrf++"].score == 100
    assert [segment.bleu.candidate_length for segment in scores.segments] == [6, 4]


def test_a_metric_that_was_not_asked_for_does_not_read_as_0(client):
    scores = client.score([CAT], [[CAT]])
    with pytest.raises(AttributeError, match=r"metrics=\['chrf'\]"):
        _ = scores.chrf
    assert "chrf" not in scores


def test_a_doubtful_score_warns_at_the_caller(client):
    with pytest.warns(ScoreWarning, match="no 4-gram.*effective_order=True") as caught:
        scores = client.score(["the cat sat"], [["the cat sat", "a cat sat"]])
    assert caught[0].filename == __file__
    assert (scores.bleu.score, scores.warnings[0].reason) == (0, "NO_NGRAMS")


async def test_the_async_twin(client, server_address):
    systems, references = {"old": [CAT] * 30, "new": [CAT] * 30}, [[f"{CAT} too"]] * 30
    async with livebeam.AsyncClient(server_address) as twin:
        old, new = await twin.compare(systems, references, seed=0)
        alone = await twin.score(systems["old"], references)
    assert (old.name, new.name, new.bleu.p_value) == ("old", "new", 1)
    assert alone.bleu.score == old.bleu.score
    assert client.compare(list(systems.values()), references, seed=0)[1].bleu == new.bleu


@pytest.mark.parametrize(
    ("candidates", "references", "options", "says"),
    [
        (CAT, [[CAT]], {}, "candidates must be a list"),
        ([CAT], CAT, {}, "references must be a list"),
        ([CAT], [CAT], {}, r"references\[0\] must be a list"),
        ([CAT], [None], {}, r"references\[0\] must be a list"),
        ([CAT.split()], [[CAT]], {}, "item 0 of candidates must be a string, not list"),
        ([CAT], [[CAT, 1.5]], {}, r"item 1 of references\[0\] must be a string"),
        ([CAT], [[CAT]], {"metrics": "chrf"}, "metrics must be a list"),
        ([CAT], [[CAT]], {"max_order": "4"}, "max_order cannot be '4'"),
        ([CAT], [[CAT]], {"tokenize": "zh"}, "unknown scoring option 'tokenize'"),
    ],
)
def test_a_wrong_type_is_named(client, candidates, references, options, says):
    with pytest.raises(TypeError, match=says):
        client.score(candidates, references, **options)


def test_one_system_where_several_are_wanted(client):
    with pytest.raises(TypeError, match="candidates of 'system 1' must be a list"):
        client.compare([CAT], [[CAT]])


def test_a_wrong_value_is_named(client):
    with pytest.raises(livebeam.InvalidRequestError, match="nothing to score"):
        client.score([], [])
    with pytest.raises(ValueError, match="item 0 of candidates has a lone surrogate"):
        client.score(["\ud800"], [[CAT]])


def test_100_000_segments_fit_in_one_call_and_past_the_limit_none_does(client):
    candidates = [f"{CAT} for the {n}th time" for n in range(100_000)]
    bleu = client.score(candidates, ([text] for text in candidates)).bleu
    assert (bleu.score, bleu.candidate_length) == (100, 1_000_000)

    limit = client.describe().limits.max_score_segments
    with pytest.raises(livebeam.TooLargeError, match=f"at most {limit:,} segments"):
        client.score([""] * (limit + 1), [])


def test_a_figure_that_does_not_apply_is_none(client):
    first, second = client.compare([[CAT] * 30, [CAT] * 30], [[CAT]] * 30)
    assert (first.bleu.p_value, second.bleu.p_value, first.bleu.recall) == (None, 1, None)
    assert {*livebeam.MetricScore.__slots__} == {*MetricScore.DESCRIPTOR.fields_by_name}
