"""Which format a file has, by its extension."""

from pathlib import PurePath

from livebeam.files import FileError, display_name
from livebeam.sdk.options import InputFormat, TranslateOptions

_EXTENSIONS: dict[InputFormat, str] = {
    "html": ".html .htm .shtml .xhtml .xml .svg",
    "markdown": ".md .mdx .markdown .mdown .mkd .qmd .rmd",
    "subtitles": ".srt .vtt",
}
# Other catalogues, data, other markup, other subtitles, and programs.
_UNREADABLE = """
    .properties .strings .stringsdict .xcstrings .ftl .resx .resw
    .tmx .json5 .jsonc .jsonl .ndjson .ipynb .yaml .yml .toml .ini .cfg .conf .csv .plist .sql
    .rss .atom .tex .bib .rst .adoc .asciidoc .org .textile .wiki .rtf .dita .eml .mht .mhtml .ics
    .ass .ssa .sbv .sub .lrc .smi .ttml .dfxp .scc
    .js .jsx .ts .tsx .vue .svelte .astro .php .erb .jinja .j2 .hbs .css .py .rb .java .c .cpp .sh
"""


def format_of(path: str, options: TranslateOptions) -> InputFormat | None:
    """The flag's, or else the extension's. Refuses a file that plain lines would break."""
    is_whole = any(options.get(name) for name in ("raw", "generate", "system"))
    if (given := options.get("input_format")) or is_whole:
        return given
    extension = PurePath(path.lower().removesuffix(".gz")).suffix
    if extension in _UNREADABLE.split():
        raise FileError(
            f"{display_name(path)}: livebeam cannot read {extension} files, and would translate "
            "their keys and syntax too; extract the texts first, or give --input-format text to "
            "translate each line as it stands"
        )
    return next((name for name, known in _EXTENSIONS.items() if extension in known.split()), None)
