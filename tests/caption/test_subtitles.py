"""Cues, read back by another library's parser."""

from itertools import accumulate, pairwise

import budoux
import pysubs2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from livebeam.subtitles import SubtitleWriter, render
from livebeam.subtitles.words import width_of
from livebeam.v1.live_pb2 import LiveResponse


def spoken(text, start=0.0, pace=0.3):
    """A transcript's update for each word. A | is a second's pause."""
    for word in text.split(" "):
        if word != "|":
            timed = {"text": word, "start_seconds": start, "end_seconds": start + pace}
            ended = word.endswith(".") and word != "Mr."
            yield LiveResponse(settled=f" {word}", words=[timed], sentence_ended=ended)
        start += 1 if word == "|" else pace


def translated(text, start, end):
    return [LiveResponse(settled=text, start=start, end=end, sentence_ended=True)]


def cues(messages):
    parsed = pysubs2.SSAFile.from_string(render(messages, "srt"), "srt")
    return [(cue.start / 1000, cue.end / 1000, cue.plaintext) for cue in parsed]


def texts(messages):
    return [text for *_, text in cues(messages)]


def test_the_three_formats():
    messages = [*spoken("Is a < b & c --> d?", 3599.0), *spoken("Yes.", 3610.0)]
    assert render(messages, "srt") == (
        "1\n00:59:59,000 --> 01:00:01,900\nIs a < b & c → d?\n\n"
        "2\n01:00:10,000 --> 01:00:11,000\nYes.\n\n"
    )
    assert render(messages, "vtt") == (
        "WEBVTT\n\n00:59:59.000 --> 01:00:01.900\nIs a &lt; b &amp; c --&gt; d?\n\n"
        "01:00:10.000 --> 01:00:11.000\nYes.\n\n"
    )
    assert render(messages, "text") == "Is a < b & c --> d? Yes.\n"
    assert (render([], "srt"), render([], "vtt")) == ("", "WEBVTT\n\n")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It rains all day. We stay at home.", ["It rains all day.", "We stay at home."]),
        ("No. We stay at home.", ["No. We stay at home."]),
        ("We stay | | at home.", ["We stay", "at home."]),
        (
            "When the rain had stopped, we all went out into the garden.",
            ["When the rain had stopped,\nwe all went out into the garden."],
        ),
        (
            "Nobody had ever told Mr. Smithson about these things.",
            ["Nobody had ever told\nMr. Smithson about these things."],
        ),
        (
            "Although the council had promised a new bridge for years, nothing was built until "
            "the old one fell into the river.",
            [
                "Although the council had promised\na new bridge for years,",
                "nothing was built until\nthe old one fell into the river.",
            ],
        ),
    ],
)
def test_cues_and_lines_break_where_a_reader_would(text, expected):
    assert texts(spoken(text)) == expected


def test_a_translation_shares_the_time_of_its_source():
    first = "Obwohl der Rat seit Jahren eine Brücke versprochen hatte,"
    second = "wurde bis zum Einsturz der alten Brücke gar nichts gebaut."
    one, two = cues(translated(f" {first} {second}", 10, 18))
    assert [cue[2].replace("\n", " ") for cue in (one, two)] == [first, second]
    assert (one[0], two[1]) == (10, 18.5)
    assert one[1] == two[0] == pytest.approx(14, abs=0.2)


def test_lines_are_shorter_in_japanese_and_start_with_no_mark():
    text = "昨日は雨が降っていたので、「コンピューター」の本を読んで、家で過ごしました。"
    lines = "\n".join(texts(translated(text, 0, 8))).split("\n")
    assert "".join(lines) == text
    assert max(map(len, lines)) <= 16
    assert not any(line[0] in "、。」ーっ" or line[-1] == "「" for line in lines)


