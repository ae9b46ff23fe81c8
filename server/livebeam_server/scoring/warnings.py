"""Finds the common mistakes that make a score misleading, though it can be computed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from livebeam_server.scoring.corpus import Corpus
from livebeam_server.scoring.metrics.base import Figures
from livebeam_server.scoring.options import ScoreOptions

# Habits of a whole file show in a sample of it.
_SAMPLED_TEXTS = 500
_MIN_RESAMPLED_SEGMENTS = 30
_HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f]")
_KANA = re.compile("[\u3041-\u30fa\uff66-\uff9f]")
_OTHER_SPACE = re.compile(r"\S[^\S ]\S")
_HANGUL = re.compile("[\u1100-\u11ff\uac00-\ud7a3]")


@dataclass(frozen=True)
class ScoreWarning:
    """Mirrors livebeam.v1.ScoreWarning."""

    reason: str
    message: str
    field: str = ""
    value: str = ""


def find_warnings(
    corpus: Corpus, options: ScoreOptions, figures: Mapping[str, Figures], resampled: bool
) -> Iterator[ScoreWarning]:
    """`figures` has the corpus's, for each metric asked for."""
    if figures.keys() & {"bleu", "accuracy", "prf"}:
        yield from _wrong_tokenizer(corpus, options)
        yield from _already_tokenized(corpus, options)
    if "wer" in figures or (
        "ter" in figures and not (options.ter_normalized and options.ter_asian_support)
    ):
        yield from _unspaced_text(corpus)
    if "wer" in figures:
        yield from _other_spaces(corpus)
    if not options.normalize:
        yield from _mixed_normal_forms(corpus)
    yield from _several_columns(corpus)
    yield from _blank_texts(corpus)
    if "bleu" in figures:
        yield from _no_ngrams(figures["bleu"], options)
    segments = len(corpus.candidates.texts)
    if resampled and segments < _MIN_RESAMPLED_SEGMENTS:
        yield ScoreWarning(
            "FEW_SEGMENTS",
            f"Intervals and p-values mean little under {_MIN_RESAMPLED_SEGMENTS} segments, and the "
            f"corpus has {segments}.",
        )


