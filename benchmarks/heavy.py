"""Legal requests that cost a server as much as they can: known ones, and seeded ones."""

import json
import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from google.protobuf.message import Message

from livebeam.v1.decoding_pb2 import DecodeRequest, LikelihoodRequest, TranslateRequest
from livebeam.v1.options_pb2 import TextOptions
from livebeam.v1.scoring_pb2 import ScoreRequest
from livebeam.v1.service_pb2 import DescribeRequest
from livebeam_server.planning.limits import Limits
from livebeam_server.search.options import MAX_BEAM_WIDTH

GERMAN = {"target_language": "de"}
SENTENCE = "The old house by the river is small. "
LONGEST_LIST = "million"
_MAX_TOKENS = 1024  # t5-small's

# Each is repeated to the length that is wanted.
_MATERIALS = [
    *(" ", " \n", "a\t", "\u0301", "e\u0301\u0323", "\u0323\u0301", '"', '"a. ', "(«'", "((((a. "),
    *(".", ". ", "a.", "M. ", "家", "家は小さい。", "a", "a ", "ab a", "1,", "A ", "😀", "\u00ad"),
    *("<b>", "<b>a</b> ", "*a", "[`", "{a} ", "%s", "a@", "a/", "http://a.b ", SENTENCE),
]
_PHRASE_MATERIALS = [".", ". ", "a", "a ", "ab a", "Haus ", '"', "e\u0301", "家", "die der "]


class Case(NamedTuple):
    name: str
    requests: list[Message]  # sent in order, and all left running


def known_cases() -> Iterator[Case]:
    def translate(texts: list[str], **fields: Any) -> Message:
        return TranslateRequest(texts=texts, text_options=GERMAN, **fields)

    def decode(text: str, steering: Any = None, **search: Any) -> Message:
        return DecodeRequest(text=text, text_options=GERMAN, search=search, steering=steering)

    widest = {"beam_width": 64, "max_tokens": _MAX_TOKENS}
    deep = {"beam_width": 64, "min_tokens": 256, "no_repeat_ngram_size": 8, "repetition_penalty": 2}
    glossary = [{"source": f"term{n}", "target": f"Wort{n}"} for n in range(20_000)]
    long_bans = [f"{n} {'Haus ' * 39}" for n in range(64)]
    dots = {"banned_phrases": ["." * (137 + n) + "a" for n in range(63)], "prefix": "." * 200}
    yield from (
        Case(
            "a large glossary", [translate([SENTENCE * 25] * 64, steering={"glossary": glossary})]
        ),
        Case("a blank previous", [translate(["Hi."] * 8, steering={"previous": " " * 2_000_000})]),
        Case(
            "the whole cache",
            [
                decode(SENTENCE, exhaustive=True, exhaustive_budget=65536, **widest),
                decode("Hi.", **widest),
            ],
        ),
        Case("long bans", [translate(["Hi.\n" * 64] * 64, steering={"banned_phrases": long_bans})]),
        Case("overlapping bans", [decode("Hi.", dots, beam_width=64, min_tokens=200)]),
        Case(
            "every row", [translate([SENTENCE] * 64, search=widest | {"min_tokens": _MAX_TOKENS})]
        ),
        Case(
            "deep rows", [translate(["Hi."] * 64, search=deep, steering={"prefix": "Haus " * 700})]
        ),
        Case(
            "combining marks", [_score(["a" + "\u0301\u0323" * 20_000], [["a"]], normalize="nfc")]
        ),
        Case("long references", [_score(["e\u0301"], [[SENTENCE * 2000] * 300])]),
        Case(
            "a large answer",
            [translate([SENTENCE * 25] * 4096, search={"beam_width": 64, "n_best": 64})],
        ),
    )


