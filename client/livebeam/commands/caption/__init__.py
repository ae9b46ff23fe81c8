"""`livebeam caption`: captions for a recording, a pipe or the microphone."""

from __future__ import annotations

import argparse
import os
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from livebeam.commands.caption.audience import audience
from livebeam.commands.caption.microphone import Microphone, list_microphones
from livebeam.commands.caption.outputs import Outputs
from livebeam.commands.caption.sources import Feeder, SoundSource, open_sound
from livebeam.commands.connection import add_connection_arguments, connect
from livebeam.commands.options import add_encoding_argument
from livebeam.commands.reporting import ExitCode, report, report_warning
from livebeam.commands.session_options import (
    SPEECH_MODEL,
    add_search_arguments,
    add_session_option,
    private_models,
    session_options,
)
from livebeam.files import read_lines
from livebeam.gateway.settings import parse_address
from livebeam.sdk.errors import InvalidRequestError
from livebeam.subtitles import FORMATS

if TYPE_CHECKING:
    from livebeam import Session
    from livebeam.commands.caption.display import Show

_DESCRIPTION = f"""\
Caption a recording, a video, a pipe or the microphone, and translate the captions.
A terminal shows them as they come. Ctrl-C ends live input, and finishes what was heard.
A private server loads {SPEECH_MODEL}, and a translator if --to needs one."""
_EXAMPLES = """\
examples:
  livebeam caption talk.mp3
  livebeam caption film.mp4 -o film.srt
  livebeam caption film.mp4 --to de fr -o film.vtt      # film.de.vtt, film.fr.vtt, film.en.vtt
  livebeam caption --microphone --from en --to de
  livebeam caption --microphone --to de fr --share 0.0.0.0:8060
  arecord -q -t raw -f S16_LE -r 16000 | livebeam caption --pcm 16000"""
_PCM_RATES = range(4_000, 768_001)


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser(
        "caption",
        help="caption speech from a file, a pipe or the microphone",
        usage="%(prog)s [FILE | --microphone] [--to LANGUAGE ...] [-o FILE] [options]",
        description=_DESCRIPTION,
        epilog=_EXAMPLES,
    )
    group = parser.add_argument_group("input")
    source = group.add_mutually_exclusive_group()
    source.add_argument("file", nargs="?", metavar="FILE|-", help="sound or video, in any format")
    source.add_argument(
        "--microphone",
        nargs="?",
        const="",
        metavar="N|NAME",
        help="listen to the default input, or to the one with this number or name",
    )
    source.add_argument("--list-microphones", action="store_true", help="list them, and stop")
    group.add_argument(
        "--track",
        metavar="N|LANGUAGE",
        help="which sound track to read, counted from 1 (default: one in --from's language)",
    )
    group.add_argument(
        "--pcm",
        type=int,
        metavar="RATE",
        help="the input has no header: it is mono 16-bit little-endian samples, so many a second",
    )
    group.add_argument(
        "--realtime",
        action=argparse.BooleanOptionalAction,
        help="caption it live, at speaking pace (default: a microphone, a live pipe, or --share)",
    )
    group = parser.add_argument_group("captions")
    for name in ("source_language", "target_languages", "caution"):
        add_session_option(group, name)
    group.add_argument(
        "-o", "--output", metavar="FILE", help="write here; several languages get a file each"
    )
    group.add_argument(
        "--share",
        type=parse_address,
        metavar="HOST:PORT",
        help="let viewers read along in a browser, at a secret link; for phones, use 0.0.0.0:8060",
    )
    form = group.add_mutually_exclusive_group()
    form.add_argument("--format", choices=FORMATS, help="default: --output's extension, or text")
    form.add_argument(
        "--json", action="store_true", help="write each update as one line of protobuf JSON"
    )
    group = add_search_arguments(parser)
    group.add_argument("--likely-file", metavar="FILE", help="as --likely, for each of its lines")
    add_encoding_argument(group)
    add_connection_arguments(parser, several_models=True)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if args.list_microphones:
        list_microphones()
        return ExitCode.OK
    path = args.file = _input_path(args)
    output = None if args.output in ("-", "/dev/stdout") else args.output
    languages, spoken = list(dict.fromkeys(args.target_languages)), args.source_language
    caption_format = _format(args, output, languages)
    args.target_languages = [language for language in languages if language != spoken]
    if args.likely_file:
        lines = filter(None, map(str.strip, read_lines(args.likely_file, args.encoding)))
        args.likely_words = list(dict.fromkeys([*(args.likely_words or ()), *lines]))
    if args.share and args.realtime is None:
        args.realtime = True
    options = session_options(args)
    args.models = private_models(args, speech=True)

    source: SoundSource
    source = Microphone(args.microphone, args.realtime) if path is None else open_sound(path, args)
    options["realtime"] = source.realtime
    is_live = source.realtime and sys.stdout.isatty() and bool(output or caption_format == "text")
    with (
        audience(args) as share,
        Outputs(output, caption_format, languages, args, to_stdout=not is_live) as outputs,
    ):
        with (
            connect(args) as client,
            client.live(**options) as session,
            _display(source, args.target_languages, is_live) as show,
            Feeder(source, session) as feeder,
        ):
            lost_speech = _read(session, outputs.add, share, show)
        return _conclude(source, feeder, outputs, lost_speech)


