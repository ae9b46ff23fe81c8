"""`livebeam generate`: a language model answers a prompt, or each line of a file."""

from __future__ import annotations

import argparse

from livebeam.commands import translate
from livebeam.commands.connection import add_connection_arguments
from livebeam.commands.conversation import read_messages
from livebeam.commands.options import ONLY_FOR_TRANSLATING, add_translation_arguments
from livebeam.commands.reporting import report
from livebeam.sdk.errors import InvalidRequestError

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

_DESCRIPTION = """\
Have a language model answer a prompt. A terminal shows the search as it runs.
The prompt goes into the model's chat template. With --raw, or for a model without one, the model
continues it. In a file or on standard input each line is a prompt, and its output is one line,
with \\n for a line break. With no prompt, a terminal opens a chat."""
_EXAMPLES = """\
examples:
  livebeam generate "What is beam search?"
  livebeam generate --system "Answer in one word." --n-best 3 "Name a colour."
  livebeam generate --messages chat.json --stop '\\n\\n'
  livebeam generate --model openai-community/gpt2 --max-tokens 20 "The house is"
  livebeam generate --server localhost:50051 -i prompts.txt -o answers.txt"""


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser(
        "generate",
        help="have a language model answer or continue a prompt",
        usage="%(prog)s [PROMPT | -i FILE] [--model ID] [--messages FILE | --raw] [options]",
        description=_DESCRIPTION,
        epilog=_EXAMPLES,
    )
    group = parser.add_argument_group("input and output")
    source = group.add_mutually_exclusive_group()
    source.add_argument("text", nargs="?", metavar="PROMPT", help="the prompt, in quotes")
    source.add_argument("-i", "--input", metavar="FILE|-", help="a file with a prompt on each line")
    translate.add_output_arguments(group)
    add_translation_arguments(parser, without=(*ONLY_FOR_TRANSLATING, "generate", "likely_words"))
    add_connection_arguments(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if args.messages is not None:
        reads_input = "-" in (args.text, args.input)
        if args.messages == "-" and reads_input:
            raise InvalidRequestError("the prompts and --messages cannot both be standard input")
        args.turns = read_messages(args.messages, args.encoding)  # a pipe can be read only once
        awaits_answer = args.messages == "-" or args.turns[-1]["role"] in ("user", "tool")
        if awaits_answer and args.text is None and args.input is None:
            args.text = ""
    if args.model is None and args.server is None:
        args.model = DEFAULT_MODEL
        report(f"using {DEFAULT_MODEL}, which is small and often wrong; --model names another")
    return translate.run(args, generate=True)
