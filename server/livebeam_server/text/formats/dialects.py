"""Rewrites the Markdown of GitHub, MkDocs, Docusaurus and their like as CommonMark.

A parser can then find its structure. The rewritten text is only read, and never written out.
"""

import re
from bisect import bisect_left, bisect_right
from itertools import accumulate

from livebeam_server.text.formats import tags
from livebeam_server.text.formats.block import Span, split
from livebeam_server.text.formats.tokens import Token, tag_token

_MASK = "q"  # any letter would do
_EXPRESSION = r"\{(?:[^{}`]|`[^`]+`)*+\}"  # of JavaScript, in MDX
for _ in range(5):
    _EXPRESSION = rf"\{{(?:[^{{}}`]|`[^`]+`|{_EXPRESSION})*+\}}"
_TAG = (
    r"<(?P<end>/)?(?P<name>[A-Za-z][\w.-]*+)(?P<attributes>(?:\s++(?:[\w:@#.-]++"
    rf"""(?:\s*=\s*(?:"[^"`]*"|'[^'`]*'|{_EXPRESSION}|[^\s"'=<>`/]++))?|{_EXPRESSION}))*+)"""
    r"\s*+(?P<shut>/?>)"
)
_VERBATIM = [
    r"""(?<![\w<])(?:https?://|www\.)(?:[^\s<>()[\]`"|]|\([^\s()`]{0,99}\))+(?<![.,:;!?*_~'])""",
    r"(?<![^\W_]):[a-z][\w+-]{1,99}:(?![^\W_])",  # :an-icon:
    r"""(?<!\w)\+\+(?:[\w+-]|"[^"`\n]{1,40}"){1,99}\+\+""",  # ++ctrl+c++
    # The rest is mathematics.
    r"\$\$[^$`]{1,4000}\$\$",
    r"(?<!\w)\$(?![\s\d])(?:(?!\]\()[^$`\n]){1,200}(?<!\s)\$(?!\d)",
    r"\\\((?=[^\n)]{0,99}[\\_^=][^)])[^`\n]{1,200}?\\\)",
    r"\\\[\r?\n[^`]{1,2000}?\\\]",
    r"\\begin\{(?P<math>[a-z*]{1,20})\}[^`]{1,2000}?\\end\{(?P=math)\}",
]
# By the kind of token that each makes. No match runs into code, or out of it.
_PARTS = {
    "listing": r"\{(?:%|\{<) *highlight [^`]{1,9000}?(?:end|/)highlight *(?:%|>\})\}",
    "point": r"\[\^[^][\s`]{1,99}\]|\{/\*[^`]{0,2000}?\*/\}",  # [^1] and {/* a comment */}
    "options": r"\{(?::|\s*[#.]|\s*[\w-]+=)[^{}`\r\n]{0,500}\}",  # {#name .class}
    "template": r"\{\{[^{}`]{0,500}\}\}|\{%[^{}`]{0,500}%\}",
    "page": r"(?<!\[)\[\[[^][`\n]{1,200}\]\](?![(\[])",  # [[of a wiki]]
    "verbatim": "|".join(_VERBATIM),
    "pair": r"(?<![\w=^~])(?:==|\^\^)(?=[^\s=^~])|(?<=[^\s=^~])(?:==|\^\^)(?![\w=^~])",
    # The parser reads these itself: an escape, <an:address> and code.
    "plain": r"\\.|<[A-Za-z][\w+.-]+:[^<>\s]*>|(?P<ticks>`++)(?:.{1,500}?(?<!`)(?P=ticks)(?!`))?",
}
_INLINE = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PARTS.items())
MODULE_CODE = (
    r"""import (?:['"]|.*\{ *\r?\n|.* from ['"])|export (?:(?:const|default|function|let) |\{)"""
)
# It goes on past a blank line if what follows is indented, or closes a bracket.
_MODULE = rf"(?P<boundary>^(?={MODULE_CODE}).*(?:\s*?\n(?:[ \t]++\S|[}})\]]).*|\n(?![\s`~]).*)*+)"
_IN_MARKDOWN = re.compile(rf"{_INLINE}|(?=<\w+\s[^<>]{{0,500}}\bmarkdown\b){_TAG}")
_IN_MDX = re.compile(rf"{_INLINE}|{_TAG}|{_MODULE}|(?P<expression>{_EXPRESSION})", re.MULTILINE)
_SHOWN = r"\b(?:alt|caption|description|label|text|title)"
_has_text = re.compile(rf"""{_SHOWN}(?:=\{{?|: *)["'`]""").search
_has_text_in_code = re.compile(rf"""{_SHOWN}(?:=\{{|: *)["'`]""").search
_ends_line = re.compile(r"[ \t]*(?:[\r\n]|\Z)").match

