"""What a request says of one segment's output. options.proto says what each field means."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Steering:
    prefix: str = ""
    prefix_is_whole: bool = False  # nothing may follow it
    prefix_tokens: tuple[int, ...] = ()  # in place of prefix
    previous: str = ""
    source_incomplete: bool = False
    required_phrases: tuple[str, ...] = ()
    glossary_targets: tuple[str, ...] = ()  # required too
    stand_ins: tuple[str, ...] = ()  # required too. Each is in the source, for the model to copy.
    banned_phrases: tuple[str, ...] = ()
    unspaced: bool = False  # a required phrase in a script without spaces gets none before it
    # For a language model.
    verbatim: bool = False  # the output is generated text, whose white space counts
    one_line: bool = False  # the output is a translation, which a line break ends
