"""Cuts Markdown into tokens, by the offsets that pulldown-cmark gives for its parts."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from html import unescape
from typing import Any
from urllib.parse import unquote

import pyromark

from livebeam_server.text.formats import tags
from livebeam_server.text.formats.block import Reading, Span
from livebeam_server.text.formats.builder import Builder
from livebeam_server.text.formats.dialects import ADMONITION, MODULE_CODE, CommonMark
from livebeam_server.text.formats.elements import ElementReader
from livebeam_server.text.formats.front_matter import read_front_matter
from livebeam_server.text.formats.html import html_tokens
from livebeam_server.text.formats.marked import Syntax
from livebeam_server.text.formats.tokens import (
    Token,
    add_token,
    as_entity,
    syntax_with,
    syntax_with_entities,
    tokens_of,
)

_OPTIONS = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
)
_PAIRS = ("Emphasis", "Strong", "Strikethrough", "Link", "Image")
_TEXT_TOKEN = re.compile(
    rf"(?P<escaped>\\[!-/:-@\[-`{{-~])|{tags.ENTITY}(?<=;)|(?P<wrap>[\r\n]\s*)|.[^\\&\r\n]*"
)
_LAST_TITLE = re.compile(
    r"""\s("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\((?:[^()\\]|\\.)*+\))\s*$""", re.DOTALL
)
_QUOTE_MARKS = re.compile(r"^[ \t>]+", re.MULTILINE)
_starts_mdx = re.compile(
    rf"{MODULE_CODE}|\{{/\*"
    r"|\s*<(?:(?P<component>[A-Z][a-z]\w*)[\s>]|[^<>]*(?:className=|=\{\{ *\w+:))"
).match
_is_fenced_prose = re.compile(rf"\{{(?:admonition|{ADMONITION})\}}").match
_code_title = re.compile(r'[^\r\n]*?\btitle="([^" \r\n]+ [^"\r\n]+)"').match  # not a file's name
_SPECIAL = re.compile(
    r"[*`]|\\(?![^\W_])|(?<![^\W_])_|_(?![^\W_])|([~=^])(?=\1\S)|(?<=~)~|<(?=[A-Za-z/!?])"
    r"|&(?=#|\w+;)|\](?=[(\[:])|(?<!\S)#(?!\w)|(?<=\s)\{(?=[:#.])"
)
_starts_block = re.compile(
    r"\d{1,9}(?=[.)](?:\s|$))|(?=[>#]|(?:[+:]|[-=]+|[!?:/]{3})(?:\s|$)|:::|!!!|\?\?\?|///|~~~)"
).match
_FRAGMENT = re.compile(r"""(?:\][(:]\s*<?|href=["']?)[\w./-]{0,200}#([^\s)"'>]+)""")
_links_to_a_page = re.compile(r"\][(:]\s*<?[\w./-]{1,200}\.mdx?\b").search
_has_own_id = re.compile(r"\{[^{}]*#[^{}]*\}\s*$").search

Event = tuple[str, str, Any, Span]  # "Start", "End" or nothing, the part's name, and its details


def read_markdown(reading: Reading) -> None:
    builder = Builder(reading, Syntax())
    start, source = read_front_matter(builder), reading.source
    page = CommonMark(source, start, is_mdx=False)
    events = list(_events(page))
    if is_mdx := _is_mdx(source, events):
        page = CommonMark(source, start, is_mdx=True)
        events = list(_events(page))
    builder.source = _without_quote_marks(source, events)
    tokenizer = _Tokenizer(builder, page, is_mdx=is_mdx)
    for event in events:
        tokenizer.add(*event)
    ElementReader(reading, tokenizer.tokens).read(builder)
    _anchor_headings(reading, tokenizer.headings)

    for definition in pyromark.reference_definitions(page.text, options=_OPTIONS).values():
        # [//]: # (this is a comment)
        if definition["title"] and definition["dest"] not in ("", "#"):
            span = page.span_in_source(**definition["span"])
            for title in _title_at_end(builder.source, span):
                add_token(builder, title)