# Docusaurus reads what these fences hold as if they were not there.
_FALSE_FENCES = re.compile(r"^(`{3,})mdx-code-block(\s(?:(?!mdx-code).)*?^)\1(?=\r?$)", re.M | re.S)
_prefix = re.compile(r"(?:[ \t>]|(?:[-+*]|\d{1,9}[.)])(?=[ \t]))*+").match
_INDENTED_ITEM = re.compile(r"(?:> ?)*+([ \t]*)(\d{1,9}(?=[.)]\s))?")
ADMONITION = (
    "(?:abstract|attention|bug|caution|check|danger|error|example|failure|hint|important|info|note"
    "|question|quote|seealso|success|tip|warning)"
)
_KINDS = r"(?P<kinds>(?P<keyword>[\w-]++)(?: ++[\w-]++)*+)"
# Lines that start with a keyword, and what stands for all but their titles. An indented body
# becomes a list's item, and a title a heading.
_LINES = [
    (re.compile(pattern + r"[ \t]*(?=[\r\n]|\Z)").match, replacement)
    for pattern, replacement in [
        (r'(?:!!!|\?\?\?\+?) ?[\w-][\w -]*+"(?P<title>.*)"', "-   # "),  # admonitions of MkDocs
        (rf"(?:!!!|\?\?\?\+?) ?{_KINDS}(?=\s*?\n[ >]*?(?:    |\t))", "-   # "),
        (r'===[!+]{0,2} +"(?P<title>.*)"', "-   # "),  # its tabs
        # The blocks of pymdown. In these three, what follows the bar is no title.
        (r"/{3,}+ *(?!html|[\w-]*caption|fancylists)[\w-]++ *\|(?P<title>[^\r\n]*)", "# "),
        (rf"/{{3,}}+ *(?={ADMONITION}\s){_KINDS}(?=\s*?\n\s*\S)", "# "),
        (r":{3,}+ *[\w-]++\[(?P<title>.*)\](?:\{.*\})?", "# "),  # admonitions of Docusaurus
        (r":{3,}+ *[\w-]++ +(?P<title>[^{\s][^\r\n]*)", "# "),
        (r"\[![\w-]+\][+-]?(?: (?P<title>[^\r\n]*)|\\)?", "# "),  # alerts of GitHub
        (r"\*\[[^][\r\n]+\] ?:(?P<title>[^\r\n]*)", "# "),  # abbreviations
        (r"\[\^[^][\s]+\]: *(?P<title>[^\r\n]*)", "-   "),  # footnotes
        (r":(?P<title> +\S[^\r\n]*)", "-"),  # definitions
        (r"#{1,6}(?P<title>[A-Z][^\r\n]*)", "# "),  # headings of Python-Markdown
        (r"(?::::|-+8<-|/{3,}+ *[\w-]++ *\|)[^\r\n]*|/{3,}+ *[\w-]*+", "#"),  # those without text
        (r"\[TOC\]|\[\[_?(?i:toc)_?\]\]", "#"),
    ]
]
_table_header = re.compile(
    r"(?=[^\r\n|]*+\|)[^\r\n]*+\r?\n"
    r"[ \t]*+(?=[^\r\n|]*+\|)\|?(?: *+:?-++:? *+(?:\||(?=\r|$)))++ *\r?$",
    re.MULTILINE,
).match


