import signal

from playwright.sync_api import expect

import livebeam
from tests.gateway.bridges import running_bridge
from tests.gateway.browser.actions import (
    ENDLESS,
    HOUSE,
    LIVE,
    finished_text,
    start_endless,
    translate,
)
from tests.production.operating import operated
from tests.servers import running_server

CAPITALS = "--model", "tests.gateway.browser.capitals:Capitals"


def test_a_busy_server_is_named_and_can_be_tried_again(tab):
    with (
        operated("--max-requests", 1) as server,
        running_bridge(server.address) as bridge,
        livebeam.Client(server.address) as client,
    ):
        tab.goto(bridge.url)
        with client.stream(ENDLESS, target_language="de", beam_width=64) as occupying:
            next(occupying)
            tab.get_by_label("Source text").fill(HOUSE)
            expect(tab.get_by_role("alert")).to_contain_text("The server is busy")
        server.wait_until_idle()

        tab.get_by_role("button", name="Try again").click()
        assert finished_text(tab) == client.translate(HOUSE, **LIVE).text
        expect(tab.get_by_role("alert")).to_be_hidden()


def test_the_server_going_away_in_mid_stream_keeps_the_text(tab):
    with running_server() as server, running_bridge(server.address) as bridge:
        tab.goto(bridge.url)
        start_endless(tab)
        server.process.kill()
        expect(tab.get_by_role("alert")).to_contain_text("The server is down")
        assert tab.get_by_label("Source text").input_value() == ENDLESS
        expect(tab.locator("#translation .word").first).to_be_visible()

        tab.reload()
        expect(tab.get_by_role("alert")).to_contain_text(server.address)


def test_the_bridge_going_away_keeps_the_text(tab, server_address):
    with running_bridge(server_address) as bridge:
        tab.goto(bridge.url)
        shown = translate(tab, HOUSE)
    tab.get_by_label("Source text").fill("Thank you.")
    expect(tab.get_by_role("alert")).to_contain_text("no answer from livebeam web;")
    expect(tab.get_by_role("alert").locator("code")).to_have_text("livebeam web")
    expect(tab.get_by_label("Source text")).to_have_value("Thank you.")
    expect(tab.locator("#translation")).to_have_text(shown)


def test_a_server_that_hangs_is_waited_for(tab):
    with running_server(*CAPITALS) as server, running_bridge(server.address) as bridge:
        tab.goto(bridge.url)
        translate(tab, "We go.")
        server.process.send_signal(signal.SIGSTOP)
        try:
            tab.get_by_label("Source text").fill("We stay.")
            expect(tab.get_by_text("The server has not answered")).to_be_in_viewport()
        finally:
            server.process.send_signal(signal.SIGCONT)
        assert finished_text(tab) == "WE STAY."
        expect(tab.get_by_text("The server has not answered")).to_be_hidden()


def test_the_page_goes_on_by_itself_when_a_server_is_back_or_has_other_models(tab):
    with running_server(*CAPITALS) as first, running_bridge(first.address) as bridge:
        tab.goto(bridge.url)
        translate(tab, "We go.")
        first.process.kill()
        first.process.wait()
        tab.get_by_label("Source text").fill("We stay.")
        expect(tab.get_by_role("alert")).to_contain_text("The server is down")
        with running_server(*CAPITALS, "--listen", first.address):
            expect(tab.locator("#translation")).to_have_text("WE STAY.")
            expect(tab.get_by_role("alert")).to_be_hidden()

        tab.wait_for_event("response", lambda one: "health" in one.url and not one.ok)
        french = "tests.gateway.browser.capitals:FrenchCapitals"
        with running_server("--model", french, "--listen", first.address):
            expect(tab.locator("#to")).to_have_value("fr")
            assert translate(tab, "We are back.") == "WE ARE BACK."


def test_a_message_stands_by_the_field_to_blame_and_names_no_option_of_the_api(page):
    page.set_viewport_size({"width": 360, "height": 640})
    page.get_by_role("heading", name="Glossary").click()
    page.get_by_label("Source term").fill("house")
    page.get_by_label("Required translation").fill("max_tokens " + "x y z " * 40)
    page.get_by_role("heading", name="Glossary").click()
    page.get_by_label("Source text").fill(HOUSE)
    alert = page.locator("details").get_by_role("alert")
    expect(alert).to_be_in_viewport(ratio=1)
    assert "_" not in alert.text_content().replace("'max_tokens ", "")

    page.get_by_role("link", name="Beam tree").click()
    page.get_by_label("Sentence").fill("house " * 600)
    page.keyboard.press("Enter")
    alert = page.locator("#tree-form + #notice")
    expect(alert).to_contain_text("Shorten it.")
    expect(alert).to_be_in_viewport(ratio=1)
