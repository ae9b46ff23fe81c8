"""What a request costs is bounded, and grows no faster than the request."""

import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livebeam_server.common import normal_forms
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.scoring import bootstrap, scorer
from tests.scoring.support import compare, reasons, score, seeded

CAT = "the cat sat on the mat"
# Of several classes, of class 0, and some that decompose into others.
MARKS = "\u0301\u0323\u0334\u0344\u034f\u0f73\u0f81\u093e\u0bbe\uff9e\u3099\u05b0"
ALL = ["bleu", "chrf", "chrf++", "accuracy", "prf"]


@pytest.mark.parametrize(
    ("systems", "references", "fields", "limit"),
    [
        ([[""] * 500_001], [], {}, "500,000"),
        ([["a"] * 10_001], [["a"]] * 10_001, {"explain": True}, "10,000"),
        ([["a"]] * 100, [["a"]], {"resamples": 100_000, "max_order": 9}, "100,000,000"),
        ([["a " * 5000]], [["a"]], {"explain": True, "max_order": 100}, "400,000"),
        (
            [["a " * 500] * 60],
            [["a " * 500]] * 60,
            {"explain": True, "max_order": 100},
            "5,000,000",
        ),
        ([["a"]], [[""] * 400_001], {"explain": True}, "400,000"),
        ([["a"] * 10_001], [["a"]] * 10_001, {"resamples": 100_000}, "1,000,000,000"),
        ([["a"] * 9000] * 20, [["a"]] * 9000, {"resamples": 99_000}, "100,000,000,000"),
        ([["a"]] * 100, [["a" * 600_000]], {"max_order": 100}, "5,000,000,000"),
        (
            [[""] * 10_001] * 100,
            [[""]] * 10_001,
            {"per_segment": True, "metrics": ALL},
            "5,000,000",
        ),
    ],
    ids=[
        *("segments", "explanations", "counts", "one explanation", "all explanations"),
        *("blank references", "draws", "additions", "systems times references", "scores"),
    ],
)
def test_a_request_past_a_limit_is_told_it_before_the_work(
    monkeypatch, systems, references, fields, limit
):
    monkeypatch.delattr(bootstrap, "resample")
    monkeypatch.delattr(scorer, "explain")
    with pytest.raises(RequestError, match=f"(limit is|at most) {limit}[; ]") as caught:
        compare(systems, references, **fields)
    assert caught.value.reason is Reason.TOO_LARGE


@seeded
@given(st.lists(st.text("aeệｶﷺ한\u1161 ", max_size=3) | st.text(MARKS, min_size=30), max_size=5))
def test_normal_forms_are_the_standard_librarys(pieces):
    text = "".join(pieces)
    for form in ("NFC", "NFKC"):
        assert normal_forms.normalize(form, text) == unicodedata.normalize(form, text)


@pytest.fixture
def normalized(monkeypatch):
    """Each text that unicodedata is asked to compose."""
    texts, normalize = [], unicodedata.normalize

    def recording(form, text):
        texts.extend([text] * form.endswith("C"))
        return normalize(form, text)

    monkeypatch.setattr(unicodedata, "normalize", recording)
    return texts


@pytest.mark.parametrize("form", ["", "nfc", "nfkc"])
@pytest.mark.parametrize("marks", ["\u0301\u0323", "\u0f73\u0f81"])
def test_a_long_run_of_marks_is_in_order_before_it_is_composed(normalized, form, marks):
    score(["a" + marks * 20_000], [["a"]], normalize=form)
    (text,) = normalized
    classes = [unicodedata.combining(mark) for mark in text]
    assert classes == sorted(classes) and classes[1] > 0


def test_a_text_is_normalized_once_however_many_references_and_systems(normalized):
    references = [f"café {number}" for number in range(300)] + ["the\u0301"]
    results = compare([["cafe\u0301"], ["thé"], ["tea"]], [references], resamples=0)
    assert [reasons(scores).count("MIXED_NORMAL_FORMS") for scores in results] == [1, 1, 0]
    assert sorted(normalized) == ["cafe\u0301", "the\u0301"]


def test_ten_times_the_text_and_references_is_ten_times_the_work(either_path):
    def lines_run(scale):
        candidate = " ".join(f"e\u0301{number}" for number in range(20 * scale))
        references = [candidate, *["e\u03011 e\u03012 b"] * 10 * scale]
        count = 0

        def counting(frame, event, argument):
            nonlocal count
            count += 1
            return counting

        sys.settrace(counting)
        try:
            score([candidate], [references], metrics=ALL, explain=True)
        finally:
            sys.settrace(None)
        return count

    lines_run(1)  # which fills caches
    assert lines_run(10) < 12 * lines_run(1)