def _events(page: CommonMark) -> Iterator[Event]:
    def define(link: Any) -> tuple[str, str] | None:
        """Site generators define more links, such as one for each name in an API."""
        is_code = link["link_type"] == "Collapsed" and "`" in link["reference"]
        goes_on = encoded.startswith((b"[", b"("), link["span"]["end"])
        return ("", "") if (is_code or link["link_type"] == "Reference") and not goes_on else None

    encoded = page.text.encode()
    found = pyromark.events_with_range(
        page.text, options=_OPTIONS, merge_text=True, broken_link_callback=define
    )
    for event, offsets in found:
        name, details = _named(event)
        edge = name if name in ("Start", "End") else ""
        yield edge, *(_named(details) if edge else (name, details)), page.span_in_source(**offsets)


def _named(part: Any) -> tuple[str, Any]:
    return (part, None) if isinstance(part, str) else next(iter(part.items()))


def _is_mdx(source: str, events: list[Event]) -> bool:
    """Whether it imports or uses components."""
    closed = set(re.findall(r"</([A-Z]\w*)>", source))
    for edge, name, _, span in events:
        if edge == "Start" and name in ("Paragraph", "HtmlBlock"):
            if not (found := _starts_mdx(source, *span)):
                continue
            tag = found["component"]
            if not tag or (tag in closed and tag.lower() not in tags.BLOCKS | tags.INLINE):
                return True
    return False


def _without_quote_marks(source: str, events: list[Event]) -> str:
    """With spaces in their place, so that a tag or a title of several lines is one run."""
    pieces, position = [], 0
    for _, name, _, (start, end) in events:
        if name == "BlockQuote" and start >= position:
            blanked = _QUOTE_MARKS.sub(lambda marks: marks[0].replace(">", " "), source[start:end])
            pieces += [source[position:start], blanked]
            position = end
    return "".join(pieces) + source[position:]


