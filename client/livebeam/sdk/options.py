# Generated from protos/livebeam/v1 by `make stubs`. Do not edit.
"""The keywords that the clients' methods take, and the flags that stand for them.

An option that is left out, or None, is unset: the server chooses it.
"""
# ruff: noqa: E501

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, TypedDict

Off = Literal["off"]
InputFormat = Literal["text", "html", "markdown", "subtitles"]
StopRule = Literal["count", "converged", "certain"]
Detail = Literal["settled", "beam", "trace"]
OFF_VALUES: dict[str, float | str] = {
    "preset": "off",
    "min_tokens": 0,
    "length_penalty": 0.0,
    "max_lag": -1,
    "margin": -1.0,
    "margin_taper": 0.0,
    "no_repeat_ngram_size": 0,
    "repetition_penalty": 1.0,
    "previous_bias": 0.0,
    "temperature": 0.0,
    "top_k": 0,
    "top_p": 1.0,
    "seed": -1,
    "beam_groups": 1,
    "update_interval_ms": 0,
    "shown_hypotheses": 0,
}


class LikelihoodOptions(TypedDict, total=False):
    """How a source becomes the model's input."""

    model: str | None
    source_language: str | None
    target_language: str | None
    raw: bool | None
    protect: bool | None
    generate: bool | None
    system: str | None
    cache_salt: str | None
    messages: Iterable[Mapping[str, str]] | None
    thinking: bool | None
    template_variables: str | Mapping[str, object] | None


class TranslateOptions(LikelihoodOptions, total=False):
    """The same, with how the search runs and what its output must say."""

    split: bool | None
    input_format: InputFormat | None
    paragraphs: bool | None
    alignments: bool | None
    strict: bool | None
    likely_language: str | None
    preset: str | None
    beam_width: int | None
    n_best: int | None
    min_tokens: int | Off | None
    max_tokens: int | None
    length_penalty: float | Off | None
    stop_rule: StopRule | None
    stop_count: int | None
    allow_empty: bool | None
    max_lag: int | Off | None
    margin: float | Off | None
    margin_taper: float | Off | None
    no_repeat_ngram_size: int | Off | None
    repetition_penalty: float | Off | None
    exhaustive: bool | None
    exhaustive_budget: int | None
    previous_bias: float | Off | None
    ban_unknown: bool | None
    temperature: float | Off | None
    top_k: int | Off | None
    top_p: float | Off | None
    seed: int | Off | None
    beam_groups: int | Off | None
    diversity_penalty: float | None
    prefix: str | None
    previous: str | None
    source_incomplete: bool | None
    required_phrases: Iterable[str] | None
    banned_phrases: Iterable[str] | None
    glossary: Mapping[str, str] | Iterable[tuple[str, str] | Mapping[str, str]] | None
    segment_prefixes: Mapping[tuple[int, int], str] | Iterable[Mapping[str, int | str]] | None
    likely_words: Iterable[str] | None
    stop: Iterable[str] | None
    choices: Iterable[str] | None
    choice_list: str | None
    regex: str | None
    json_schema: str | Mapping[str, object] | None
    grammar: str | None


class StreamOptions(TranslateOptions, total=False):
    """The same, with how much of the search a stream shows, and how often."""

    detail: Detail | None
    update_interval_ms: int | Off | None
    start_offset: int | None
    shown_hypotheses: int | Off | None


class LiveOptions(TypedDict, total=False):
    """A live session's tracks, how their searches run, and what they must say."""

    source_language: str | None
    target_languages: Iterable[str] | None
    models: Iterable[str] | None
    caution: float | None
    realtime: bool | None
    protect: bool | None
    preset: str | None
    beam_width: int | None
    n_best: int | None
    min_tokens: int | Off | None
    max_tokens: int | None
    length_penalty: float | Off | None
    stop_rule: StopRule | None
    stop_count: int | None
    allow_empty: bool | None
    max_lag: int | Off | None
    margin: float | Off | None
    margin_taper: float | Off | None
    no_repeat_ngram_size: int | Off | None
    repetition_penalty: float | Off | None
    exhaustive: bool | None
    exhaustive_budget: int | None
    previous_bias: float | Off | None
    ban_unknown: bool | None
    temperature: float | Off | None
    top_k: int | Off | None
    top_p: float | Off | None
    seed: int | Off | None
    beam_groups: int | Off | None
    diversity_penalty: float | None
    banned_phrases: Iterable[str] | None
    glossary: Mapping[str, str] | Iterable[tuple[str, str] | Mapping[str, str]] | None
    likely_words: Iterable[str] | None


class Flag(NamedTuple):
    spelling: str
    group: str
    kind: type
    help: str
    metavar: str = ""
    choices: tuple[str, ...] = ()