JAPANESE = (
    "東京大学の|研究チームは|新しい|コンピューターウイルスを|"
    "発見したと|昨日の|記者会見で|発表しました。"
)
# The parser's own phrases, since in Chinese it divides some words: here, 人工智能.
CHINESE = "|".join(
    budoux.load_default_simplified_chinese_parser().parse(
        "我们今天下午在图书馆讨论了关于人工智能技术发展的重要问题以及未来的研究方向。"
    )
)
THAI = "นัก|วิทยาศาสตร์|จาก|มหาวิทยาลัย|ประกาศ|การ|ค้น|พบ|เครื่อง|มือ|วินิจฉัย|ชนิด|ใหม่|ที่|สามารถ|จำแนก|เซลล์|ได้"


@pytest.mark.parametrize("marked", [JAPANESE, CHINESE, THAI], ids=["ja", "zh", "th"])
@pytest.mark.parametrize("step", [1, 2, 5, 99])
def test_no_line_ends_inside_a_word_however_the_text_settles(marked, step):
    text, ends = marked.replace("|", ""), set(accumulate(map(len, marked.split("|"))))
    messages = [
        LiveResponse(settled=text[at : at + step], start=at / 5, end=len(text[: at + step]) / 5)
        for at in range(0, len(text), step)
    ]
    lines = "\n".join(texts(messages)).split("\n")
    assert "".join(lines) == text and len(lines) > 1
    assert set(accumulate(map(len, lines))) <= ends


def test_no_cue_spans_a_silence_in_a_script_without_spaces():
    messages = [
        LiveResponse(settled=text, start=at, end=at + 1) for at, text in [(0, "ええ"), (5, "と")]
    ]
    assert texts(messages) == ["ええ", "と"]


def test_spaces_stay_in_thai_and_chinese_and_lines_break_at_them():
    first, second = "วันนี้อากาศดีมากเลยครับ", "เราจะไปเดินเล่นที่สวนสาธารณะด้วยกันนะ"
    assert texts(translated(f"{first} {second}", 0, 5)) == [f"{first}\n{second}"]
    assert texts(translated("你好 我用 iPhone 打电话", 0, 3)) == ["你好 我用 iPhone 打电话"]


def test_french_marks_stay_with_their_words():
    for padding in range(30, 42):
        lines = "\n".join(texts(translated(f"{'a' * padding} dit « non » ?", 0, 4))).split("\n")
        assert any("« non » ?" in line for line in lines)


def test_speech_that_never_ends_a_sentence_is_not_held_back():
    writer = SubtitleWriter(webvtt=False)
    updates = spoken(" ".join(["and"] * 300))
    assert "".join(map(writer.add, updates)).count("and") > 180


WORDS = ["a", "word,", "end.", "«", "?", "你好。", "「", "カメラ", "한국어", "x" * 100, "น้ำ" * 30]
PARTS = st.tuples(
    st.lists(st.sampled_from([*WORDS, " ", " ", " ", "\n\n", "\x1b"]), max_size=12).map("".join),
    st.sampled_from([0, 0.1, 2, 30]),
    st.sampled_from([-0.5, 0, 0.3, 5]),
    st.booleans(),
)


@settings(max_examples=60)
@given(st.lists(PARTS, max_size=8))
def test_any_text_at_any_times_gives_sound_cues(parts):
    messages, now = [], 1.0
    for text, seconds, pause, ended in parts:
        messages.append(
            LiveResponse(settled=text, start=now, end=now + seconds, sentence_ended=ended)
        )
        now = max(now + seconds + pause, 0)
    found = cues(messages)
    said = "".join(text for text, *_ in parts).replace("\x1b", "")
    assert "".join("".join(text for *_, text in found).split()) == "".join(said.split())
    for start, end, text in found:
        assert 0.998 <= end - start <= 7.002
        assert text.count("\n") <= 1
        assert all(0 < width_of(line) <= 42 for line in text.split("\n"))
    assert all(one[1] <= two[0] for one, two in pairwise(found))