class _Tokenizer:
    def __init__(self, builder: Builder, page: CommonMark, *, is_mdx: bool) -> None:
        self.tokens: list[Token] = []
        self.headings: list[tuple[bool, list[Token]]] = []  # and whether each is of level 1
        self._reading, self._source, self._page = builder.reading, builder.source, page
        self._is_mdx = is_mdx
        self._leaf: list[Token] = []  # of the paragraph, heading or cell that is being read
        self._position = 0  # after its last token
        self._break = ""  # the kind of a line break, which reaches up to the next token
        self._images: list[int] = []  # where in the leaf each open one starts
        self._open_pairs: dict[int, Any] = {}  # the details of each, by where it starts
        self._in_code = False

    def add(self, edge: str, name: str, details: Any, span: Span) -> None:
        if name in _PAIRS:
            (self._open if edge == "Start" else self._close)(name, details, span)
        elif edge or name == "Rule":
            self._block_edge(edge, name, details, span)
        elif name == "Text" and not self._in_code:
            self._text(*span)
        elif name in ("SoftBreak", "HardBreak"):
            self._break = "wrap" if name == "SoftBreak" else "break"
        elif name == "Code":
            self._append(Token("verbatim", span))
        elif name == "InlineHtml":
            tag = next(html_tokens(self._source, span))
            self._append(tag if tag.name and tag.span == span else Token("point", span))

    def _append(self, token: Token) -> None:
        if self._break and self._leaf:
            self._leaf.append(Token(self._break, (self._position, token.span[0])))
        last = self._leaf[-1] if self._leaf else Token("", (0, 0))
        if token.kind == "options" and last.kind in ("close", "point", "verbatim"):
            self._leaf[-1] = last._replace(span=(last.span[0], token.span[1]))
        else:
            self._leaf.append(token._replace(kind="point") if token.kind == "options" else token)
        self._break, self._position = "", token.span[1]

    def _text(self, start: int, end: int) -> None:
        start -= start > self._position and self._source[start - 1] == "\\"
        start = max(start, self._position)
        for masked in [*self._page.masked_in((start, end)), None]:
            until = masked.span[0] if masked else end
            for token in tokens_of(_TEXT_TOKEN, self._source, (start, max(start, until))):
                self._append(token)
            if masked:
                self._append(masked)
                start = masked.span[1]

    def _open(self, name: str, details: Any, span: Span) -> None:
        start = span[0]
        if name == "Link" and details["link_type"] in ("Autolink", "Email"):
            self._append(Token("verbatim", span))
            return
        is_doubled = name == "Strikethrough" and self._source[start + 1] == self._source[start]
        length = 2 if is_doubled or name in ("Strong", "Image") else 1
        self._append(Token("open", (start, start + length), str(start)))
        self._images += [len(self._leaf)] * (name == "Image")
        self._open_pairs[start] = details

    def _close(self, name: str, details: None, span: Span) -> None:
        start, end = span
        if start not in self._open_pairs:
            return
        if link := self._open_pairs.pop(start):
            end = self._read_target(link, (start + (name == "Image"), end))
        self._break = ""
        if name == "Image" and (first := self._images.pop()) and not self._images:
            # Its description is no part of the sentence.
            self._leaf[first - 1 :] = [Token("aside", span, inner=self._leaf[first:])]
            self._append(Token("point", (start, end)))
        else:
            self._append(Token("close", (self._position, end), str(start)))
        if link and link["title"] and link["link_type"] == "Inline":
            self._leaf[-1:-1] = _title_at_end(self._source, (self._leaf[-1].span[0], end - 1))

    def _read_target(self, link: Any, span: Span) -> int:
        """Returns where the link ends."""
        (start, end), kind = span, link["link_type"]
        if kind.startswith("Collapsed") and not self._source.endswith("[]", start, end):
            end += len("[]")
        if kind in ("Shortcut", "Collapsed"):  # its text is its name, and is about to change
            text_end = end - (len("]") if kind == "Shortcut" else len("][]"))
            label = " ".join(self._source[start + 1 : text_end].split())
            if not re.fullmatch("`[^`]*`", label):
                self._reading.replace((text_end, end), f"][{label}]")
        elif kind == "ReferenceUnknown" and not re.search("[._-]", link["id"]):
            self._reading.omit((self._position + 1, end), "it looks like the name of a link")
        return end

    def _block_edge(self, edge: str, name: str, details: Any, span: Span) -> None:
        keyword_line = self._page.keyword_lines.get(span[0]) if name == "Heading" else None
        if self._leaf:
            if name == "Heading" and edge == "End" and not keyword_line:
                self.headings.append((details == "H1", self._leaf))
            self._finish_leaf("|" * (name == "TableCell") + "[]" * bool(keyword_line))
        self._in_code = edge == "Start" and name in ("CodeBlock", "HtmlBlock")
        if edge != "Start":
            return
        if name == "HtmlBlock":
            self.tokens.append(Token("boundary", span, syntax=syntax_with_entities("&<>")))
            self.tokens += html_tokens(self._source, span)
        elif name == "CodeBlock" and _is_fenced_prose(_named(details)[1] or ""):
            self._reading.omit(span, "its text is fenced as code is")
        elif name == "CodeBlock" and details != "Indented":
            if title := _code_title(self._source, *span):
                syntax, text = syntax_with({'"': "”", "`": "'"}), Token("text", title.span(1))
                self.tokens.append(Token("aside", text.span, syntax=syntax, inner=[text]))
        elif keyword_line and "keyword" in keyword_line.groupdict():
            self._give_title(keyword_line)

    def _give_title(self, admonition: re.Match[str]) -> None:
        """Without one, it shows its keyword, which must stay as it is."""
        before, after = (" | ", "") if admonition[0][0] == "/" else (' "', '"')
        start, end = admonition.span("keyword")
        self._reading.insert(start, admonition["kinds"] + before)
        self._reading.replace((end, admonition.end("kinds")), after)
        self._append(Token("keyword", (start, end)))

    def _finish_leaf(self, also: str) -> None:
        """also: characters that are special only in this leaf."""
        tokens, self._leaf, self._break = self._leaf, [], ""
        content = self._source[tokens[0].span[0] : self._position]
        has_links = any(one.kind == "aside" or self._opens_link(one) for one in tokens)
        also += "[]" * has_links + "{}<" * self._is_mdx
        also += "".join(one for one in "~=^" if 2 * one in content)
        syntax = Syntax(partial(_escapes, also), needs_filler=True)
        edge = self._position, self._position
        if not self._is_mdx:  # whose elements may hold several paragraphs
            tokens = [Token("start", edge, "p"), *_with_lone_tags(tokens), Token("end", edge, "p")]
        self.tokens += [Token("boundary", edge, syntax=syntax), *tokens]

    def _opens_link(self, token: Token) -> bool:
        return token.kind == "open" and self._source[token.span[0]] == "["


