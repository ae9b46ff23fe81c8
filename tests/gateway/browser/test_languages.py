"""The page in front of a server with many languages."""

import os
from unittest import mock

import pytest
from playwright.sync_api import expect

from tests.gateway.bridges import running_bridge
from tests.gateway.browser.actions import finished_text, pick, record_requests, translate
from tests.mirror import Mirror
from tests.models.tiny_firefox import save_firefox
from tests.servers import running_server

OTHERS = ["ar", "bg", "cs", "da", "es", "et", "fi", "he", "hu", "it", "nl", "pl", "pt"]
FRENCH = "le chat voit la maison!"


@pytest.fixture(scope="module")
def bridge(tmp_path_factory):
    folder = save_firefox(tmp_path_factory.mktemp("pair"))
    cache = {"XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))}
    models = ["tests.gateway.browser.capitals:Capitals", "tests.models.copying:IntoEnglish"]
    flags = [f"--model={model}" for model in (*models, "firefox")]
    with Mirror() as mirror, mock.patch.dict(os.environ, cache):
        for other in (*OTHERS, "fr"):
            mirror.publish(f"en-{other}", folder)
            mirror.publish(f"{other}-en", folder)
        flags += [f"--firefox-catalog={mirror.url}", "--threads=1", "--max-output-tokens=40"]
        with running_server(*flags) as server, running_bridge(server.address) as bridge:
            yield bridge


def choose(page, label, typed):
    field = page.get_by_role("combobox", name=label, exact=True)
    field.click()
    page.keyboard.type(typed)
    page.keyboard.press("Enter")
    return field


def test_a_language_is_searched_for_and_a_catalogue_is_one_model(page):
    assert page.locator("#model option").all_text_contents()[::3] == ["Any", "firefox"]
    assert translate(page, "We go.") == "WE GO."
    requests = record_requests(page)
    expect(choose(page, "To", "tugu")).to_have_value("Portuguese")
    finished_text(page)
    assert {body["target_language"] for body in requests} == {"pt"}
    field = choose(page, "To", "klingon")
    field.blur()
    expect(field).to_have_value("Portuguese")
    page.reload()
    expect(field).to_have_value("Portuguese")


def test_detect_names_the_language_which_a_pick_and_a_swap_then_use(page):
    field = choose(page, "From", "detect")
    expect(page.get_by_role("button", name="Swap the languages")).to_be_disabled()
    assert translate(page, FRENCH) == "THE CAT SEES THE HOUSE!"
    expect(field).to_have_value("Detect: French")
    requests = record_requests(page)
    assert page.locator("#translation").text_content().startswith("THE ")
    picked = pick(page, page.locator("#translation .word").nth(1))
    assert picked in finished_text(page) and {one["source_language"] for one in requests} == {"fr"}

    choose(page, "To", "en")
    assert finished_text(page) == "the cat sees the house!"
    page.get_by_role("button", name="Swap the languages").click()
    expect(page.get_by_label("Source text")).to_have_value("the cat sees the house!")
    finished_text(page)
    assert (requests[-1]["source_language"], requests[-1]["target_language"]) == ("en", "fr")


def test_text_runs_as_its_language_does_whatever_its_first_letters(page):
    choose(page, "To", "Arabic")
    translate(page, "The house is small.")
    expect(page.locator("#translation")).to_have_css("direction", "rtl")
    expect(page.get_by_label("Source text")).to_have_css("direction", "ltr")
    page.get_by_role("button", name="Swap the languages").click()
    expect(page.get_by_label("Source text")).to_have_css("direction", "rtl")
    expect(page.locator("#translation")).to_have_css("direction", "ltr")
