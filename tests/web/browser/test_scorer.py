import pytest
from playwright.sync_api import expect

from tests.web.browser.actions import MARKUP


@pytest.fixture
def scorer(page):
    page.get_by_role("link", name="Score").click()
    return page


def score(page, candidates, references):
    page.get_by_label("Candidates").fill(candidates)
    page.get_by_label("References 1").fill(references)


def test_metrics_and_matches(scorer, client):
    candidate, reference = "🙂 the cat sat on the the mat", "the cat sat on a mat"
    score(scorer, candidate, reference)
    scores = client.score([candidate], [[reference]], metrics=["bleu", "chrf", "prf", "accuracy"])

    expect(scorer.locator(".figure")).to_have_text([f"{s.score:.1f}" for s in scores.values()])
    expect(scorer.locator(".candidate [data-order='4']")).to_have_text(["the", "cat", "sat", "on"])
    expect(scorer.locator(".reference [data-order='1']")).to_have_text(["mat"])
    expect(scorer.locator(".candidate .clipped")).to_have_text(["the", "the"])
    scorer.get_by_label("N-grams to highlight").select_option("2")
    expect(scorer.locator(".candidate mark")).to_have_text(["the", "cat", "sat", "on"])


def test_a_second_set_of_references_counts(scorer):
    score(scorer, "a b c d\n", "w x y z")
    expect(scorer.locator(".figure").first).to_have_text("0.0")
    scorer.get_by_role("button", name="Add another set").click()
    scorer.get_by_label("References 2").fill("a b c d")
    expect(scorer.locator(".figure").first).to_have_text("100.0")


def test_lines_that_do_not_pair_up_get_no_score(scorer):
    score(scorer, "a", "a")
    expect(scorer.locator("#scores")).to_be_visible()
    score(scorer, "a\nb", "a")
    expect(scorer.get_by_role("status")).to_contain_text("2 lines, but the references have 1 line")
    expect(scorer.locator("#scores")).to_be_hidden()


def test_markup_is_only_text(scorer):
    score(scorer, MARKUP, "script")
    expect(scorer.locator(".candidate")).to_contain_text(MARKUP)
    expect(scorer.locator("main script, main img")).to_have_count(0)
