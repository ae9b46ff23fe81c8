"""Nothing that was typed is lost, and nothing stale looks current."""

from playwright.sync_api import expect

from tests.gateway.browser.actions import (
    add_term,
    edit,
    expect_dim,
    fail_calls,
    finished_text,
    hold_calls,
    translate,
)


def test_an_example_goes_after_the_users_text_but_replaces_an_example(capitals):
    source, example = capitals.get_by_label("Source text"), capitals.get_by_text("A sentence")
    capitals.get_by_role("button", name="A paragraph").click()
    example.click()
    expect(source).to_have_value(example.get_attribute("value"))
    source.fill("Mine.")
    example.click()
    expect(source).to_have_value(f"Mine.\n{example.get_attribute('value')}")


def test_every_views_text_outlasts_a_reload_and_back(capitals, capitals_bridge):
    page = capitals
    page.get_by_label("Source text").fill("We go.")
    page.locator("#width").fill("3")
    page.get_by_role("link", name="Beam tree").click()
    page.get_by_label("Sentence").fill("Go on.")
    page.get_by_role("link", name="Score").click()
    page.get_by_label("Candidates").fill("a b")
    expect(page.get_by_role("button", name="Try an example")).to_be_hidden()
    page.get_by_role("button", name="Add another set").click()
    page.keyboard.insert_text("\na c")

    page.reload()
    page.goto(f"{capitals_bridge.url}v1/describe")
    page.go_back()
    expect(page.get_by_label("Candidates")).to_have_value("a b")
    expect(page.get_by_label("References 2")).to_have_value("\na c")
    page.go_back()
    expect(page.locator("#beam-answer")).to_contain_text("GO ON.")
    expect(page.locator("#beam-answer")).to_contain_text("width 3")
    page.go_back()
    expect(page.locator("#translation")).to_have_text("WE GO.")


def test_a_glossary_belongs_to_its_language_pair(page):
    page.get_by_role("heading", name="Glossary").click()
    page.get_by_label("Source term").fill("house")
    page.get_by_label("Required translation").fill("Villa")
    assert "Villa" in translate(page, "The house.")
    page.locator("#to").select_option(label="French")
    assert "Villa" not in finished_text(page)
    expect(page.get_by_label("Source term")).to_have_value("")

    page.reload()
    expect(page.locator("#to")).to_have_value("fr")
    page.locator("#to").select_option(label="German")
    assert "Villa" in finished_text(page)


def test_the_last_row_for_a_term_holds_and_all_tabs_share_the_rows(capitals, capitals_bridge):
    first = capitals
    add_term(first, "house", "HUT")
    add_term(first, " House", "VILLA")
    assert translate(first, "My house.") == "MY VILLA."
    expect(first.get_by_text("Not used").first).to_be_visible()
    expect(first.get_by_text("Not used").last).to_be_hidden()

    second = first.context.new_page()
    second.goto(capitals_bridge.url)
    assert translate(second, "A house.") == "A VILLA."
    add_term(second, "my", "OUR")
    expect(first.locator("#translation")).to_have_text("OUR VILLA.")
    expect(first.get_by_label("Source term")).to_have_count(3)


def test_an_outdated_sentence_is_dim_and_copy_leaves_it_out(capitals):
    page = capitals
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    translate(page, "We go. It is cold.")
    page.locator("#copy").click()
    expect(page.locator("#copy")).to_have_text("Copied")

    hold_calls(page, "decode")
    edit(page, 13, 17, "hot")
    expect_dim(page.locator(".segment").last)
    expect_dim(page.locator("#beam"))
    expect(page.locator(".segment").first).to_have_css("opacity", "1")
    page.locator("#copy").click()
    expect(page.locator("#copy")).to_have_text("Copied, but unfinished")
    assert page.evaluate("navigator.clipboard.readText()") == "WE GO."


def test_the_tree_and_the_scores_are_dim_while_they_are_outdated(capitals):
    page = capitals
    page.get_by_role("link", name="Beam tree").click()
    expect(page.locator("#greedy-answer")).to_contain_text("score")
    fail_calls(page, "decode")
    page.locator("#width").fill("2")
    expect(page.get_by_role("alert")).to_be_visible()
    for part in ("#beam-answer", "#greedy-answer", "#canvas svg", "#finished"):
        expect_dim(page.locator(part))

    page.get_by_role("link", name="Score").click()
    page.get_by_role("button", name="Try an example").click()
    expect(page.locator("#scores")).to_have_css("opacity", "1")
    hold_calls(page, "score")
    page.get_by_label("Ignore case").check()
    expect_dim(page.locator("#scores"))


def test_a_long_translation_scrolls_with_the_typing(capitals):
    page = capitals
    text = "We go.\n" * 40
    translate(page, text)
    expect(page.locator(".word").last).to_be_in_viewport()
    edit(page, 0, 2, "You")
    finished_text(page)
    expect(page.get_by_role("button", name="YOU")).to_be_in_viewport()
    expect(page.locator(".word").last).not_to_be_in_viewport()
