"""The page that `caption --share` gives its viewers."""

import pytest
from playwright.sync_api import expect

from livebeam.gateway.sharing import Sharing
from tests.gateway.browser.actions import MARKUP
from tests.gateway.viewers import said

PHONE = {"width": 360, "height": 640}
LONG = " A sentence that is too long for one line, with Donau" + "dampfschiff" * 9 + "."


@pytest.fixture
def sharing():
    with Sharing("127.0.0.1:0", "fr", ["de", "ar"]) as sharing:
        yield sharing


def test_a_late_viewer_on_a_phone_catches_up_follows_and_saves(tab, sharing):
    tab.set_viewport_size(PHONE)
    for _ in range(20):
        sharing.add(said(LONG, language="de"))
    sharing.add(said(" Bonjour."))
    tab.goto(sharing.link.rstrip("/"))
    expect(tab.get_by_role("log")).to_have_text("Bonjour.")
    tab.get_by_label("Language").select_option(label="Deutsch")
    sharing.add(said(f" {MARKUP}", f" {MARKUP} und", "de"))
    expect(tab.locator(".tail")).to_have_text(f" {MARKUP} und")
    expect(tab.locator(".tail")).to_be_in_viewport()
    expect(tab.locator("#captions :not(p, .tail)")).to_have_count(0)
    assert tab.evaluate("scroller.scrollWidth <= 360 && document.body.scrollWidth <= 360")
    assert tab.evaluate("parseFloat(getComputedStyle(captions).fontSize)") >= 24
    expect(tab.get_by_role("button", name="Save")).to_be_in_viewport(ratio=1)

    tab.evaluate("scroller.scrollTop = 0")
    expect(tab.get_by_role("button", name="Newest")).to_be_visible()
    sharing.add(said(" Ende.", language="de"))
    sharing.end()
    expect(tab.get_by_role("status")).to_contain_text("have ended")
    assert tab.evaluate("scroller.scrollTop") == 0
    with tab.expect_download() as saving:
        tab.get_by_role("button", name="Save").click()
    expected = f"{LONG.strip()}\n" * 20 + f"{MARKUP} Ende.\n"
    assert saving.value.path().read_text() == expected


def test_a_viewer_who_loses_the_connection_misses_nothing(tab, sharing):
    sharing.add(said(" مرحبا.", language="ar"))
    tab.goto(f"{sharing.link}?lang=ar")
    expect(tab.get_by_role("log")).to_have_text("مرحبا.")
    assert tab.evaluate("getComputedStyle(captions.firstChild).direction") == "rtl"
    tab.route("**/events?*", lambda route: route.abort())
    for connection in list(sharing._server.server_state.connections):
        sharing._loop.call_soon_threadsafe(connection.transport.abort)
    expect(tab.get_by_role("status")).to_have_text("Reconnecting…")
    sharing.add(said(" شكرا.", language="ar"))
    tab.unroute("**/events?*")
    expect(tab.locator("#captions p")).to_have_text(["مرحبا.", "شكرا.", ""])
    expect(tab.get_by_role("status")).to_be_empty()


def test_the_overlay_shows_the_last_two_lines_on_nothing(tab, sharing):
    tab.set_viewport_size({"width": 1280, "height": 720})
    for text in (" First.", " Second.", " <img src=x>."):
        sharing.add(said(text, language="de"))
    tab.goto(f"{sharing.link}?overlay&lang=de")
    expect(tab.get_by_text("Second.")).to_be_in_viewport(ratio=0.9)
    expect(tab.get_by_text("<img src=x>.")).to_be_in_viewport(ratio=0.9)
    expect(tab.get_by_text("First.")).not_to_be_in_viewport(ratio=0.05)
    expect(tab.locator("#captions :not(p, .tail)")).to_have_count(0)
    expect(tab.locator("header")).to_be_hidden()
    sharing.add(said(LONG, language="de"))
    expect(tab.get_by_text("<img src=x>.")).not_to_be_in_viewport(ratio=0.05)
    for element in ("html", "body", "main"):
        expect(tab.locator(element)).to_have_css("background-color", "rgba(0, 0, 0, 0)")
