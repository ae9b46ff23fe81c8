"""SRT and WebVTT. A sentence may run over lines and cues, and goes back into the same ones.

Only a cue's text is read. Subtitle libraries write the whole file anew, and would not keep its
numbering, settings, comments and line ends as they are.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.text.formats import tags
from livebeam_server.text.formats.block import Reading, Span, split, stripped
from livebeam_server.text.formats.builder import Builder
from livebeam_server.text.formats.marked import Syntax
from livebeam_server.text.formats.placing import Role
from livebeam_server.text.formats.tokens import Token, add_token, syntax_with_entities
from livebeam_server.text.words import ends_sentence

_TIME = r"((?:\d{1,4}:){1,2}\d{1,2}(?:[,.:]\d{1,3})?)"
_timing = re.compile(rf"\ufeff?[ \t]*+{_TIME}[ \t]*+-->[ \t]*+{_TIME}").match
_NAME = r"(?P<name>[A-Za-z]{1,9})(?:[ .][^<>]{0,200})?"
# WebVTT's times within a cue, and the codes that SRT borrows from SubStation.
_INNER_TIME, _CODE = r"<\d[\d:.]{0,20}>", r"\{\\[^{}]{0,200}\}"
_FORCED_BREAK = re.compile(r"\\[Nn]")
_TOKEN = re.compile(
    r"(?P<ruby><rt(?:\.[^<>]*)?>(?P<annotation>(?:(?!</?r(?:t|uby)).)*)(?:</rt>)?)"
    rf"|<(?P<end>/)?{_NAME}>|(?P<time>{_INNER_TIME})|(?P<point>{_CODE})|(?P<space>\\h)"
    rf"|{tags.ENTITY}|.[^<&{{\\]*",
    re.DOTALL,
)
_MARKUP = re.compile(rf"<[^<>]*>|{_CODE}")
_OPENERS = rf"(?:<[A-Za-z][^<>]{{0,200}}>|{_INNER_TIME}|{_CODE}){{0,9}}"
# A line may start with a dash, a note or a speaker's name, and may be wholly inside tags.
_TURN = r"(?P<turn>(?:[-–—♪♫#]|>>|&gt;&gt;) ?)?(?:(?P<speaker>[A-Z][A-Z .]{1,20}): )?"
_frame = re.compile(
    rf"{_OPENERS}{_TURN}{_OPENERS}(?P<text>[^<]*)(?:</[A-Za-z][^<>]{{0,200}}>){{0,9}}"
).fullmatch
_unframed = re.compile(rf"{_TURN}(?P<text>.*)", re.DOTALL).fullmatch
_language_header = re.compile(r"\ufeff?WEBVTT(?:[^\r\n]*\r?\n(?!\r?\n))+?Language: *([\w-]+)").match
_is_sound = re.compile(r"\[[^][]*\]|\([^()]*\)").fullmatch
_LONGEST_LINE = 1000
_LONGEST_SILENCE = 2.0  # seconds, within a sentence
_MOST_LINES = 8  # for a sentence, since some subtitles have no full stops


@dataclass(slots=True)
class _Line:
    text: Span  # without the tags around all of it
    words: str  # without any tags
    speaker: Span | None
    stands_apart: bool  # from the line before
    stands_alone: bool


def _escapes_in_srt(text: str, line_starts: Sequence[int]) -> Iterator[tuple[int, str]]:
    """SRT has no entities, so only what a player would take for a tag or a time is changed."""
    found = re.finditer(r"<(?=/?[A-Za-z])|(?<=--)>", text)
    return ((one.start(), "‹" if one[0] == "<" else "›") for one in found)


def read_subtitles(reading: Reading) -> None:
    source = reading.source
    is_vtt = source.startswith(("WEBVTT", "\ufeffWEBVTT"))
    if reading.languages[1] and (header := _language_header(source)):
        reading.replace(header.span(1), reading.languages[1])
    in_srt = Syntax(_escapes_in_srt, needs_filler=True)
    builder = Builder(reading, syntax_with_entities("&<>") if is_vtt else in_srt)
    cues = _cues(source, is_vtt=is_vtt)
    _isolate_repeats(cues)
    _part_at_capitals([line for cue in cues for line in cue])
    end, count = 0, 0  # of the block's text so far, and of its lines
    for line in (line for cue in cues for line in cue):
        if line.stands_apart or line.stands_alone or count >= _MOST_LINES:
            builder.finish()
            count = 0
        if line.speaker:
            builder.text(line.speaker)
            builder.finish()
        if count:
            builder.mark(Role.CUT, (end, line.text[0]))
        _add_line(builder, line.text)
        end, count = line.text[1], count + 1
        if line.stands_alone or ends_sentence(line.words.rstrip(" ♪♫")):
            count = _MOST_LINES
    builder.finish()


def _add_line(builder: Builder, span: Span) -> None:
    for found in _TOKEN.finditer(builder.source, *span):
        if found["name"]:
            kind = "close" if found["end"] else "open"
            add_token(builder, Token(kind, found.span(), found["name"].lower()))
        elif found["ruby"] or found["time"]:
            builder.mark(Role.POINT, found.span())
            builder.finish_if_full()
        else:
            add_token(builder, Token(found.lastgroup or "text", found.span()))
        if found["ruby"]:
            builder.reading.omit(found.span("annotation"), tags.IS_RUBY)


def _cues(source: str, *, is_vtt: bool) -> list[list[_Line]]:
    """In WebVTT a cue ends at an empty line, and in SRT only at the next cue's number or times."""
    cues: list[list[_Line]] = []
    in_cue = has_text = after_pause = False
    cue_end = 0.0
    for span in split(source, (0, len(source))):
        text = source[span[0] : span[1]]
        if times := _timing(text):
            is_silent = abs(_seconds(times[1]) - cue_end) > _LONGEST_SILENCE
            after_pause = is_silent or bool(cues and not cues[-1])
            in_cue, cue_end = True, _seconds(times[2])
            cues.append([])
        elif not in_cue:
            has_text = has_text or bool(text.strip() and "WEBVTT" not in text[:7])
        elif is_vtt and not text:
            in_cue = False
        else:
            for part in [*split(source, span, _FORCED_BREAK)] or [span]:
                line = _framed(source, part)
                if not any(map(str.isalpha, line.words)):  # such as the next cue's number
                    after_pause = True
                    continue
                line.stands_apart |= after_pause
                cues[-1].append(line)
                after_pause = False
    if has_text and not cues:
        message = (
            "the text is not SRT or WebVTT: no line gives times as 00:00:01,000 --> 00:00:03,500"
        )
        raise RequestError(Reason.INVALID_FIELD, message, "text")
    return cues


