"""Says what the reader of a result should know."""

from collections.abc import Iterator

from livebeam_server.common.errors import ResultWarning, WarningKind, quoted
from livebeam_server.pipelines.inputs.parts import Part
from livebeam_server.text.protection.checking import find_faults, find_misplaced
from livebeam_server.tokenizers import GAP


def source_warnings(part: Part) -> Iterator[ResultWarning]:
    if unreadable := "".join(dict.fromkeys(part.unreadable.replace(" ", ""))):
        message = f"the model cannot read these characters of the source: {quoted(unreadable)}"
        yield ResultWarning(WarningKind.UNREADABLE_CHARACTERS, message)
    if foreign := part.protected.unreadable:
        message = (
            f"the model cannot read {quoted(foreign)}, so that was copied;"
            " is the source language right?"
        )
        yield ResultWarning(WarningKind.UNREADABLE_CHARACTERS, message)
    if part.divided:
        message = "a sentence was too long for the model, and was translated in parts"
        yield ResultWarning(WarningKind.DIVIDED, message)


def output_warnings(part: Part, output: str, *, truncated: bool) -> Iterator[ResultWarning]:
    """output: as the model wrote it, with a GAP for each unknown token that was not filled."""
    assert part.segment
    if truncated and part.segment.given_output is None:
        message = f"the output was cut at max_tokens ({part.segment.options.max_tokens})"
        yield ResultWarning(WarningKind.TRUNCATED, message)
    if GAP in output:
        yield ResultWarning(WarningKind.UNKNOWN_OUTPUT, _gap(part, output))
    if part.is_protected and part.segment.given_output is None:
        output, protected = output.replace(GAP, ""), part.protected
        complete = not (truncated or part.steering.source_incomplete)
        for fault, message in (
            *find_misplaced(output, protected.stand_ins),
            *find_faults(protected, output, part.languages, complete=complete),
        ):
            yield ResultWarning(WarningKind[fault.name], message)


def _gap(part: Part, output: str) -> str:
    assert part.segment
    before, _, after = output.partition(GAP)
    word = f"{before.rpartition(' ')[2][-20:]}_{after.partition(' ')[0].replace(GAP, '')[:20]}"
    if part.segment.given_output is not None:
        advice = "the likelihood is that of its unknown token there"
    elif not part.is_protected:
        advice = "ban_unknown makes it find other words"
    elif part.unreadable:
        advice = "it may be copying a character of the source that it cannot read"
    else:
        advice = "no letter of the language fits there, but ban_unknown makes it find other words"
    return f"the model cannot spell something at {quoted(word)}, and left it out; {advice}"