FLAGS = {
    "model": Flag("--model", "text_options", str, "one of the names that Describe lists"),
    "source_language": Flag(
        "--from", "text_options", str, "the source language, such as en", metavar="LANGUAGE"
    ),
    "target_language": Flag(
        "--to", "text_options", str, "the target language, such as de", metavar="LANGUAGE"
    ),
    "split": Flag("--no-split", "text_options", bool, "split the text into sentences"),
    "raw": Flag(
        "--raw",
        "text_options",
        bool,
        "give the model the text as it is: unsplit, and with no prompt",
    ),
    "protect": Flag(
        "--no-protect",
        "text_options",
        bool,
        "keep numbers, names, links, code and placeholders intact",
    ),
    "input_format": Flag(
        "--input-format",
        "text_options",
        str,
        "the text's markup, which is kept",
        choices=("text", "html", "markdown", "subtitles"),
    ),
    "paragraphs": Flag(
        "--paragraphs", "text_options", bool, "join hard-wrapped lines into paragraphs"
    ),
    "alignments": Flag(
        "--alignments", "text_options", bool, "say which part of the source each word came from"
    ),
    "strict": Flag("--strict", "text_options", bool, "treat any warning as a failure"),
    "generate": Flag(
        "--generate",
        "text_options",
        bool,
        "have a language model answer the text, or continue it, rather than translate it",
    ),
    "system": Flag(
        "--system", "text_options", str, "a system text for a language model's chat template"
    ),
    "cache_salt": Flag(
        "--cache-salt",
        "text_options",
        str,
        "share cached prompts only with your calls that have the same salt",
        metavar="TEXT",
    ),
    "messages": Flag(
        "--messages",
        "text_options",
        str,
        "a conversation so far, for a language model to answer",
        metavar="FILE",
    ),
    "thinking": Flag(
        "--thinking",
        "text_options",
        bool,
        "have the model think before it answers, if its chat template has that switch",
    ),
    "template_variables": Flag(
        "--template-variables",
        "text_options",
        str,
        "further variables for the chat template, as a JSON object",
        metavar="JSON",
    ),
    "likely_language": Flag(
        "--likely-language",
        "text_options",
        str,
        "where the source language is detected, take a sentence to be in this one unless it is surely in another",
        metavar="LANGUAGE",
    ),
    "preset": Flag(
        "--preset",
        "search",
        str,
        'a named set of options: "live" keeps a display steady',
        metavar="NAME",
    ),
    "beam_width": Flag(
        "--beam-width", "search", int, "live hypotheses kept at each step; 1 is greedy", metavar="K"
    ),
    "n_best": Flag("--n-best", "search", int, "finished hypotheses to return for each segment"),
    "min_tokens": Flag(
        "--min-tokens", "search", int, "tokens to generate before a segment may end"
    ),
    "max_tokens": Flag("--max-tokens", "search", int, "tokens at which a segment is cut"),
    "length_penalty": Flag(
        "--length-penalty",
        "search",
        float,
        "a score is the log-probability divided by the length to this power",
    ),
    "stop_rule": Flag(
        "--stop-rule",
        "search",
        str,
        "when the search stops",
        choices=("count", "converged", "certain"),
    ),
    "stop_count": Flag(
        "--stop-count",
        "search",
        int,
        "finished hypotheses that the count rule waits for; 0 means beam_width",
    ),
    "allow_empty": Flag(
        "--allow-empty",
        "search",
        bool,
        "let a source that is not blank end before any visible text",
    ),
    "max_lag": Flag(
        "--max-lag",
        "search",
        int,
        "after each step, drop the hypotheses that left the best one more than this many tokens ago",
    ),
    "margin": Flag(
        "--margin",
        "search",
        float,
        "drop the candidates more than this below the step's best log-probability",
    ),
    "margin_taper": Flag(
        "--margin-taper",
        "search",
        float,
        "narrow the margin by this much for each step since a hypothesis parted from the best one",
    ),
    "no_repeat_ngram_size": Flag(
        "--no-repeat-ngram-size", "search", int, "no run of this many tokens occurs twice"
    ),
    "repetition_penalty": Flag(
        "--repetition-penalty", "search", float, "above 1, discourages repeated tokens"
    ),
    "exhaustive": Flag("--exhaustive", "search", bool, "find the true best, by branch and bound"),
    "exhaustive_budget": Flag(
        "--exhaustive-budget",
        "search",
        int,
        "hypotheses that exhaustive search may extend before it returns the best that it has found",
    ),
    "previous_bias": Flag(
        "--previous-bias", "search", float, "how strongly to lean towards the previous translation"
    ),
    "ban_unknown": Flag(
        "--ban-unknown",
        "search",
        bool,
        'never write the model\'s "unknown" token, but find words that the vocabulary can spell',
    ),
    "temperature": Flag(
        "--temperature",
        "search",
        float,
        "draw samples in place of a search, with the log-probabilities divided by this",
        metavar="T",
    ),
    "top_k": Flag(
        "--top-k", "search", int, "sample only from this many of the likeliest tokens", metavar="K"
    ),
    "top_p": Flag(
        "--top-p",
        "search",
        float,
        "sample only from the fewest likeliest tokens that have this much probability",
        metavar="P",
    ),
    "seed": Flag("--seed", "search", int, "the same seed draws the same samples"),
    "beam_groups": Flag(
        "--beam-groups",
        "search",
        int,
        "divide the beam into this many groups, which avoid each other's tokens",
        metavar="G",
    ),
    "diversity_penalty": Flag(
        "--diversity-penalty",
        "search",
        float,
        "what a token costs for each hypothesis of an earlier group that took it at the same step",
        metavar="D",
    ),
    "prefix": Flag(
        "--prefix", "steering", str, "the translation starts with this, which may end inside a word"
    ),
    "previous": Flag(
        "--previous", "steering", str, "lean towards this earlier translation of the whole text"
    ),
    "source_incomplete": Flag(
        "--source-incomplete",
        "steering",
        bool,
        "the text is still growing: hold back the last segment's doubtful last words, and a full stop that its source lacks",
    ),
    "required_phrases": Flag(
        "--require",
        "steering",
        list,
        "each appears in each segment, as whole words in this letter case",
        metavar="PHRASE",
    ),
    "banned_phrases": Flag(
        "--ban",
        "steering",
        list,
        "none appears in any segment, as whole words in any letter case, or with look-alike apostrophes and hyphens",
        metavar="PHRASE",
    ),
    "glossary": Flag("--glossary", "steering", str, "source and target terms", metavar="FILE"),
    "segment_prefixes": Flag(
        "--segment-prefix",
        "steering",
        list,
        "start the translation of one segment with this, and leave the others alone",
        metavar="START:END:TEXT",
    ),
    "likely_words": Flag(
        "--likely",
        "steering",
        list,
        "a name or term that the speaker is likely to say",
        metavar="WORD",
    ),
    "stop": Flag(
        "--stop",
        "steering",
        list,
        "end a segment's output where the model writes this text, and leave it out",
        metavar="TEXT",
    ),
    "choices": Flag(
        "--choices", "steering", str, "the output is one of these texts", metavar="FILE"
    ),
    "choice_list": Flag(
        "--choice-list",
        "steering",
        str,
        "the output is one of the server's list of this name",
        metavar="NAME",
    ),
    "regex": Flag(
        "--regex",
        "steering",
        str,
        "the whole output matches this regular expression",
        metavar="PATTERN",
    ),
    "json_schema": Flag(
        "--json-schema",
        "steering",
        str,
        "the output is JSON that is valid by this JSON schema",
        metavar="FILE",
    ),
    "grammar": Flag(
        "--grammar", "steering", str, "the output follows this Lark grammar", metavar="FILE"
    ),
    "detail": Flag(
        "--detail",
        "stream",
        str,
        "how much of the search the stream shows",
        choices=("settled", "beam", "trace"),
    ),
    "update_interval_ms": Flag(
        "--update-interval-ms",
        "stream",
        int,
        "send at most one update in this many milliseconds, apart from each segment's last",
        metavar="MS",
    ),
    "start_offset": Flag(
        "--resume", "stream", int, "leave out the segments that end by this offset in the text"
    ),
    "shown_hypotheses": Flag(
        "--shown-hypotheses",
        "stream",
        int,
        "show only this many of the best hypotheses in each update",
    ),
}
SESSION_FLAGS = {
    "source_language": Flag(
        "--from",
        "session",
        str,
        "the language that is spoken or written, such as en",
        metavar="LANGUAGE",
    ),
    "target_languages": Flag(
        "--to",
        "session",
        list,
        "the languages to translate into, with a track for each",
        metavar="LANGUAGE",
    ),
    "models": Flag(
        "--model",
        "session",
        list,
        "the models that the session may use, for speech and for translation",
        metavar="NAME",
    ),
    "caution": Flag(
        "--caution",
        "session",
        float,
        "how long to wait before text is trusted, from 0 (soonest) to 1 (surest)",
    ),
    "realtime": Flag("--realtime", "session", bool, "the input arrives as it is spoken"),
    "protect": Flag(
        "--no-protect",
        "session",
        bool,
        "keep numbers, names, links, code and placeholders intact in translations",
    ),
}
