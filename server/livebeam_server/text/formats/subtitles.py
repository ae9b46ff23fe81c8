"""SRT and WebVTT. A sentence may run over lines and cues, and goes back into the same ones.

Only a cue's text is read. Subtitle libraries write the whole file anew, and would not keep its
numbering, settings, comments and line ends as they are.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.text.formats.block import Block, Span, split, stripped
from livebeam_server.text.formats.builder import Builder
from livebeam_server.text.formats.html import SYNTAX
from livebeam_server.text.formats.marked import Syntax
from livebeam_server.text.formats.placing import Role
from livebeam_server.text.formats.tags import ENTITY, add_entity
from livebeam_server.text.words import ends_sentence

_TIME = r"((?:\d{1,4}:){1,2}\d{1,2}(?:[,.:]\d{1,3})?)"
_timing = re.compile(rf"[ \t]{{0,9}}{_TIME}[ \t]{{0,9}}-->[ \t]{{0,9}}{_TIME}").match
_NAME = r"(?P<name>[A-Za-z]{1,9})(?:[ .][^<>]{0,200})?"
# With WebVTT's times within a cue, and the position codes that SRT borrows from SubStation.
_POINT = r"<\d[\d:.]{0,20}>|\{\\[^{}]{0,200}\}"
_TOKEN = re.compile(rf"<(?P<end>/)?{_NAME}>|(?P<point>{_POINT})|{ENTITY}|.[^<&{{]*", re.S)
_OPENERS = rf"(?:<[A-Za-z][^<>]{{0,200}}>|{_POINT}){{0,9}}"
# A line may start with a dash, a note or a speaker's name, and may be wholly inside tags.
_frame = re.compile(
    rf"{_OPENERS}(?P<turn>(?:[-–—♪♫#]|>>|&gt;&gt;|[A-Z][A-Z .]{{1,20}}:(?= ))[ ]?)?{_OPENERS}"
    r"(?P<text>[^<]*)(?:</[A-Za-z][^<>]{0,200}>){0,9}"
).fullmatch
_turn = re.compile(r"(?:[-–—♪♫]|>>|&gt;&gt;) ?").match
_is_sound = re.compile(r"\[[^][]*\]|\([^()]*\)").fullmatch
_LONGEST_LINE = 1000
_LONGEST_SILENCE = 2.0  # seconds, within a sentence
_MOST_LINES = 8  # for a sentence, since some subtitles have no full stops


class _Line(NamedTuple):
    text: Span  # without the tags around all of it
    stands_apart: bool  # from the line before


def _escapes_in_srt(text: str, line_starts: Sequence[int]) -> Iterator[tuple[int, str]]:
    """SRT has no entities, so only what a player would take for a tag or a time is changed."""
    found = re.finditer(r"<(?=/?[A-Za-z])|(?<=--)>", text)
    return ((one.start(), "‹" if one[0] == "<" else "›") for one in found)


def read_subtitles(source: str) -> list[Block]:
    is_vtt = source.startswith(("WEBVTT", "\ufeffWEBVTT"))
    escapes = SYNTAX.escapes if is_vtt else _escapes_in_srt
    builder = Builder(source, Syntax(escapes, needs_filler=True))
    end, count = 0, 0  # of the block's text so far, and of its lines
    for line in _cue_lines(source):
        start = line.text[0]
        text = source[start : min(line.text[1], start + _LONGEST_LINE)]
        if count and (line.stands_apart or count >= _MOST_LINES or _is_sound(text)):
            builder.finish()
            count = 0
        if count:
            builder.mark(Role.CUT, (end, start))
        _add_line(builder, line.text)
        end, count = line.text[1], count + 1
        if ends_sentence(re.sub("</[^<>]*>", "", text).rstrip(" ♪♫")) or _is_sound(text):
            count = _MOST_LINES
    builder.finish()
    return builder.blocks


def _add_line(builder: Builder, span: Span) -> None:
    for token in _TOKEN.finditer(builder.source, *span):
        if token["name"]:
            (builder.close if token["end"] else builder.open)(token["name"].lower(), token.span())
        elif token["point"]:
            builder.point(token.span())
        elif token["entity"]:
            add_entity(builder, token.span())
        else:
            builder.text(token.span())
        builder.finish_if_full()


def _cue_lines(source: str) -> Iterator[_Line]:
    in_cue = has_cues = has_text = after_silence = False
    cue_end = 0.0
    number: Span | None = None  # a line of digits, which may be the next cue's number
    for span in split(source, (0, len(source))):
        head = source[span[0] : min(span[1], span[0] + _LONGEST_LINE)]
        if times := _timing(head):
            after_silence = abs(_seconds(times[1]) - cue_end) > _LONGEST_SILENCE
            in_cue, has_cues, cue_end, number = True, True, _seconds(times[2]), None
        elif not head.strip():
            in_cue = False
        elif not in_cue:
            has_text = has_text or not head.lstrip("\ufeff").startswith("WEBVTT")
        elif head.strip().isdigit():
            number = span
        else:
            line = _framed(source, span)
            yield _Line(line.text, line.stands_apart or after_silence or number is not None)
            after_silence, number = False, None
    if has_text and not has_cues:
        message = (
            "the text is not SRT or WebVTT: no line gives times as 00:00:01,000 --> 00:00:03,500"
        )
        raise RequestError(Reason.INVALID_FIELD, message, "text")


def _framed(source: str, span: Span) -> _Line:
    if span[1] - span[0] > _LONGEST_LINE:
        return _Line(span, True)
    start, end = stripped(source, span)
    if frame := _frame(source, start, end):
        has_voice = "<v" in source[start : frame.start("text")]
        return _Line(stripped(source, frame.span("text")), has_voice or bool(frame["turn"]))
    if turn := _turn(source, start, end):
        return _Line((turn.end(), end), True)
    return _Line((start, end), source.startswith("<v", start))


def _seconds(time: str) -> float:
    clock, _, fraction = time.replace(",", ".").partition(".")
    seconds = 0
    for part in clock.split(":")[:3]:
        seconds = seconds * 60 + int(part)
    return seconds + float(f"0.{fraction}")