def _input_path(args: argparse.Namespace) -> str | None:
    """None for the microphone."""
    if args.pcm is not None and (args.microphone is not None or args.pcm not in _PCM_RATES):
        raise InvalidRequestError("--pcm takes the sample rate of a file or pipe, such as 16000")
    if args.microphone is not None:
        if args.track is not None:
            raise InvalidRequestError("--track is for a file or pipe; the microphone has no tracks")
        return None
    path: str | None = args.file
    languages = args.target_languages
    # --to takes every word after it.
    if path is None and len(languages) > 1 and not languages[-1].replace("-", "_").isidentifier():
        path = languages.pop()
    if path in (None, "-"):
        if os.isatty(0):
            raise InvalidRequestError("name a file, pipe sound in, or give --microphone")
        for flag, given in (("--glossary", args.glossary), ("--likely-file", args.likely_file)):
            if given == "-":
                raise InvalidRequestError(f"the sound and {flag} cannot both be standard input")
    return "-" if path is None else path


def _format(args: argparse.Namespace, output: str | None, languages: list[str]) -> str:
    extension = Path(output or "").suffix.lower().lstrip(".")
    if args.json or (args.format is None and extension in ("json", "jsonl")):
        return "json"
    chosen: str = args.format or (extension if extension in FORMATS else "text")
    if chosen != "text" and len(languages) > 1 and output is None:
        raise InvalidRequestError(
            f"subtitles in several languages need a file each: give -o NAME.{chosen}"
        )
    return chosen


def _display(
    source: SoundSource, languages: list[str], is_live: bool
) -> AbstractContextManager[Show]:
    microphone = source if isinstance(source, Microphone) else None
    has_meter = microphone and not sys.stdout.isatty()
    if not (is_live or (sys.stderr.isatty() and (has_meter or not source.realtime))):
        return nullcontext(lambda _: None)
    from livebeam.commands.caption.display import level_meter, live_captions, progress_bar

    if is_live:
        return live_captions(languages, microphone)
    return level_meter(microphone) if microphone and has_meter else progress_bar(source.seconds)


def _read(session: Session, *takers: Show) -> bool:
    """Returns whether there was speech that got no words."""
    from livebeam.v1.decoding_pb2 import (
        WARNING_KIND_OTHER_LANGUAGE,
        WARNING_KIND_REPETITION,
        WARNING_KIND_SPEECH_LOST,
        WARNING_KIND_UNKNOWN_OUTPUT,
    )

    with_own_times = {WARNING_KIND_OTHER_LANGUAGE, WARNING_KIND_REPETITION}
    with_own_times |= {WARNING_KIND_SPEECH_LOST, WARNING_KIND_UNKNOWN_OUTPUT}
    lost_speech = False
    for update in session:
        for take in takers:
            take(update)
        for warning in update.warnings:
            lost_speech |= warning.kind == WARNING_KIND_SPEECH_LOST
            has_times = update.transcript and warning.kind in with_own_times
            minutes, seconds = divmod(int(update.start if update.end else update.covered), 60)
            place = f"{update.language} at {minutes}:{seconds:02}: "
            report_warning(warning.message if has_times else place + warning.message)
    return lost_speech


def _conclude(source: SoundSource, feeder: Feeder, outputs: Outputs, lost_speech: bool) -> int:
    if feeder.error is not None:
        raise feeder.error
    damage, is_whole = source.damage()
    if damage:
        report(f"{'warning' if is_whole else 'error'}: {damage}")
    if feeder.interrupted and not source.is_endless:
        return ExitCode.INTERRUPTED
    if not is_whole:
        return ExitCode.FAILED
    if not (outputs.has_text or lost_speech):
        report(f"warning: no speech was found in {source.name}")
    outputs.commit()
    return ExitCode.OK
