import pytest
from playwright.sync_api import expect

from tests.gateway.bridges import running_bridge
from tests.gateway.browser.actions import (
    HOUSE,
    LIVE,
    MARKUP,
    finished_text,
    record_requests,
    start_endless,
    translate,
)
from tests.production.operating import operated

WATCH = """() => {
  window.frames_seen = [];
  const output = document.getElementById("translation");
  const text = (part) => [...output.querySelectorAll(part)].map((e) => e.textContent).join("");
  const spoken = () => document.getElementById("announcer").textContent;
  new MutationObserver(() => frames_seen.push([text(".settled"), text(".tail"), spoken()]))
    .observe(output, { childList: true, subtree: true });
}"""


@pytest.fixture
def searching(tab):
    """A server that is busy with the tab's endless text."""
    with operated() as server, running_bridge(server.address) as bridge:
        tab.goto(bridge.url)
        start_endless(tab)
        assert server.metric("requests_in_progress") == 1
        yield server


def test_text_grows_as_it_streams_and_only_settled_text_is_announced(page, client):
    page.evaluate(WATCH)
    final = translate(page, HOUSE)
    frames = page.evaluate("frames_seen")

    assert final == client.translate(HOUSE, **LIVE).text
    assert any(tail and settled and settled != final for settled, tail, _ in frames)
    assert all(final.startswith(settled) and spoken == settled for settled, _, spoken in frames)


def test_typing_on_keeps_the_text_steady(page):
    first = translate(page, HOUSE)
    both = translate(page, f"{HOUSE} The garden is")
    requests = record_requests(page)
    page.evaluate(WATCH)
    page.keyboard.insert_text(" very beautiful")
    finished_text(page)

    # The first sentence is not sent again, and the second is complete once typing has stopped.
    sent = [(request["text"], request["source_incomplete"]) for request in requests]
    assert sent == [(" The garden is very", True), (" The garden is very beautiful", False)]
    assert requests[0]["previous"] == both.removeprefix(first)
    for settled, tail, _ in page.evaluate("frames_seen"):
        assert settled.startswith(first)
        assert (settled + tail).removeprefix(first).strip()


def test_typing_cancels_the_stale_search(tab, searching, client):
    with tab.expect_event("requestfailed"):
        assert translate(tab, "Thank you.") == client.translate("Thank you.", **LIVE).text
    searching.wait_until_idle()
    assert searching.metric("requests_total", outcome="CANCELLED") >= 1


def test_closing_the_tab_cancels_the_search(tab, searching):
    tab.close()
    searching.wait_until_idle()
    assert searching.metric("requests_total", outcome="CANCELLED") == 1


def test_doubtful_words_are_marked(page, client):
    text = "We missed the last train."
    translate(page, text)
    words = client.translate(text, **LIVE).results[0].hypotheses[0].words
    doubtful = [word.text for word in words if word.probability < 0.5]
    assert 0 < len(doubtful) < len(words)
    expect(page.locator("#translation .doubtful")).to_have_text(doubtful)


def test_picking_an_alternative_by_keyboard_redoes_only_its_sentence(page, client):
    # The emoji is one code point to the server, and two units to JavaScript.
    before = translate(page, f"Hello 🙂. {HOUSE} Thank you.")
    old = client.translate(HOUSE, **LIVE).text
    page.locator(".segment").nth(1).locator(".word").first.focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    choice = page.get_by_role("dialog").get_by_role("button").first
    expect(choice).to_be_focused()
    word = choice.locator("b").text_content()
    page.keyboard.press("Enter")

    new = client.translate(HOUSE, prefix=f"{old.split()[0]} {word} ", **LIVE).text
    assert new != old
    assert finished_text(page) == before.replace(old, new)
    expect(page.locator(".word:focus")).to_have_text(word)


def test_a_pick_outlasts_typing_on(page):
    translate(page, HOUSE)
    page.locator(".word").nth(1).click()
    page.get_by_role("dialog").get_by_role("button").last.click()
    picked = finished_text(page).split()[:2]
    assert translate(page, f"{HOUSE} Thank you.").split()[:2] == picked


def test_the_controls_start_at_the_servers_values_and_reach_it(page, client):
    server = client.describe()
    expect(page.locator("#lag")).to_have_value(str(server.presets["live"].max_lag))
    expect(page.locator("#width")).to_have_value(str(server.models[0].defaults.beam_width))
    page.locator("#to").select_option(label="French")
    page.locator("#width").fill("3")
    page.locator("#lag").fill("13")
    page.get_by_role("heading", name="Glossary").click()
    page.get_by_label("Source term").fill("house")
    page.get_by_label("Required translation").fill("villa")

    options = {"beam_width": 3, "n_best": 3, "glossary": {"house": "villa"}}
    expected = client.translate(HOUSE, target_language="fr", **options)
    assert translate(page, HOUSE) == expected.text
    texts = [hypothesis.text for hypothesis in expected.results[0].hypotheses]
    expect(page.locator("#beam .text")).to_have_text(texts)


def test_markup_is_only_text(page, client):
    page.locator("#width").fill("1")
    assert translate(page, MARKUP) == client.translate(MARKUP, beam_width=1, **LIVE).text
    source = f"The title is {MARKUP}"
    page.get_by_role("heading", name="Glossary").click()
    page.get_by_label("Source term").fill("title")
    page.get_by_label("Required translation").fill("<script>1</script><img>")
    page.get_by_label("Source text").fill(source)
    expect(page.locator("#translation")).to_contain_text("<script>1</script><img>")
    expect(page.locator("main script, main img")).to_have_count(0)
    expect(page.get_by_label("Source text")).to_have_value(source)


@pytest.mark.parametrize("view", ["Translate", "Captions", "Beam tree", "Score"])
def test_a_phone_needs_no_sideways_scrolling(page, view):
    page.set_viewport_size({"width": 340, "height": 700})
    translate(page, HOUSE)
    page.get_by_role("link", name=view).click()
    if view == "Beam tree":
        expect(page.locator("#finished .winner")).to_be_visible()
    if view == "Score":
        page.get_by_role("button", name="Try an example").click()
        expect(page.locator("#scores")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


# The text area's own words under the marks.
MARKED = """() => [...document.querySelectorAll("#mirror mark")].map((mark) => {
  const { left, right, y, height } = mark.getBoundingClientRect();
  const at = (x) => document.caretPositionFromPoint(x, y + height / 2).offset;
  return document.getElementById("source").value.slice(at(left + 1), at(right - 1));
}).join("")"""


def test_pointing_at_a_word_marks_its_source(page):
    translate(page, "😀 Thank you, and good night to you all. " * 2 + f"\n{HOUSE}")
    page.get_by_role("button", name="Haus", exact=True).hover()
    assert page.evaluate(MARKED) == "house"
    page.get_by_role("heading", name="Beam", exact=True).hover()
    expect(page.locator("#mirror")).to_be_hidden()
    page.get_by_role("button", name="klein.").focus()
    assert page.evaluate(MARKED) == "small"
