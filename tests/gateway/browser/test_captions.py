"""The Captions view, with a scripted server where the test must know each update."""

import json
import random

import pytest
from google.protobuf.json_format import Parse
from playwright.sync_api import expect

from livebeam.subtitles import render
from livebeam.v1.live_pb2 import LiveResponse
from tests.gateway.browser.actions import MARKUP, fail_calls
from tests.gateway.browser.captioning import (
    RATE,
    ScriptedCalls,
    choose,
    download,
    expect_status,
    update,
    wav,
)

NOISE = random.Random(0).randbytes(2 * 3 * RATE)
SPEECH_MODEL = {"name": "listener", "speechLanguages": ["de", "en"], "languagePairs": []}


@pytest.fixture
def captions(tab, capitals_bridge):
    def add_speech_model(route):
        server = json.loads(capitals_bridge.call("GET", "/v1/describe").text)
        route.fulfill(json=server | {"models": [*server["models"], SPEECH_MODEL]})

    tab.route("**/v1/describe", add_speech_model)

    def opened(answer=None):
        calls = ScriptedCalls(tab, answer)
        tab.goto(f"{capitals_bridge.url}#captions")
        tab.get_by_label("Translate into").select_option("de")
        return tab, calls

    return opened


def sending(*updates):
    def answer(socket, number):
        for each in updates:
            socket.send(each)
        socket.close(code=1000)

    return answer


def test_a_server_without_a_speech_model_is_told_how_to_get_one(capitals):
    capitals.get_by_role("link", name="Captions").click()
    expect(capitals.get_by_role("alert")).to_contain_text("The server has no speech model")
    expect(capitals.get_by_role("alert")).to_contain_text(
        "livebeam web --model openai/whisper-base"
    )


def test_a_file_with_no_sound_is_named_and_starts_no_session(captions):
    page, calls = captions()
    for name, data, fault in [
        ("empty.wav", b"", "is empty"),
        ("notes.mp3", b"Only some text.", "holds none that this browser can read"),
        ("silent.wav", wav(bytes(4 * RATE)), "is silent"),
    ]:
        choose(page, name, data)
        expect(page.get_by_role("alert")).to_contain_text(f'has no sound. "{name}" {fault}')
    assert not calls.starts


def test_the_options_reach_the_server_and_each_track_downloads(captions):
    long = " " + "Zuerst kam das eine, " * 3 + "und dann " + "kam das andere " * 4 + "doch."
    updates = [
        update("Is 1 < 2", 0.5, 1.5, sentenceEnded=False),
        update(" --> yes?", 1.5, 2),
        update(f" {MARKUP}", 3600, 3601),
        update(long, 10, 22, "de"),
    ]
    page, calls = captions(sending(*updates))
    page.get_by_label("Spoken language").select_option("en")
    page.get_by_label("Settles").fill("1")
    page.get_by_label("Likely words").fill("Ada Lovelace, gRPC,")
    choose(page, "My talk.wav", wav(NOISE, rate=48000, channels=2))
    expect_status(page, "Captioned My talk.wav")

    session = {"source_language": "en", "target_languages": ["de"], "caution": 1, "realtime": False}
    assert session.items() <= calls.starts[0]["session"].items()
    assert calls.starts[0]["steering"] == {"likely_words": ["Ada Lovelace", "gRPC"]}
    assert len(calls.audio[0]) == len(NOISE) // 6
    expect(page.locator("main script, #tracks img")).to_have_count(0)

    page.reload()
    expect(page.get_by_role("log").first).to_contain_text(MARKUP)
    assert download(page, "Text") == ("My talk.en.txt", f"Is 1 < 2 --> yes?\n{MARKUP}\n")
    # They are the files that the command writes from the same updates.
    *transcript, german = (Parse(each, LiveResponse()) for each in updates)
    assert download(page, "SRT")[1] == render(transcript, "srt")
    assert download(page, "WebVTT")[1] == render(transcript, "vtt")
    page.get_by_label("Download").select_option("de")
    assert download(page, "SRT") == ("My talk.de.srt", render([german], "srt"))

    fail_calls(page, "subtitles")
    page.get_by_role("button", name="SRT").click()
    expect(page.get_by_role("alert")).to_contain_text("Text still works")
    assert download(page, "Text")[1] == f"{long.strip()}\n"


def test_after_a_break_or_a_failure_it_goes_on_from_the_checkpoint(captions):
    marks = [{"position": at, "revisions": "0", "state": "AQI="} for at in (1.25, 2.5)]

    def answer(socket, number):
        if number == 1:
            socket.send(update("One.", 0, 1, checkpoint=marks[0], hypotheses=[{"tail": " Too"}]))
            socket.close(code=1001)
        elif number == 2:
            socket.send(update(" Two.", 1, 2, checkpoint=marks[1]))
            socket.send(json.dumps({"error": {"message": "a fault", "reason": "INTERNAL"}}))
        else:
            sending(update(" Three.", 2, 3))(socket, number)

    page, calls = captions(answer)
    choose(page, "talk.wav", wav(NOISE))
    page.get_by_role("button", name="Try again").click()
    expect_status(page, "Captioned")
    expect(page.get_by_role("log").first).to_have_text("One. Two. Three.")
    assert [start.get("checkpoint") for start in calls.starts] == [None, *marks]
    whole = calls.audio[0]
    assert calls.audio[1:] == [whole[int(2 * RATE * mark["position"]) :] for mark in marks]


def test_a_long_talk_keeps_the_page_small_and_its_newest_text_in_view(captions):
    sentences = [f" This is sentence {number}." for number in range(600)]
    page, _ = captions(sending(*(update(s, 6 * n, 6 * n + 5) for n, s in enumerate(sentences))))
    choose(page, "hour.wav", wav(NOISE))
    expect_status(page, "Captioned")
    last = page.get_by_text(sentences[-1])
    expect(last).to_be_in_viewport()
    assert page.locator("#tracks *").count() < 150

    page.get_by_label("Text size").fill("4")
    page.get_by_role("button", name="Full screen").click()
    expect(page.locator("#stage:fullscreen")).to_be_visible()
    expect(last).to_have_css("font-size", "64px")
    expect(last).to_be_in_viewport()
    page.locator(".frame").first.evaluate("frame => { frame.scrollTop = 0 }")
    page.get_by_role("button", name="Newest").click()
    expect(last).to_be_in_viewport()
    page.get_by_role("button", name="Leave full screen").click()

    page.once("dialog", lambda question: question.dismiss())
    page.get_by_role("button", name="Clear").click()
    assert download(page, "Text")[1].splitlines() == [each.strip() for each in sentences]
    page.get_by_role("button", name="Clear").click()
    expect(page.get_by_role("log").first).to_be_empty()