def _sample(texts: list[str]) -> list[str]:
    return texts[:: 1 + len(texts) // _SAMPLED_TEXTS]


def _where(segments: Sequence[int]) -> str:
    if len(segments) == 1:
        return f"segment {segments[0] + 1}"
    return f"{len(segments):,} segments (the first is number {segments[0] + 1})"


def _east_asian_language(corpus: Corpus) -> tuple[str, str] | None:
    """The references' language and its tokenizer."""
    text = "".join(text[:200] for text in _sample(corpus.references.texts))
    han, kana, hangul = (len(script.findall(text)) for script in (_HAN, _KANA, _HANGUL))
    if 4 * (han + kana + hangul) <= len(text):
        return None
    if hangul > han + kana:
        return "Korean", "ko-mecab"
    return ("Japanese", "ja-mecab") if 10 * kana > han else ("Chinese", "zh")


def _unspaced_text(corpus: Corpus) -> Iterator[ScoreWarning]:
    found, sample = _east_asian_language(corpus), "".join(_sample(corpus.references.texts))
    if found and found[0] != "Korean" and 5 * sample.count(" ") < len(sample):
        yield ScoreWarning(
            "UNSPACED_TEXT",
            f"The references look {found[0]}, but TER and WER find words by spaces. Put spaces in, "
            "or give TER both its normalizing and its Asian support.",
        )


def _other_spaces(corpus: Corpus) -> Iterator[ScoreWarning]:
    if any(map(_OTHER_SPACE.search, [*corpus.candidates.texts, *corpus.references.texts])):
        yield ScoreWarning(
            "OTHER_SPACES",
            "A tab or a no-break space stands between two words. As in jiwer, WER counts those as "
            "one word. Replace it with a plain space.",
        )


def _wrong_tokenizer(corpus: Corpus, options: ScoreOptions) -> Iterator[ScoreWarning]:
    if options.tokenizer_name not in ("13a", "intl") or not (found := _east_asian_language(corpus)):
        return
    language, tokenizer = found
    yield ScoreWarning(
        "WRONG_TOKENIZER",
        f"The references look {language}, whose words {options.tokenizer_name} cannot find, so "
        "the scores mean little.",
        "tokenizer",
        tokenizer,
    )


def _already_tokenized(corpus: Corpus, options: ScoreOptions) -> Iterator[ScoreWarning]:
    if options.tokenizer_name == "none":
        return
    for side, texts in (("candidates", corpus.candidates), ("references", corpus.references)):
        stopped = [text for text in map(str.rstrip, _sample(texts.texts)) if text.endswith(".")]
        if 2 * sum(text.endswith(" .") for text in stopped) > len(stopped):
            yield ScoreWarning(
                "ALREADY_TOKENIZED",
                f"The {side} look tokenized already: they have a space before the full stop. "
                "Detokenize them for a score that can be compared with published ones.",
            )


def _several_columns(corpus: Corpus) -> Iterator[ScoreWarning]:
    for side, texts in (("candidate", corpus.candidates), ("reference", corpus.references)):
        if all("\t" in text for text in texts.texts):
            yield ScoreWarning(
                "SEVERAL_COLUMNS",
                f"Every {side} has a tab, and is scored as one text. If those are columns, give "
                "each by itself.",
            )


def _mixed_normal_forms(corpus: Corpus) -> Iterator[ScoreWarning]:
    if not (corpus.candidates.decomposed or corpus.references.decomposed):
        return
    segments = range(len(corpus.candidates.texts))
    mixed = [segment for segment in segments if _spell_differently(corpus, segment)]
    if mixed:
        yield ScoreWarning(
            "MIXED_NORMAL_FORMS",
            f"Candidate and reference are in different Unicode normal forms in {_where(mixed)}, "
            "so letters that look the same do not match.",
            "normalize",
            "nfc",
        )


def _spell_differently(corpus: Corpus, segment: int) -> bool:
    """Whether one side has a character that the other has only as other code points."""
    candidates, references = corpus.candidates, corpus.references
    own, decomposed = set(candidates.texts[segment]), candidates.decomposed.get(segment)
    return any(
        not own.isdisjoint(references.decomposed.get(index, ()))
        or (decomposed and not decomposed.isdisjoint(references.texts[index]))
        for index in references.indices_of(segment)
    )


def _blank_texts(corpus: Corpus) -> Iterator[ScoreWarning]:
    candidates, references = corpus.candidates.texts, corpus.references
    empty = {index for index, candidate in enumerate(candidates) if not candidate.strip()}
    unreferenced = set()
    if "" in references.texts:
        unreferenced = {index for index in range(len(candidates)) if references.of(index) == [""]}
    # A line that is blank on both sides is a paragraph break, unless all are.
    if segments := sorted(empty - unreferenced):
        yield ScoreWarning("EMPTY_CANDIDATES", f"The candidate is empty in {_where(segments)}.")
    if segments := sorted(unreferenced - empty if len(empty) < len(candidates) else unreferenced):
        message = f"There is no reference in {_where(segments)}, so nothing can match there."
        yield ScoreWarning("NO_REFERENCES", message)


def _no_ngrams(bleu: Figures, options: ScoreOptions) -> Iterator[ScoreWarning]:
    too_short = bleu["totals"][0, -1] == 0 and bleu["matches"][0, 0] > 0
    if too_short and bleu["score"][0] == 0 and not options.effective_order:
        order = options.max_order
        message = f"No candidate has {order} words, so there is no {order}-gram and BLEU is 0."
        yield ScoreWarning("NO_NGRAMS", message, "effective_order", "true")
