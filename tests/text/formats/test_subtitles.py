import random

import pysubs2
import pytest

from livebeam_server.common.errors import RequestError
from tests.text.formats.laying import blocks_of, saying, scrambling, sentences_of, translate


def srt(*cues, silence=0):
    times = [
        f"00:{n * (1 + silence):02}:00,000 --> 00:{n * (1 + silence) + 1:02}:00,000"
        for n in range(len(cues))
    ]
    return "".join(f"{n + 1}\n{times[n]}\n{cue}\n\n" for n, cue in enumerate(cues))


VTT = """\
WEBVTT - a title

NOTE not for
translation

first
00:01.000 --> 00:02.000 align:start
<v Ann>Fish &amp; chips</v>
<v Bob>are <c.loud>good</c>

00:02.000 --> 00:03.000
for you.
"""


def test_sentences_run_over_lines_and_cues():
    text = srt("I said we\nwould not.", "<i>The train</i>", "{\\an8}<i>left.</i>", "- Who\n- Me")
    assert sentences_of(text, "subtitles") == [
        "I said we would not.",
        "The train left.",
        "Who",
        "Me",
    ]
    assert translate(text, "subtitles") == text
    assert sentences_of(VTT, "subtitles") == ["Fish & chips", "are good for you."]
    assert translate(VTT, "subtitles") == VTT


def test_silence_sounds_and_speakers_end_a_sentence():
    assert sentences_of(srt("so we", "then left", silence=1), "subtitles") == ["so we", "then left"]
    text = srt("so we", "[door slams]", "left\nANN: Wait")
    assert sentences_of(text, "subtitles") == ["so we", "[door slams]", "left", "ANN", "Wait"]


def test_a_capital_starts_a_sentence_unless_it_starts_a_name():
    text = srt("The road is long for", "Ann and\nI think", "The end of the road")
    expected = ["The road is long for Ann and I think", "The end of the road"]
    assert sentences_of(text, "subtitles") == expected


def test_a_rolling_line_is_the_same_sentence_each_time():
    cues = [" \nwe<00:00:00.400><c> bake</c>", "we bake\n ", "we bake\nbread", "bread\nat home"]
    text = "WEBVTT\n\n" + srt(*cues).replace(",", ".")
    assert sentences_of(text, "subtitles") == [*["we bake"] * 3, *["bread"] * 2, "at home"]


def test_a_translation_is_shared_out_by_length_and_breaks_at_commas():
    model = saying("Ich sagte doch, dass wir das Geld behalten.")
    laid = translate(
        srt("<i>I told you that we</i>", "<i>would keep the money.</i>"), "subtitles", model
    )
    assert laid == srt("<i>Ich sagte doch,</i>", "<i>dass wir das Geld behalten.</i>")


def test_cues_keep_their_times_lines_and_tags_whatever_the_model_writes():
    lines = ["so we go", "on", "to the end.", "<i>all of it</i>", "a <b>bold</b> one", "- Yes?"]

    def shape(text):
        return [
            (cue.start, cue.end, cue.text.count("\\N"))
            for cue in pysubs2.SSAFile.from_string(text, "srt")
        ]

    for seed in range(80):
        rng = random.Random(seed)
        text = srt(*("\n".join(rng.choices(lines, k=rng.randint(1, 2))) for _ in range(5)))
        text = text.replace("\n", rng.choice(["\n", "\r\n"]))
        laid = translate(text, "subtitles", scrambling(rng, "abc,->"))
        assert shape(laid.replace("\r", "")) == shape(text.replace("\r", "")), seed
        assert [bool(line) for line in laid.splitlines()] == [*map(bool, text.splitlines())], seed
        for cue in laid.replace("\r", "").split("\n\n"):
            assert all(cue.count(f"<{name}>") == cue.count(f"</{name}>") for name in "ib"), seed


def test_a_translation_adds_no_tag_or_time():
    model = saying("<b> --> R&D")
    assert translate(srt("Go"), "subtitles", model) == srt("‹b> --› R&D")
    assert translate(VTT, "subtitles", model).count("&lt;b&gt; --&gt; R&amp;D") >= 1


def test_a_text_without_times_is_refused():
    with pytest.raises(RequestError, match="not SRT or WebVTT"):
        blocks_of("Just a line.", "subtitles")
    assert blocks_of("WEBVTT\n\n", "subtitles") == []
