"""The Captions view, with a scripted server where the test must know each update."""

import json
import random
from array import array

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
GERMAN = update("Eins.", 0, 1, "de")


@pytest.fixture(scope="module")
def chromium_flags():
    return ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]


@pytest.fixture
def captions(tab, capitals_bridge):
    def add_speech_model(route):
        server = json.loads(capitals_bridge.call("GET", "/v1/describe").text)
        route.fulfill(json=server | {"models": [*server["models"], SPEECH_MODEL]})

    tab.route("**/v1/describe", add_speech_model)

    def opened(answer=None, language="de"):
        calls = ScriptedCalls(tab, answer)
        tab.goto(f"{capitals_bridge.url}#captions")
        tab.get_by_label("Translate into").select_option(language)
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
    page.locator("#caption-glossaries").get_by_text("Captions in German").click()
    page.locator("#caption-glossaries").get_by_label("Source term").fill("engine")
    page.locator("#caption-glossaries").get_by_label("Required translation").fill("Maschine")
    choose(page, "My talk.wav", wav(NOISE, rate=48000, channels=2))
    expect_status(page, "Captioned My talk.wav")

    session = {"source_language": "en", "target_languages": ["de"], "caution": 1, "realtime": False}
    assert session.items() <= calls.starts[0]["session"].items()
    assert calls.starts[0]["steering"] == {
        "likely_words": ["Ada Lovelace", "gRPC"],
        "glossary": [{"source": "engine", "target": "Maschine", "target_language": "de"}],
    }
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


def captioned(captions, *updates, **options):
    page, calls = captions(sending(*updates), **options)
    choose(page, "talk.wav", wav(NOISE))
    expect_status(page, "Captioned talk.wav")
    return page, calls


@pytest.mark.parametrize("how", ["mouse", "keyboard"])
def test_pressing_stop_twice_loses_no_words(captions, how):
    sockets = []
    page, _ = captions(lambda socket, number: sockets.append(socket))
    page.get_by_role("button", name="Speak").dblclick()
    stop = page.get_by_role("button", name="Stop")
    if how == "mouse":
        stop.dblclick()
    else:
        stop.evaluate("button => { button.click(); button.click() }")
    expect(page.get_by_role("button", name="Cancel")).to_be_enabled()
    sending(update("Last words.", 0, 1))(*sockets, 1)
    expect_status(page, "Stopped")
    expect(page.get_by_role("log").first).to_have_text("Last words.")


def test_it_asks_before_discarding_a_track_that_was_not_downloaded(captions):
    page, _ = captioned(captions, update("One.", 0, 1), GERMAN)
    questions = []
    page.on("dialog", lambda question: (questions.append(question.message), question.dismiss()))
    download(page, "SRT")
    page.get_by_role("button", name="Clear").click()
    page.get_by_label("Download").select_option("de")
    download(page, "Text")
    page.get_by_role("button", name="Clear").click()
    expect(page.get_by_role("log").first).to_be_empty()
    assert questions == ["These captions have not been downloaded: German. Discard them?"]


def test_a_file_without_words_leaves_the_earlier_captions(captions):
    lost = [{"kind": "WARNING_KIND_SPEECH_LOST", "message": "a voice"}]
    answers = [[update("One.", 0, 1), GERMAN], [], [update("", 0, 1, warnings=lost)]]
    page, _ = captions(lambda socket, number: sending(*answers[number - 1])(socket, number))
    page.on("dialog", lambda question: question.accept())
    for name, status in {
        "talk.wav": "Captioned",
        "music.wav": "No speech was found in music.wav. The earlier captions are kept.",
        "mumble.wav": "A voice was heard, but no words in mumble.wav.",
    }.items():
        choose(page, name, wav(NOISE))
        expect_status(page, status)
        expect(page.get_by_role("log")).to_have_text(["One.", "Eins."])
    page.reload()
    assert download(page, "Text") == ("talk.en.txt", "One.\n")


def test_a_language_that_is_added_afterwards_says_how_to_get_it(captions):
    page, _ = captioned(captions, update("One.", 0, 1), language="")
    page.get_by_label("Translate into").select_option("de")
    expect(page.get_by_text("To get talk.wav in German, choose the file again.")).to_be_visible()


def test_unfinished_captions_say_so_after_a_reload(captions):
    def answer(socket, number):
        socket.send(update("One.", 60, 65))
        if number > 1:
            socket.close(code=1000)

    page, _ = captions(answer)
    page.on("dialog", lambda question: question.accept())
    notice = page.get_by_text("unfinished: they break off at 1:05. Choose talk.wav again")
    for is_finished in (False, True):
        choose(page, "talk.wav", wav(NOISE))
        expect_status(page, "Captioned" if is_finished else "Captioning")
        expect(page.get_by_role("log").first).to_have_text("One.")
        page.reload()
        expect(page.get_by_role("log").first).to_have_text("One.")
        expect(notice).to_be_visible(visible=not is_finished)


def test_a_change_of_language_is_marked_and_every_warning_stays(captions):
    warnings = [{"message": f"voice {number}"} for number in range(5)]
    french = update(" Deux.", 1, 2, "fr", transcript=True, warnings=warnings)
    page, _ = captioned(captions, update("One.", 0, 1), french)
    page.reload()
    expect(page.get_by_role("heading", name="Transcript, French")).to_be_visible()
    expect(page.get_by_text("One.")).to_have_attribute("lang", "en")
    expect(page.get_by_text("Deux.")).to_have_attribute("data-new-language", "French")
    expect(page.locator("#caption-warnings li")).to_have_count(5)
    assert download(page, "Text") == ("talk.en.txt", "One.\nDeux.\n")


def test_channels_that_cancel_are_heard(captions):
    page, calls = captions(sending())
    left = [sample // 2 for sample in array("h", NOISE)]
    both = array("h", (sign * sample for sample in left for sign in (1, -1)))
    choose(page, "crossed.wav", wav(both.tobytes(), channels=2))
    expect_status(page, "No speech")
    assert list(array("h", calls.audio[0])) == pytest.approx(left, abs=1)


def test_a_phone_shows_the_captions_and_hyphenates_what_is_too_wide(captions, tab):
    tab.set_viewport_size({"width": 360, "height": 640})
    word = "Kraftfahrzeughaftpflichtversicherungsnachweis"
    page, _ = captioned(captions, update("Proof.", 0, 1), update(word, 0, 1, "de"))
    page.evaluate("scrollTo(0, 0)")
    expect(page.locator("#tracks")).to_be_in_viewport(ratio=1)
    assert page.locator("#tracks").bounding_box()["height"] > 640 / 2

    # With no breaks but those at hyphens, it still fits.
    shown = page.get_by_text(word)
    shown.evaluate("word => { word.style.overflowWrap = 'normal' }")
    assert shown.bounding_box()["width"] < page.locator("#tracks").bounding_box()["width"]