def _isolate_repeats(cues: list[list[_Line]]) -> None:
    """Rolling captions show a line again in the next cue, or show it again with more words.

    Such a line is translated by itself, so that it comes out the same each time.
    """
    for earlier, later in pairwise(filter(None, cues)):
        repeated = {line.words for line in earlier} & {line.words for line in later}
        for line in (*earlier, *later) if {earlier[-1].words, later[0].words} <= repeated else ():
            line.stands_alone |= line.words in repeated
        if later[-1].words.startswith(earlier[-1].words + " "):
            earlier[-1].stands_alone = later[-1].stands_alone = True


def _part_at_capitals(lines: list[_Line]) -> None:
    """Songs and signs have no full stops. A capital starts a sentence, unless it starts a name."""
    words = {word for line in lines for word in line.words.split()}
    for line in lines:
        first = line.words.split()[0]
        line.stands_apart |= first.istitle() and first != "I" and first.lower() in words


def _framed(source: str, span: Span) -> _Line:
    start, end = stripped(source, span)
    frame = _frame(source, start, end) if end - start <= _LONGEST_LINE else None
    frame = frame or _unframed(source, start, end)
    assert frame
    words = " ".join(_MARKUP.sub("", frame["text"]).split())
    has_voice = "<v" in source[start : frame.start("text") + 2]
    return _Line(
        text=stripped(source, frame.span("text")),
        words=words,
        speaker=frame.span("speaker") if frame["speaker"] else None,
        stands_apart=has_voice or bool(frame["turn"] or frame["speaker"]),
        stands_alone=bool(_is_sound(words)),
    )


def _seconds(time: str) -> float:
    clock, _, fraction = time.replace(",", ".").partition(".")
    seconds = 0
    for part in clock.split(":")[:3]:
        seconds = seconds * 60 + int(part)
    return seconds + float(f"0.{fraction}")
