"""`livebeam load`: puts a server under load, and reports its throughput and latencies."""

from __future__ import annotations

import argparse
from pathlib import Path

from livebeam.commands.connection import connect_async
from livebeam.commands.load.arguments import add_arguments
from livebeam.commands.load.inputs import read_talk, read_workload
from livebeam.commands.output_file import OutputFile
from livebeam.commands.reporting import ExitCode, report, write
from livebeam.load_testing.plot import check_plottable, render_plot
from livebeam.load_testing.recording import Recording
from livebeam.load_testing.report import as_json, as_tables
from livebeam.load_testing.statistics import SessionSummary, Summary, summarize
from livebeam.load_testing.thresholds import Threshold
from livebeam.load_testing.workload import Concurrency, Load, Rate, Sessions, size_of
from livebeam.sdk.errors import InvalidRequestError

_DESCRIPTION = """\
Stream translations of a file's lines, or play it in live sessions, and report throughput, errors
and latencies. Several values of --concurrency, --rate or --sessions make a sweep. Nothing is
retried."""
_EXAMPLES = """\
examples:
  livebeam load --server localhost:50051 -i news.en --to de --concurrency 32
  livebeam load -i news.en --to de --rate 5 10 20 --duration 30 --plot latency.png
  livebeam load -i news.en --to de --concurrency 8 --beam-width 1 4 10 --cancel-share 0.1
  livebeam load -i news.en --to de --rate 10 --fail-above end_ms.p95=800 failed=0 --json
  livebeam load -i news.en --to de --rate 10 --find-max --fail-above end_ms.p95=800
  livebeam load -i news.en --to de fr --sessions 8
  livebeam load -i talk.flac --audio --sessions 2 --find-max \\
      --fail-above transcript_settled_ms.p50=2000"""


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser(
        "load",
        help="measure a server's throughput and latency under load",
        usage="%(prog)s -i FILE [--to LANGUAGE] "
        "[--concurrency N | --rate PER_SECOND | --sessions N] [options]",
        description=_DESCRIPTION,
        epilog=_EXAMPLES,
        conflict_handler="resolve",  # for --to
    )
    add_arguments(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    plot = None
    if args.plot is not None:
        check_plottable(args.plot)
        plot = OutputFile(Path(args.plot), args, is_text=False)
    loads, thresholds = _loads(args), _thresholds(args)
    workload = read_talk(args) if args.sessions else read_workload(args)

    recordings: list[Recording] = []
    interrupted = False
    with connect_async(args) as client:
        from livebeam.commands.load import runs

        plan = runs.search(loads[0], recordings, thresholds) if args.find_max else loads
        try:
            with runs.event_loop() as loop:
                loop.run(runs.sweep(client, workload, plan, recordings))
        except KeyboardInterrupt:
            interrupted = True  # what has been measured is still worth having
    recordings = [recording for recording in recordings if recording.seconds]
    if not recordings:
        return ExitCode.INTERRUPTED
    if args.find_max:
        recordings.sort(key=lambda recording: size_of(recording.load))

    summaries = [summarize(recording) for recording in recordings]
    passing = [
        each for each in summaries if not each.interrupted and not runs.faults(each, thresholds)
    ]
    best = passing[-1] if passing else None
    if args.json:
        findings = {"max_load": best and size_of(best.load)} if args.find_max else {}
        write(as_json(workload.settings(), summaries, thresholds, **findings))
    else:
        write(as_tables(summaries))
        if args.find_max and best:
            write(f"\nhighest load within the thresholds{' so far' * interrupted}: {best.load}\n")
    for summary, recording in zip(summaries, recordings, strict=True):
        runs.warn(summary, recording)
        if summary is best or not args.find_max:
            runs.warn_of_few_samples(summary, thresholds)
    # A search is meant to go too far. It has failed only if even its least load was too much.
    judged = summaries if not args.find_max else [] if best else summaries[:1]
    errors = [
        f"at {each.load}, {fault}" for each in judged for fault in runs.faults(each, thresholds)
    ]
    for error in errors:
        report(f"error: {error}")
    if plot:
        with plot:
            plot.write(render_plot(summaries, args.plot))
            if not (interrupted or errors):
                plot.commit()
    if interrupted:
        return ExitCode.INTERRUPTED
    return ExitCode.FAILED if errors else ExitCode.OK


def _loads(args: argparse.Namespace) -> list[Load]:
    if args.sessions:
        return [Sessions(count) for count in args.sessions]
    if args.rate:
        return [Rate(rate) for rate in args.rate]
    return [Concurrency(streams) for streams in args.concurrency or [1]]


def _thresholds(args: argparse.Namespace) -> list[Threshold]:
    thresholds: list[Threshold] = args.thresholds
    for threshold in thresholds:
        threshold.check_fits(SessionSummary if args.sessions else Summary)
    if not args.find_max:
        return thresholds
    if not thresholds or any(threshold.fails == "below" for threshold in thresholds):
        example = "transcript_settled_ms.p50=2000" if args.audio else "end_ms.p95=800"
        example = "translation_shown_ms.p95=1000" if args.sessions and not args.audio else example
        raise InvalidRequestError(
            "--find-max needs limits that more load would break, and only those, as in "
            f"--fail-above {example}"
        )
    if len(_loads(args)) > 1:
        raise InvalidRequestError("--find-max starts from one load, not from several")
    if args.requests is not None:
        raise InvalidRequestError(
            "--find-max takes --duration, since --requests would cap the load"
        )
    # What is refused gives no latency, so a server that refused most of it would seem fast.
    if not any(threshold.figure in ("failed", "failed_share") for threshold in thresholds):
        return [*thresholds, Threshold("failed", "above", 0)]
    return thresholds