def restricted_cases() -> Iterator[Case]:
    """For a server that allows the widest beams, and has the longest list as LONGEST_LIST."""

    def translate(texts: int, steering: Any = None, **search: Any) -> Message:
        fields = {"text_options": GERMAN, "search": search, "steering": steering}
        return TranslateRequest(texts=[SENTENCE] * texts, **fields)

    def longest(salt: int) -> Any:
        return {"choices": [f"{n} {salt} {'Haus, ' * 11}" for n in range(Limits.max_choices)]}

    widest, named = {"n_best": MAX_BEAM_WIDTH, "max_tokens": 128}, {"choice_list": LONGEST_LIST}
    endless = widest | {"min_tokens": 128}
    links = {f"d{n}": {"$ref": f"#/$defs/d{n + 1}"} for n in range(2500)}
    schemas = {
        "the longest schema": {"enum": [f"Haus {n}" for n in range(7000)]},
        "a deep schema": {"$defs": links, "$ref": "#/$defs/d0"},
        "a schema that multiplies": {
            "allOf": [{"anyOf": [{"required": [f"a{m}{n}"]} for n in range(4)]} for m in range(14)]
        },
    }
    ambiguous = {"grammar": "start: x\nx: x x x | x x | /./"}
    yield from (
        Case("the widest beam", [translate(8, **endless)]),
        Case("the widest stream", [DecodeRequest(text="Hi.", text_options=GERMAN, search=endless)]),
        Case("the widest groups", [translate(8, **endless, beam_groups=2)]),
        Case("the most samples", [translate(8, **endless, temperature=1)]),
        Case("the widest phrases", [translate(8, {"required_phrases": ["Wort"]}, **endless)]),
        Case("the longest lists", [translate(64, longest(salt)) for salt in range(4)]),
        Case("a million choices", [translate(64, named, **widest)]),
        Case("a million, exhaustively", [translate(64, named, exhaustive=True)]),
        Case("a million, sampled", [translate(64, named, **widest, temperature=1)]),
        Case("the widest pattern", [translate(8, {"regex": r"(\w{1,30} ){200}"}, **widest)]),
        Case("an ambiguous grammar", [translate(64, ambiguous, beam_width=w) for w in (1, 64)]),
        *(
            Case(name, [translate(64, {"json_schema": json.dumps(schema)}, beam_width=64)] * 2)
            for name, schema in schemas.items()
        ),
    )


def longest_list() -> str:
    return "\n".join(f"Haus {n}" if n % 2 else f"{n} Häuser" for n in range(1_000_000))


def seeded_cases(count: int, seed: int) -> Iterator[Case]:
    """Of every method, with several fields near their limits at once."""
    for number in range(count):
        maker = _Maker(random.Random(f"{seed} {number}"))
        kinds: list[Callable[[], Message]] = [maker.decode, maker.translate] * 3
        kinds += [maker.likelihood, maker.score, maker.score if number % 20 else DescribeRequest]
        yield Case(f"seed {seed}, number {number}", [kinds[number % len(kinds)]()])


def _score(candidates: list[str], references: list[list[str]], **options: Any) -> ScoreRequest:
    return ScoreRequest(
        systems=[{"candidates": candidates}],
        references=[{"texts": texts} for texts in references],
        options=options,
    )