class CommonMark:
    """A page as CommonMark. What a parser must not look into is masked with letters."""

    def __init__(self, source: str, start: int, *, is_mdx: bool) -> None:
        source = _FALSE_FENCES.sub(_blank_fences, source)
        self.keyword_lines: dict[int, re.Match[str]] = {}  # by where their keywords start
        self._source, self._masked = source, list[Token]()
        self._pieces = [""] * start + list(re.sub("\r(?!\n)", "\n", source[start:]))
        for found in (_IN_MDX if is_mdx else _IN_MARKDOWN).finditer(source, start):
            self._mask(found)
        for line_start, _ in split(source, (start, len(source))):
            if is_mdx:
                self._dedent(line_start)
            self._rewrite_line(line_start)
        self.text = "".join(self._pieces)
        self._byte_ends = list(accumulate(map(len, map(str.encode, self._pieces))))

    def span_in_source(self, start: int, end: int) -> Span:
        """Given offsets in the text's UTF-8."""
        return bisect_right(self._byte_ends, start), bisect_left(self._byte_ends, end) + 1

    def masked_in(self, span: Span) -> list[Token]:
        first, last = (bisect_left(self._masked, at, key=lambda one: one.span[0]) for at in span)
        return self._masked[first:last]

    def _mask(self, found: re.Match[str]) -> None:
        (start, end), kind = found.span(), found.lastgroup or ""
        if kind == "pair":  # it pairs as a deletion's marks do
            self._pieces[start:end] = "~~"
        if kind in ("pair", "plain"):
            return
        self._pieces[start:end] = _MASK * (end - start)
        token = tag_token(found) if found["name"] else Token(kind, (start, end))
        if found["name"] and found["name"][0].isupper():
            token = token._replace(name=f"mdx:{token.name}")
        if kind == "page":
            token = token._replace(excuse="it is the name of a page")
        elif (_has_text_in_code if token.name else _has_text)(found[0]):
            token = token._replace(excuse="its text lies within code")
        before = self._source[max(start - 80, 0) : start].rstrip(" \t>")
        is_alone = before[-1:] in "\r\n" and _ends_line(self._source, end)
        if is_alone and kind not in ("verbatim", "page") and token.name not in tags.INLINE:
            self._masked += [Token("boundary", (start, start)), token]
            self._masked.append(Token("boundary", (end - 1, end)))
        else:
            self._masked.append(token)

    def _rewrite_line(self, line_start: int) -> None:
        prefix = _prefix(self._source, line_start)
        assert prefix
        start = prefix.end()
        if _table_header(self._source, start) and not prefix[0].strip():
            self._pieces[line_start] = "\n" + self._pieces[line_start]  # it may follow a paragraph
        for match, replacement in _LINES if self._source[start : start + 1] in "!?=/:[*-#" else ():
            if line := match(self._source, start):
                title = line.span("title") if line.groupdict().get("title") else (0, 0)
                for at in range(start, line.end()):
                    self._pieces[at] *= title[0] <= at < title[1]
                self._pieces[start], self.keyword_lines[start] = replacement, line
                return

    def _dedent(self, line_start: int) -> None:
        """In MDX no indent makes code. Without indents, only an item 1 can follow a paragraph."""
        found = _INDENTED_ITEM.match(self._source, line_start)
        assert found
        self._pieces[found.start(1) : found.end()] = [""] * (found.end() - found.start(1))
        if found[2]:
            self._pieces[found.start(2)] = "1"


def _blank_fences(block: re.Match[str]) -> str:
    return (block[2] + " " * len(block[1])).rjust(len(block[0]))
