"""Whether tags and Markdown come through translation, on real documents.

python -m benchmarks.markup [tags] [terms] [readme] [--to de|fr] [--every N]
"""

import html
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from markdown_it import MarkdownIt

import livebeam
from benchmarks.data import bleu, parser_for, print_table, private_client
from livebeam.files import read_lines

README = Path(__file__).resolve().parents[1] / "README.md"
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
ANCHOR = re.compile(r'<a id="[\w-]+"></a>')  # which keeps a heading's old address
TAG = re.compile("<[^>]*>")


class Tags(NamedTuple):
    lines: int
    with_all_tags: int
    well_formed: int
    bleu_without_tags: float
    bleu_of_plain_text: float


class Terms(NamedTuple):
    marked: int
    in_translation: int  # as the reference words them
    overlapped: int
    exact: int


def read_set(data: Path, name: str, language: str, every: int = 1) -> list[str]:
    return read_lines(str(data / "markup" / f"{name}.{language}"))[::every]


def translate_lines(client: livebeam.Client, lines: Sequence[str], language: str) -> list[str]:
    document = "\n".join(lines)
    return client.translate(document, target_language=language, input_format="html").text.split(
        "\n"
    )


def without_tags(line: str) -> str:
    return html.unescape(TAG.sub("", line))


def is_well_formed(line: str) -> bool:
    try:
        ElementTree.fromstring(f"<line>{line}</line>")
    except ElementTree.ParseError:
        return False
    return True


def tags(client: livebeam.Client, data: Path, language: str, every: int = 1) -> Tags:
    sources = read_set(data, "dev-eurlex", "en", every)
    references = [*map(without_tags, read_set(data, "dev-eurlex", language, every))]
    tagged = translate_lines(client, sources, language)
    plain = client.translate_many(map(without_tags, sources), target_language=language)
    return Tags(
        lines=len(sources),
        with_all_tags=sum(
            Counter(TAG.findall(source)) == Counter(TAG.findall(line))
            for source, line in zip(sources, tagged, strict=True)
        ),
        well_formed=sum(map(is_well_formed, tagged)),
        bleu_without_tags=round(bleu(client, [*map(without_tags, tagged)], references), 2),
        bleu_of_plain_text=round(bleu(client, [one.text for one in plain], references), 2),
    )


def marked_spans(line: str) -> dict[str, tuple[int, int]]:
    """By each <g> pair's id: its span in the line without tags."""
    spans = {}
    for pair in re.finditer(r'<g id="(\d+)">(.*?)</g>', line):
        start = len(without_tags(line[: pair.start()]))
        spans[pair[1]] = start, start + len(without_tags(pair[2]))
    return spans


def terms(client: livebeam.Client, data: Path, language: str, every: int = 1) -> Terms:
    lines = translate_lines(client, read_set(data, "dev-glossary", "en", every), language)
    marked = held = overlapped = exact = 0
    for line, reference in zip(lines, read_set(data, "dev-glossary", language, every), strict=True):
        placed = marked_spans(line)
        for number, span in marked_spans(reference).items():
            term = re.escape(without_tags(reference)[slice(*span)])
            found = re.finditer(rf"(?<!\w){term}(?!\w)", without_tags(line), re.IGNORECASE)
            places = [one.span() for one in found]
            start, end = placed.get(number, (0, 0))
            marked, held = marked + 1, held + bool(places)
            overlapped += any(start < last and first < end for first, last in places)
            exact += (start, end) in places
    return Terms(marked, held, overlapped, exact)


def structure(markdown: str) -> list[object]:
    """The blocks in order, with their code and lines, and their inline parts in any order."""
    found: list[object] = []
    for token in PARSER.parse(ANCHOR.sub("", markdown)):
        if token.type == "inline":
            parts = [part for part in token.children or () if part.type != "text"]
            found.append(
                Counter(
                    (one.type, str(one.attrs), one.content * (one.type != "image")) for one in parts
                )
            )
        else:
            is_code = token.type in ("fence", "code_block")
            found.append((token.type, token.map, token.attrs, token.content * is_code))
    return found


class Readme(NamedTuple):
    parts: int
    alike: int


def readme(client: livebeam.Client, data: Path, language: str, every: int = 1) -> Readme:
    source = README.read_text(encoding="utf-8")
    translation = client.translate(source, target_language=language, input_format="markdown").text
    before, after = structure(source), structure(translation)
    alike = sum(one == other for one, other in zip(before, after, strict=False))
    return Readme(max(len(before), len(after)), alike)


CHECKS = {check.__name__: check for check in (tags, terms, readme)}

if __name__ == "__main__":
    parser = parser_for(__doc__, needs="markup")
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
    parser.add_argument("--to", choices=["de", "fr"], default="de")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take each Nth line")
    args = parser.parse_args()
    with private_client() as client:
        for name in args.checks or CHECKS:
            figures = CHECKS[name](client, args.data, args.to, args.every)
            print_table([field.replace("_", " ") for field in figures._fields], [figures])