class _Maker:
    def __init__(self, chance: random.Random) -> None:
        self._chance = chance

    def decode(self) -> Message:
        options, search = self._text_options(), self._search()
        most = Limits.max_text_length if options.split else 400
        if traced := not search["exhaustive"] and self._sometimes():
            search["max_tokens"] = min(search["max_tokens"], 16384 // search["beam_width"])
            search["min_tokens"] = min(search["min_tokens"], search["max_tokens"])
        return DecodeRequest(
            text="Hi. " + self._text(self._size(most - 4)),
            text_options=options,
            search=search,
            steering=self._steering(search["max_tokens"], split=options.split),
            detail="DETAIL_TRACE" if traced else "DETAIL_BEAM",
            update_interval_ms=60_000 * self._sometimes(),
        )

    def translate(self) -> Message:
        options, search = self._text_options(), self._search()
        count = self._size(Limits.max_texts)
        most = min(
            Limits.max_total_length // count, Limits.max_text_length if options.split else 16_000
        )
        return TranslateRequest(
            texts=[self._text(self._size(most)) for _ in range(count)],
            text_options=options,
            search=search,
            steering=self._steering(search["max_tokens"], split=options.split),
        )

    def likelihood(self) -> Message:
        request = LikelihoodRequest(text_options=GERMAN)
        count = self._size(Limits.max_texts)
        most = min(Limits.max_total_length // count // 2, self._chance.choice([500, 16_000]))
        for _ in range(count):
            pair = request.pairs.add(source=self._text(self._size(most)))
            if self._sometimes():
                pair.token_ids.extend([5] * self._size(_MAX_TOKENS))
            else:
                pair.translation = self._text(self._size(most))
        return request

    def score(self) -> Message:
        segments, references = self._size(Limits.max_score_segments), self._size(30)
        length = max(self._size(20_000_000) // segments // (references + 1), 1)
        choose = self._chance.choice
        texts = [self._text(length) for _ in range(references + 1)]
        request = _score(
            texts[:1] * segments,
            [texts[1:]] * min(segments, 2_000_000 // references) if segments else [],
            tokenizer=choose(["13a", "intl", "zh", "char"]),
            normalize=choose(["", "nfc", "nfkc"]),
            max_order=self._size(100),
            resamples=min(self._size(100_000), 10**9 // segments),
        )
        del request.systems[0].candidates[len(request.references) :]
        request.metrics.extend(["bleu", "chrf"])
        request.per_segment = self._sometimes()
        if self._sometimes():
            request.explain, request.worst = True, self._size(10_000)
        return request

    def _text_options(self) -> TextOptions:
        options = TextOptions(**GERMAN, split=self._chance.random() < 0.85)
        options.protect, options.alignments = self._chance.random() < 0.8, self._sometimes()
        if options.split:
            formats = ["INPUT_FORMAT_TEXT"] * 2 + ["INPUT_FORMAT_HTML", "INPUT_FORMAT_MARKDOWN"]
            options.input_format, options.paragraphs = (
                self._chance.choice(formats),
                self._sometimes(),
            )
        return options

    def _search(self) -> dict[str, Any]:
        width, tokens = self._size(64), self._chance.choice([256, 600, _MAX_TOKENS])
        search = {
            "beam_width": width,
            "n_best": width,
            "max_tokens": tokens,
            "min_tokens": self._size(tokens) * self._sometimes(),
            "exhaustive": self._chance.random() < 0.2,
            "exhaustive_budget": 65536,
        }
        others = {
            "no_repeat_ngram_size": 3,
            "repetition_penalty": 1.5,
            "stop_count": 1024,
            "preset": "live",
        }
        return search | {name: value for name, value in others.items() if self._sometimes()}

    def _steering(self, max_tokens: int, *, split: bool) -> dict[str, Any]:
        def phrases(count: int, length: int) -> list[str]:
            material = self._chance.choice(_PHRASE_MATERIALS)
            return [
                f"{(material * length)[: max(length - 6 - n % 64, 1)]}{n}" for n in range(count)
            ]

        def glossary() -> list[dict[str, str]]:
            terms = phrases(self._size(Limits.max_glossary_entries), self._size(200))
            return [{"source": term, "target": term} for term in terms]

        makers: dict[str, Callable[[], Any]] = {
            "prefix": lambda: self._text(
                max(_MAX_TOKENS - max_tokens - 64, 1), _PHRASE_MATERIALS[:7]
            ),
            "previous": lambda: self._text(self._size(Limits.max_text_length if split else 32_000)),
            "source_incomplete": lambda: True,
            "required_phrases": lambda: [f"Wort{n}" for n in range(self._size(Limits.max_phrases))],
            "banned_phrases": lambda: phrases(self._size(Limits.max_phrases), self._size(200)),
            "glossary": glossary,
        }
        if max_tokens == _MAX_TOKENS:
            del makers["prefix"]  # it would have no room
        return {name: make() for name, make in makers.items() if self._sometimes()}

    def _text(self, length: int, materials: list[str] = _MATERIALS) -> str:
        """Runs of one to three materials."""
        runs = self._chance.sample(materials, self._chance.randint(1, 3))
        each = -(-length // len(runs))
        return "".join((run * (each // len(run) + 1))[:each] for run in runs)[:length]

    def _size(self, most: int) -> int:
        """Mostly the limit itself."""
        return most if self._chance.random() < 0.6 else round(most ** self._chance.random())

    def _sometimes(self) -> bool:
        return self._chance.random() < 0.4
