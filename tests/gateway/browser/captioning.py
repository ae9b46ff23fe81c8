"""What the tests of the Captions view share."""

import io
import json
import wave
from pathlib import Path

from playwright.sync_api import expect

RATE = 16000


def wav(pcm, rate=RATE, channels=1):
    with io.BytesIO() as data:
        with wave.open(data, "wb") as file:
            file.setparams((channels, 2, rate, 0, "NONE", ""))
            file.writeframes(pcm)
        return data.getvalue()


def choose(page, name, data):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a file").click()
    chooser.value.set_files({"name": name, "mimeType": "audio/wav", "buffer": data})


def expect_status(page, text):
    expect(page.locator("#caption-status")).to_contain_text(text)


def download(page, label):
    """Returns the file's name and text."""
    with page.expect_download() as saved:
        page.get_by_role("button", name=label, exact=True).click()
    return saved.value.suggested_filename, Path(saved.value.path()).read_text("utf-8")


class ScriptedCalls:
    """Stands in for the Live call. `answer(socket, number)` runs when a call's input has ended."""

    def __init__(self, page, answer):
        self.starts, self.audio, self._answer = [], [], answer
        page.route_web_socket("**/v1/live", self._accept)

    def _accept(self, socket):
        socket.on_message(lambda frame: self._read(socket, frame))

    def _read(self, socket, frame):
        if isinstance(frame, bytes):
            self.audio[-1] += frame
        elif start := json.loads(frame).get("start"):
            self.starts.append(start)
            self.audio.append(b"")
        else:
            self._answer(socket, len(self.starts))


def update(settled, start, end, language="en", **fields):
    """A LiveResponse in JSON. In English it is the transcript, with evenly spaced words."""
    texts = settled.split() if language == "en" else []
    each = (end - start) / max(len(texts), 1)
    words = [
        {"text": text, "startSeconds": start + at * each, "endSeconds": start + (at + 1) * each}
        for at, text in enumerate(texts)
    ]
    message = {"language": language, "transcript": language == "en", "settled": settled}
    message |= {"start": start, "end": end, "covered": end, "words": words, "sentenceEnded": True}
    return json.dumps({**message, "hypotheses": [], "warnings": [], **fields})