def _with_lone_tags(tokens: list[Token]) -> Iterator[Token]:
    """A bare tag that the paragraph does not close, such as <your name>, starts no element."""
    closed = tags.VOID | {one.name for one in tokens if one.kind == "end"}
    for token in tokens:
        has_values = any(one.value for one in (token.attributes or {}).values())
        if token.kind == "start" and token.name not in closed and not has_values:
            yield Token("boundary" if token.name in tags.BLOCKS else "verbatim", token.span)
        else:
            yield token


def _title_at_end(source: str, span: Span) -> list[Token]:
    if not (found := _LAST_TITLE.search(source, *span)):
        return []
    inside = found.start(1) + 1, found.end(1) - 1
    syntax = syntax_with_entities("&<\\|" + found[1][0] + found[1][-1])
    return [Token("aside", inside, syntax=syntax, inner=tokens_of(_TEXT_TOKEN, source, inside))]


def _escapes(also: str, text: str, line_starts: Sequence[int]) -> Iterator[tuple[int, str]]:
    offsets = [found.start() for found in _SPECIAL.finditer(text)]
    offsets += [found.end() for start in line_starts if (found := _starts_block(text, start))]
    offsets += [at for at, character in enumerate(text) if character in also]
    for at in offsets:
        # Python-Markdown would show a backslash before these.
        yield at, as_entity(text[at]) if text[at] in "<&~=^:?/" else "\\" + text[at]


def _anchor_headings(reading: Reading, headings: list[tuple[bool, list[Token]]]) -> None:
    """A heading's address comes from its words, so one that links may lead to keeps its old one."""
    source = reading.source
    linked = {unquote(fragment).lower() for fragment in _FRAGMENT.findall(source)}
    is_in_a_site = bool(_links_to_a_page(source))  # whose other pages may link to any of them
    seen: Counter[tuple[str, str]] = Counter()
    for is_title, tokens in headings:
        start, end = tokens[0].span[0], tokens[-1].span[1]
        if _has_own_id(source, start, end):
            continue
        shown = (
            one.span for one in tokens if one.kind in ("text", "entity", "escaped", "verbatim")
        )
        text = re.sub(r"[^\w\s-]", "", unescape("".join(source[a:b] for a, b in shown)).lower())
        in_ascii = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
        addresses = set()
        # GitHub's rule and Python-Markdown's, each with its way to number a repeated heading.
        for slug, joint in [
            (re.sub(r"\s", "-", text), "-"),
            (re.sub(r"[-\s]+", "-", in_ascii.strip()), "_"),
        ]:
            addresses.add(f"{slug}{joint}{seen[slug, joint]}" if seen[slug, joint] else slug)
            seen[slug, joint] += 1
        wanted = addresses - {""} if is_in_a_site and not is_title else addresses & linked
        if wanted:
            reading.insert(start, "".join(f'<a id="{one}"></a>' for one in sorted(wanted)))
