"""The `livebeam` command: picks a subcommand, and turns its failures into a line and a code."""

import argparse
import errno
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

import livebeam
from livebeam.commands.output_file import WriteError, check_standard_output
from livebeam.commands.reporting import ExitCode, forget_warnings, report, report_error
from livebeam.files import FileError
from livebeam.sdk import errors

# Each is a module of livebeam.commands.
COMMANDS = (
    "translate",
    "generate",
    "caption",
    "likelihood",
    "score",
    "evaluate",
    "load",
    "models",
    "export",
    "serve",
    "web",
)

_EXAMPLES = """\
examples:
  livebeam translate --to de "The house is small."
  livebeam translate --to de -i article.txt > article.de.txt
  livebeam caption talk.mp3 --to de -o talk.srt
  livebeam generate "What is beam search?"
  livebeam score reference.de.txt -i article.de.txt
  livebeam serve --listen 127.0.0.1:50051

`livebeam COMMAND --help` describes one command."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        settings.setdefault("formatter_class", argparse.RawDescriptionHelpFormatter)
        # A later release's new flag would break a script that relies on an abbreviation.
        settings.setdefault("allow_abbrev", False)
        super().__init__(**settings)

    def _get_option_tuples(self, option_string: str) -> Any:
        """Before Python 3.12, allow_abbrev=False still lets -t stand for -tok."""
        found = super()._get_option_tuples(option_string)
        return [one for one in found if option_string.startswith(one[1])]

    def error(self, message: str) -> NoReturn:
        if message.endswith("required: REF"):
            message += "; name the references first, before any flag"
        report(f"error: {message} (see `{self.prog} --help`)")
        sys.exit(ExitCode.BAD_INPUT)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    _prepare_streams()
    forget_warnings()
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its own log lines would tear the display
    # Unwinding restores the terminal and stops the private server.
    previous = signal.signal(signal.SIGTERM, lambda *_: sys.exit(ExitCode.TERMINATED))
    try:
        code = _run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return ExitCode.INTERRUPTED
    except BrokenPipeError:
        _discard_stdout()
        return ExitCode.PIPE_CLOSED
    except errors.StartupError as error:
        if error.exit_code not in (1, 2):  # with these, the server has said why itself
            report_error(error)
        return ExitCode.NO_SERVER
    except errors.LivebeamError as error:
        report_error(error)
        return _exit_code(error)
    except FileError as error:
        report(f"error: {error}")
        return ExitCode.FAILED if isinstance(error, WriteError) else ExitCode.BAD_INPUT
    except OSError as error:  # such as a full disk under stdout
        closed = error.errno == errno.EBADF
        report("error: standard output is closed" if closed else f"error: {error}")
        _discard_stdout()
        return ExitCode.FAILED
    finally:
        signal.signal(signal.SIGTERM, previous)
    return code


def _run(arguments: list[str]) -> int:
    parser = _Parser(
        prog="livebeam",
        description="Translate, caption and generate with beam search that streams as it runs.",
        epilog=_EXAMPLES,
    )
    parser.add_argument("-V", "--version", action="store_true", help="show the version and exit")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    # One command's start does not wait for the others' imports.
    for name in [name for name in COMMANDS if name in arguments[:1]] or COMMANDS:
        import_module(f"livebeam.commands.{name}").add_parser(subparsers)

    args, unknown = parser.parse_known_args(arguments)
    if "passed_on" in args:  # the command hands its arguments to another program
        args.passed_on = arguments[1:]
    elif unknown:
        chosen = subparsers.choices.get(arguments[0], parser)
        chosen.error(f"unrecognized arguments: {' '.join(unknown)}")
    if args.version:
        print(f"livebeam {livebeam.__version__}")
        return ExitCode.OK
    if "run" not in args:
        parser.print_help(sys.stderr)
        return ExitCode.BAD_INPUT
    check_standard_output(args)
    code: int = args.run(args)
    return code


def _exit_code(error: errors.LivebeamError) -> ExitCode:
    if isinstance(error, errors.InvalidRequestError):
        return ExitCode.BAD_INPUT
    out_of_reach = errors.UnavailableError | errors.BusyError | errors.AuthenticationError
    if isinstance(error, out_of_reach | errors.DeadlineExceededError):
        return ExitCode.NO_SERVER
    return ExitCode.FAILED


def _prepare_streams() -> None:
    """Files and pipes get UTF-8 in any locale. A terminal gets what it can show."""
    # A closed one gets a stand-in, or the next file or socket to be opened would take its number.
    # Reading stdin and writing stdout then fail as "Bad file descriptor", and messages are dropped.
    for name, access in (("stdin", os.O_WRONLY), ("stdout", os.O_RDONLY), ("stderr", os.O_WRONLY)):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, access)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, "r" if name == "stdin" else "w"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def _discard_stdout() -> None:
    """Python flushes stdout at exit, and would fail there again, noisily."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
