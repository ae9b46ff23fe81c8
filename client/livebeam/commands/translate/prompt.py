"""A prompt that translates each line typed, on a server that stays warm."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from livebeam.commands.reporting import report, report_error
from livebeam.commands.translate.text import translate_text
from livebeam.sdk.blank import for_blank
from livebeam.sdk.errors import LivebeamError, UnavailableError

if TYPE_CHECKING:
    from livebeam import Client, StreamOptions
    from livebeam.commands.translate.output import Form

_PROMPT = "> "


def run_prompt(client: Client, options: StreamOptions, form: Form) -> None:
    # A bad option fails before anything is typed.
    with client.stream("", **for_blank(options)) as updates:
        model = [update.message for update in updates][-1].result.text_options.model
    with suppress(ImportError):
        import readline  # noqa: F401  (importing it gives input() editing and history)

    verb = "sends" if options.get("generate") else "translates"
    report(f"{model} is ready. Enter {verb}, Ctrl-C cancels, Ctrl-D quits.")
    while True:
        try:
            if (text := _read_line()).strip():
                translate_text(client, text, options, form)
        except EOFError:
            print(file=sys.stderr)
            return
        except KeyboardInterrupt:
            print(file=sys.stderr)
        except UnavailableError:
            raise
        except LivebeamError as error:
            report_error(error)


def _read_line() -> str:
    if sys.stdout.isatty():
        return input(_PROMPT)
    print(_PROMPT, end="", file=sys.stderr, flush=True)  # input() would put it among the results
    return input()
