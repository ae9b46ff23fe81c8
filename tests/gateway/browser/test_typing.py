"""Typing at a person's speed, over a connection that is slower than the typing."""

from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.gateway.browser.actions import finished_text, pick, record_requests, translate

KEY_MS = 120
DELAY_MS = 150


@pytest.fixture
def page(capitals):
    network = capitals.context.new_cdp_session(capitals)
    network.send("Network.enable")
    conditions = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
    network.send("Network.emulateNetworkConditions", conditions | {"latency": DELAY_MS})
    capitals.get_by_label("Source text").focus()
    return capitals


def type_until(page, text, shown):
    """Then it goes on pressing keys, so that a slow machine needs no pause to catch up in."""
    page.keyboard.type(text, delay=KEY_MS)
    for _ in range(100):
        if shown in page.locator("#translation").text_content():
            return
        page.keyboard.press("x", delay=KEY_MS)
        page.keyboard.press("Backspace", delay=KEY_MS)
    pytest.fail(f"{shown!r} did not show while the typing went on")


def test_text_shows_during_the_typing_and_no_call_is_cancelled_or_repeated(page):
    requests, cancelled = record_requests(page), []
    page.on("requestfailed", lambda call: call.url.endswith("/decode") and cancelled.append(call))
    type_until(page, "We walked home to", "WE WALKED")
    page.keyboard.type("day.", delay=KEY_MS)
    assert finished_text(page) == "WE WALKED HOME TODAY."
    sent = [(one["text"], one["source_incomplete"]) for one in requests]
    assert all(earlier != later for earlier, later in pairwise(sent))
    assert not cancelled


def test_picks_outlast_sentences_that_are_typed_before_between_and_after_them(page):
    translate(page, "We go home. It is cold.")
    go = pick(page, page.get_by_role("button", name="GO", exact=True))
    is_ = pick(page, page.get_by_role("button", name="IS", exact=True))
    first, second = f"WE {go} HOME.", f"IT {is_} COLD."
    assert finished_text(page) == f"{first} {second}" != "WE GO HOME. IT IS COLD."

    source = page.get_by_label("Source text")
    source.press("Control+Home")
    type_until(page, "He ran off", "HE RAN")
    # A pause, while the new words and the picked sentence are still one.
    assert finished_text(page).upper() == f"HE RAN OFFWE GO HOME. {second}"
    page.keyboard.type(". ", delay=KEY_MS)
    for _ in "We go home. ":
        source.press("ArrowRight")
    type_until(page, "Who is he? ", "WHO IS")
    source.press("Control+End")
    type_until(page, " So be it.", "SO BE")
    whole = f"HE RAN OFF. {first} WHO IS HE? {second} SO BE IT."
    assert finished_text(page) == whole
    page.reload()
    expect(page.locator("#translation")).to_have_text(whole)
