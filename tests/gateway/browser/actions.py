"""What several tests do on the page."""

from playwright.sync_api import expect

HOUSE = "The house is small."
LIVE = {"target_language": "de", "preset": "live"}
# Far more than any machine translates while a test waits.
ENDLESS = "The house is small, and the garden behind it is beautiful. " * 5000
MARKUP = '<script>document.title="x"</script><img src=x onerror="document.title=1">'


def translate(page, text):
    page.get_by_label("Source text").fill(text)
    return finished_text(page)


def finished_text(page):
    expect(page.locator("#translation")).to_have_attribute("data-state", "done")
    return page.locator("#translation").text_content()


def start_endless(page):
    # Set directly, as Chromium is slow to type this much.
    page.get_by_label("Source text").evaluate("(area, text) => { area.value = text }", ENDLESS)
    page.get_by_role("button", name="Again", exact=True).click()
    expect(page.locator("#translation .word").first).to_be_visible()


def record_requests(page):
    """Returns a list that gains the body of each later decode call."""
    bodies = []
    page.on(
        "request", lambda sent: sent.url.endswith("/decode") and bodies.append(sent.post_data_json)
    )
    return bodies


def edit(page, start, end, text):
    """Types over the source from `start` to `end`, which count code points."""
    page.get_by_label("Source text").evaluate(
        """(area, span) => {
          area.focus();
          area.setSelectionRange(...span.map((at) => [...area.value].slice(0, at).join("").length));
        }""",
        [start, end],
    )
    if text:
        page.keyboard.insert_text(text)
    else:
        page.keyboard.press("Backspace")


def pick(page, word):
    """Picks the first alternative to this word's element, and returns it."""
    word.click()
    choice = page.get_by_role("dialog").get_by_role("button").first
    picked = choice.locator("b").text_content()
    choice.click()
    finished_text(page)
    return picked


def hold_calls(page, name):
    """Later calls of this name get no answer."""
    page.route(f"**/v1/{name}", lambda route: None)


def fail_calls(page, name, **how_often):
    """With a failure that the page does not try to outlast by itself."""
    failure = {"error": {"message": "a fault", "reason": "INTERNAL"}}
    page.route(f"**/v1/{name}", lambda route: route.fulfill(status=500, json=failure), **how_often)


def add_term(page, source, target):
    if not page.get_by_label("Source term").last.is_visible():
        page.get_by_role("heading", name="Glossary").click()
    if page.get_by_label("Source term").last.input_value():
        page.get_by_role("button", name="Add a term").click()
    page.get_by_label("Source term").last.fill(source)
    page.get_by_label("Required translation").last.fill(target)


def expect_dim(locator):
    expect(locator).to_have_css("opacity", "0.4")
