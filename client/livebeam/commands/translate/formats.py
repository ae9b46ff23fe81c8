"""What a file's extension says of its format."""

from pathlib import PurePath

from livebeam.commands.reporting import report_warning
from livebeam.files import display_name
from livebeam.sdk.options import InputFormat, TranslateOptions

_XLIFF = (".xlf", ".xliff")
_EXTENSIONS: dict[InputFormat, tuple[str, ...]] = {
    "html": (".html", ".htm", ".xhtml", ".xml", *_XLIFF),
    "markdown": (".md", ".markdown"),
    "subtitles": (".srt", ".vtt"),
}
_UNSUPPORTED = (
    *(".po", ".pot", ".properties", ".strings", ".arb", ".ftl", ".resx", ".ts", ".tmx"),
    *(".json", ".jsonl", ".ipynb", ".yaml", ".yml", ".toml", ".ini", ".csv"),
    *(".tex", ".rst", ".adoc", ".mdx", ".rtf", ".ass", ".ssa", ".sbv", ".sub"),
)


def format_of(path: str, options: TranslateOptions) -> InputFormat | None:
    """The flag's, or else the extension's. Warns of a file whose structure will not be kept."""
    is_whole = any(options.get(name) for name in ("raw", "generate", "system"))
    is_as_it_stands = is_whole or False in (options.get("protect"), options.get("split"))
    if (given := options.get("input_format")) or is_as_it_stands:
        return given
    extension = PurePath(path.lower().removesuffix(".gz")).suffix
    if extension in _UNSUPPORTED:
        report_warning(
            f"{display_name(path)}: {extension} files are not supported, so each line is "
            "translated as plain text, keys and syntax included; extract the texts first, or "
            "accept this with --input-format text"
        )
    elif extension in _XLIFF:
        report_warning(
            f"{display_name(path)}: all its text is translated where it stands, and no <target> is "
            "added; accept this with --input-format html"
        )
    return next((name for name, known in _EXTENSIONS.items() if extension in known), None)
