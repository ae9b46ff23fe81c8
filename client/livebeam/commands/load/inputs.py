"""Turns the flags of `livebeam load` into what it sends: requests, or a talk for sessions."""

import argparse
from dataclasses import fields

from livebeam.commands.load.arguments import REQUEST_SECONDS, SESSION_SECONDS
from livebeam.commands.options import translation_options
from livebeam.commands.reporting import flag_for, report_warning
from livebeam.commands.session_options import private_models, session_options
from livebeam.files import FileError, display_name, read_lines
from livebeam.load_testing.workload import Talk, Workload, whole_chunks, words_of
from livebeam.sdk.errors import InvalidRequestError
from livebeam.sdk.options import LiveOptions, StreamOptions
from livebeam.sdk.sound import BYTES_PER_SECOND, Sound

_ONLY_FOR_SESSIONS = ("audio", "words_per_minute", "caution")
_ONLY_FOR_REQUESTS = ("requests", "warmup_requests", "cancel_share", "slow_share")
# It is held in memory, since decoding it during a run would slow the generator.
_MAX_SOUND_BYTES = 1800 * BYTES_PER_SECOND


def read_workload(args: argparse.Namespace) -> Workload:
    for name in _ONLY_FOR_SESSIONS:
        if (value := getattr(args, name)) is not None and value is not False:
            raise InvalidRequestError(f"{flag_for(name)} needs --sessions")
    if args.cancel_share + args.slow_share > 1:
        raise InvalidRequestError("--cancel-share and --slow-share add up to more than 1")
    # A request has one of each, and the last counts, as for any flag that is given twice.
    args.target_language = args.target_languages[-1] if args.target_languages else None
    args.model = args.models[-1] if args.models else None
    args.models = args.models and [args.model]

    sources = _read_lines(args)
    options: StreamOptions = {
        **translation_options(args),
        "detail": args.detail,
        "update_interval_ms": args.update_interval_ms,
        "shown_hypotheses": None,
        "start_offset": None,
    }
    settings = {
        each.name: getattr(args, each.name) for each in fields(Workload) if each.name in args
    }
    if args.requests is None and args.duration is None:
        settings["duration"] = REQUEST_SECONDS
    return Workload(sources, options, **settings)


def read_talk(args: argparse.Namespace) -> Talk:
    unfit = [name for name in _ONLY_FOR_REQUESTS if getattr(args, name)]
    for name in sorted(StreamOptions.__optional_keys__ - LiveOptions.__optional_keys__):
        unfit += [name] * (getattr(args, name, None) is not None)
    if unfit:
        raise InvalidRequestError(f"{flag_for(unfit[0])} is for requests, not for --sessions")
    if len(args.beam_widths) > 1:
        raise InvalidRequestError("--sessions takes only one --beam-width")
    if args.audio and args.words_per_minute:
        raise InvalidRequestError("--words-per-minute is for a text; --audio has its own pace")
    if not args.audio and not args.target_languages:
        raise InvalidRequestError("--sessions needs --to for a text, or --audio for a recording")

    material = _read_sound(args.input) if args.audio else words_of(_read_lines(args))
    # This command's --seed is for its own schedule, not for sampling.
    searching = {"beam_width": next(iter(args.beam_widths), None), "seed": None}
    options = session_options(argparse.Namespace(**vars(args) | searching))
    args.models = private_models(args, speech=args.audio)
    pace = args.words_per_minute or Talk.words_per_minute
    return Talk(material, options, args.duration or SESSION_SECONDS, pace, args.seed)


def _read_lines(args: argparse.Namespace) -> list[str]:
    if args.input == args.glossary == "-":
        raise InvalidRequestError("--input and --glossary cannot both be standard input")
    lines = [line for line in read_lines(args.input, args.encoding) if line.strip()]
    if not lines:
        raise FileError(f"{display_name(args.input)} has no text to send")
    return lines


def _read_sound(path: str) -> bytes:
    pcm = bytearray()
    with Sound(path) as sound:
        for chunk in sound:
            pcm += chunk
            if len(pcm) >= _MAX_SOUND_BYTES:
                break
    if sound.damage:
        report_warning(sound.damage)
    return whole_chunks(bytes(pcm))
