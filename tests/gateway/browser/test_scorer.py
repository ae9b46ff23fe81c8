import pytest
from playwright.sync_api import expect

from livebeam.files import read_aligned
from tests.gateway.browser.actions import MARKUP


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
    expect(scorer.locator("#score-status")).to_contain_text(
        "2 lines, but the references have 1 line"
    )
    expect(scorer.locator("#scores")).to_be_hidden()


def test_markup_is_only_text(scorer):
    score(scorer, MARKUP, "script")
    expect(scorer.locator(".candidate")).to_contain_text(MARKUP)
    expect(scorer.locator("main script, main img")).to_have_count(0)


def test_the_set_that_differs_is_named_and_can_be_removed(scorer):
    scorer.set_viewport_size({"width": 360, "height": 500})
    score(scorer, "a\nb", "a\nb")
    scorer.get_by_role("button", name="Add another set").click()
    scorer.get_by_label("References 2").fill("a")
    status = scorer.locator(".set").last.get_by_role("status")
    expect(status).to_have_text("The candidates have 2 lines, but reference set 2 has 1 line.")
    expect(status).to_be_in_viewport()
    scorer.get_by_role("button", name="Remove set 2").click()
    expect(scorer.locator("#score-status")).to_have_text("Scored 2 lines.")


@pytest.mark.parametrize(
    ("candidates", "references"),
    [("\ufeffa b c d\n\n \n", "a b c d"), ("a b c d\n\n", "\ufeffa b c d\nx y\n\n\n")],
)
def test_pasted_text_is_read_as_the_command_reads_a_file(scorer, tmp_path, candidates, references):
    paths = [tmp_path / "candidates", tmp_path / "references"]
    for path, text in zip(paths, (candidates, references), strict=True):
        path.write_text(text, "utf-8")
    ours, theirs = read_aligned([str(path) for path in paths])
    with scorer.expect_request("**/v1/score") as sent:
        score(scorer, candidates, references)
    assert sent.value.post_data_json["candidates"] == ours
    assert sent.value.post_data_json["references"] == [[line] for line in theirs]


def test_every_reference_shows_its_matches(scorer):
    score(scorer, "a b c", "a b x")
    scorer.get_by_role("button", name="Add another set").click()
    scorer.get_by_label("References 2").fill("c a b a")
    expect(scorer.locator(".reference").nth(1).locator("mark")).to_have_text(["c", "a", "b"])
    expect(scorer.locator(".reference").first.locator("mark")).to_have_text(["a", "b"])
