"""The Captions view with a fake microphone, a synthetic speaker and real models."""

import json
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.gateway.bridges import running_bridge
from tests.gateway.browser.captioning import choose, download, expect_status

# Whisper itself mishears many of the synthesiser's words, but is sure of these.
SENTENCES = [
    "Good morning, and welcome.",
    "I like music and history.",
    "Thank you very much.",
]
KEY_WORDS = ["morning", "welcome", "music", "history", "thank"]
INSECURE_HOST = "talk.test"


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    path = tmp_path_factory.mktemp("speech") / "speech.wav"
    script = "".join(f'<break time="900ms"/>{sentence}' for sentence in SENTENCES)
    subprocess.run(["espeak-ng", "-m", "-v", "en-us", "-s", "140", "-w", path, script], check=True)
    return path


@pytest.fixture(scope="module")
def chromium_flags(speech):
    return [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={speech}%noloop",
        "--deny-permission-prompts",
        f"--host-resolver-rules=MAP {INSECURE_HOST} 127.0.0.1",
    ]


@pytest.fixture(scope="module")
def bridge():
    models = ["--model", "openai/whisper-tiny", "--model", "google-t5/t5-small"]
    with running_bridge(None, *models, "--threads", "1", "--allow-host", INSECURE_HOST) as bridge:
        yield bridge


@pytest.fixture
def page(tab, bridge):
    tab.goto(f"{bridge.url}#captions")
    tab.get_by_label("Spoken language").select_option("en")
    return tab


def key_words(text):
    return [word for word in re.findall(r"\w+", text.lower()) if word in KEY_WORDS]


def test_speech_is_captioned_and_translated_across_a_broken_connection(tab, bridge):
    starts, tails = [], []

    def break_the_first(socket):
        server, is_first = socket.connect_to_server(), not starts

        def pass_input(frame):
            if isinstance(frame, str) and "start" in (request := json.loads(frame)):
                starts.append(request["start"])
            server.send(frame)

        def pass_update(frame):
            socket.send(frame)
            update = json.loads(frame)
            tails.extend(hypothesis["tail"] for hypothesis in update["hypotheses"])
            if is_first and update["settled"]:
                server.on_message(lambda frame: None)
                socket.close(code=1001)

        socket.on_message(pass_input)
        server.on_message(pass_update)

    tab.route_web_socket("**/v1/live", break_the_first)
    tab.context.grant_permissions(["microphone"])
    tab.goto(f"{bridge.url}#captions")
    tab.get_by_label("Spoken language").select_option("en")
    tab.get_by_label("Translate into").select_option("de")
    tab.get_by_role("button", name="Speak").click()
    transcript, german = tab.get_by_role("log").first, tab.get_by_role("log").last
    expect(transcript).to_contain_text("thank you", ignore_case=True)
    tab.get_by_role("button", name="Stop").click()
    expect_status(tab, "Stopped")

    assert key_words(transcript.text_content()) == KEY_WORDS
    expect(german).to_contain_text(re.compile("[Ww]illkommen.*Musik.*[Dd]ank"))
    assert ["checkpoint" in start for start in starts] == [False, True]
    assert any(tails)
    assert download(tab, "Text")[1].split() == transcript.text_content().split()


def test_a_file_is_captioned_with_its_own_times(page, speech):
    page.get_by_label("Spoken language").select_option(label="Detect it")
    choose(page, "speech.wav", speech.read_bytes())
    expect_status(page, "Captioned speech.wav")
    expect(page.get_by_role("heading", name="Transcript, English")).to_be_visible()
    name, text = download(page, "WebVTT")
    assert (name, key_words(text)) == ("speech.en.vtt", KEY_WORDS)
    times = [float(each) for each in re.findall(r"00:00:([\d.]+)", text)]
    seconds = speech.stat().st_size / (2 * 22050)
    assert times == sorted(times)
    assert times[0] < 1.5
    assert times[-1] == pytest.approx(seconds, abs=1.5)


def test_a_refused_microphone_is_explained(page):
    page.get_by_role("button", name="Speak").click()
    expect(page.get_by_role("alert")).to_contain_text("The microphone was refused")
    expect(page.get_by_role("button", name="Choose a file")).to_be_enabled()


def test_a_page_that_is_not_secure_says_where_the_microphone_works(tab, bridge):
    tab.goto(bridge.url.replace("127.0.0.1", INSECURE_HOST) + "#captions")
    tab.get_by_role("button", name="Speak").click()
    expect(tab.get_by_role("alert")).to_contain_text("at localhost or over https")


def test_with_only_a_speech_model_the_page_opens_at_captions(tab, bridge):
    server = json.loads(bridge.call("GET", "/v1/describe").text)
    server["models"] = server["models"][:1]
    tab.route("**/v1/describe", lambda route: route.fulfill(json=server))
    tab.goto(bridge.url)
    expect(tab.get_by_label("Spoken language")).to_be_visible()
    expect(tab.get_by_role("alert")).to_be_hidden()
    tab.get_by_role("link", name="Translate").click()
    expect(tab.get_by_role("alert")).to_contain_text("The server has only a speech model")
