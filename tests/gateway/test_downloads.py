import json

import pytest

SENTENCE = {"settled": "Grüß <dich>.", "start": 1, "end": 2.5, "sentenceEnded": True}


def test_a_track_comes_back_as_a_subtitle_file(bridge):
    response = bridge.call("POST", "/v1/subtitles", {"format": "vtt", "updates": [SENTENCE]})
    text = "WEBVTT\n\n00:00:01.000 --> 00:00:03.000\nGrüß &lt;dich&gt;.\n\n"
    assert json.loads(response.text) == {"text": text}


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("format", "ass"),
        ("format", []),
        ("updates", 7),
        ("updates", [7]),
        ("updates", ["text"]),
        ("updates", [SENTENCE | {"settled": "\ud800"}]),
        ("updates", [SENTENCE | {"start": -1}]),
        ("updates", [SENTENCE | {"end": "Infinity"}]),
        ("updates", [SENTENCE | {"words": [{"text": "Grüß", "endSeconds": "NaN"}]}]),
    ],
)
def test_a_bad_field_is_named(bridge, field, value):
    body = {"format": "srt", "updates": [SENTENCE], field: value}
    response = bridge.call("POST", "/v1/subtitles", body)
    assert (response.status, json.loads(response.text)["error"]["field"]) == (400, field)
