"""Searches within a grammar, against a plain search that another library keeps to the pattern."""

import itertools
import json
import threading
from dataclasses import replace

import jsonschema
import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from livebeam_server.common.errors import Reason
from livebeam_server.engine import solo
from livebeam_server.engine.scheduler import Scheduler
from livebeam_server.search.grammar import matching
from livebeam_server.search.options import Restriction, StopRule
from livebeam_server.search.reports import StopReason
from tests.markov import END, PIECES, Plain, job, run, toy
from tests.search.strategies import kinds_of_variety, seeds

ASCII = [piece for piece in PIECES if piece.isascii()]
PATTERNS = [r"(a|b)+\.", r"ab( ab){0,2}", r"a(b\.|\.b)*a?", r"(a|ab|b) (a|b)( b)?\.?"]
patterns = st.sampled_from(PATTERNS)
sources = st.text("xyz", min_size=1, max_size=5)


class Runner:
    """One scheduler for many searches, since each new one compiles its grammars anew."""

    def __init__(self, loaded):
        self.loaded, self._scheduler = loaded, Scheduler(loaded, 256)

    def __call__(self, *jobs):
        return run(self.loaded, jobs, scheduler=self._scheduler)[0]


@pytest.fixture(scope="module")
def runner():
    return Runner(toy(3, ASCII, end_bonus=0.5))


def under(text, field="regex", **options):
    return job(restriction=Restriction(field, text.encode()), **options)


class PlainMatch(Plain):
    def text(self, tokens):
        return b"".join(ASCII[token] for token in tokens).decode()

    def extensions(self, total, tokens):
        pattern = f" (?:{self.job.request.steering.restriction.content.decode()})"
        for grown, longer in super().extensions(total, tokens):
            ends = longer[-1] == END
            if (ends or ASCII[longer[-1]]) and regex.fullmatch(
                pattern, self.text(longer), partial=not ends
            ):
                yield grown, longer

    def distinct(self, finished):
        """Whole ones first, and each text once."""
        best = {}
        for score, tokens in sorted(finished, key=lambda one: (one[1][-1] != END, -one[0])):
            best.setdefault(self.text(tokens), score)
        return list(best.values())

    def beam(self):
        width, finished, live = self.job.request.options.beam_width, [], [(0.0, ())]
        for length in itertools.count(1):
            ranked = sorted((c for one in live for c in self.extensions(*one)), reverse=True)
            finished += [(self.score(s, length), t) for s, t in ranked[:width] if self.is_over(t)]
            live = [(total, tokens) for total, tokens in ranked if not self.is_over(tokens)][:width]
            if not live or len(self.distinct(finished)) >= width:
                break
        return self.distinct(finished)[:width]


def scores(result):
    return pytest.approx([one.score for one in result.hypotheses], rel=1e-4)


@given(patterns, sources, st.integers(1, 7), st.integers(2, 10), st.sampled_from([0.0, 1.0]))
def test_a_beam_equals_a_plain_one(runner, pattern, source, width, most, penalty):
    options = {"beam_width": width, "n_best": width, "max_tokens": most, "length_penalty": penalty}
    asked = under(pattern, source=source, stop_rule=StopRule.COUNT, **options)
    (result,) = runner(asked)
    assert scores(result) == PlainMatch(runner.loaded, asked).beam()
    for one in result.hypotheses:
        assert one.truncated or regex.fullmatch(pattern, one.text)


@settings(max_examples=25)
@given(patterns, sources, st.sampled_from([0.0, 1.0]))
def test_exhaustive_search_equals_enumeration(runner, pattern, source, penalty):
    options = {"n_best": 2, "max_tokens": 5, "length_penalty": penalty, "exhaustive": True}
    (result,) = runner(asked := under(pattern, source=source, **options))
    plain = PlainMatch(runner.loaded, asked)
    assert result.stop_reason == StopReason.PROVEN_BEST
    assert scores(result) == plain.distinct(plain.enumerate())[:2]


steering = st.sampled_from(
    [
        {},
        {"prefix": "a"},
        {"banned_phrases": ("b",)},
        {"repetition_penalty": 1.5},
        {"min_tokens": 3},
    ]
)


@given(patterns, sources, st.one_of(kinds_of_variety, st.just({"max_lag": 1})), steering)
def test_every_kind_of_search_keeps_to_it(runner, pattern, source, kind, steering):
    (result,) = runner(under(pattern, source=source, beam_width=6, n_best=6, **kind, **steering))
    if "banned_phrases" in steering and getattr(result, "reason", 0) == Reason.UNSATISFIABLE:
        return
    assert [one.truncated for one in result.hypotheses] == sorted(
        one.truncated for one in result.hypotheses
    )
    for one in result.hypotheses:
        assert regex.fullmatch(pattern, one.text, partial=one.truncated)
        assert one.text.startswith(steering.get("prefix", ""))


@settings(max_examples=15)
@given(st.lists(st.tuples(patterns, kinds_of_variety | st.just({})), min_size=1, max_size=4), seeds)
def test_results_ignore_the_batch_and_the_steps_that_are_sat_out(runner, asked, seed):
    jobs = [under(one, beam_width=6, n_best=3, traced=True, **kind) for one, kind in asked]
    jobs.append(job(source=str(seed)))
    alone = [runner(one)[0] for one in jobs]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(solo, "_GRAMMAR_SECONDS", 1e-9)  # one mask a step
        together = runner(*jobs)
    untimed = {"queue_seconds": 0, "search_seconds": 0}
    assert [replace(a, **untimed) for a in together] == [replace(a, **untimed) for a in alone]
    assert runner.loaded.cache.used == 0


def test_others_go_on_while_a_grammar_compiles(monkeypatch):
    release, compile_grammar = threading.Event(), matching.compile_grammar

    def slowly(*arguments, **settings):
        assert release.wait(60)
        return compile_grammar(*arguments, **settings)

    monkeypatch.setattr(matching, "compile_grammar", slowly)
    loaded = toy(pieces=ASCII)
    scheduler = Scheduler(loaded, 256)
    for number, one in enumerate([under("ab"), under("ab"), job()]):
        scheduler.submit(replace(one.part(loaded).segment, id=number, call=number))
    scheduler.cancel(0)
    while not (outcomes := scheduler.step().outcomes):
        pass
    assert list(outcomes) == [2]
    release.set()
    while not scheduler.idle:
        outcomes |= scheduler.step().outcomes
    assert outcomes.keys() == {1, 2} and outcomes[1].hypotheses[0].text == b" ab"


def test_a_translation_has_no_white_space_at_its_ends_to_lose(runner):
    (result,) = runner(under(r" *a *", beam_width=8, n_best=8))
    assert [one.tokens[-2:] for one in result.hypotheses if not one.truncated] in (
        [[2, END]],
        [[4, END]],
    )


def test_a_lark_rule_that_cannot_be_taken_back(runner):
    grammar = 'start: word "."\nword[max_tokens=3]: /[ab]+/'
    (result,) = runner(under(grammar, "grammar", beam_width=4, n_best=4))
    assert len(result.hypotheses) == 4
    assert all(regex.fullmatch(r"[ab]+\.", one.text) for one in result.hypotheses)


def test_characters_that_span_tokens():
    (result,) = Runner(toy())(under("ä(日|a)", n_best=2))
    assert {one.text for one in result.hypotheses} == {"ä日", "äa"}


def test_json_validates():
    pieces = [b"", b"", *(bytes([byte]) for byte in b' {}[]":,-0123456789abtruefals'), b'": ']
    schema = {
        "type": "object",
        "properties": {
            "a": {"type": "integer", "minimum": -5, "maximum": 12},
            "b": {"type": "array", "items": {"type": "boolean"}, "maxItems": 2},
        },
        "required": ["a", "b"],
        "additionalProperties": False,
    }
    asked = under(json.dumps(schema), "json_schema", n_best=5, max_tokens=40)
    (result,) = Runner(toy(pieces=pieces))(asked)
    assert len({one.text for one in result.hypotheses}) == 5
    for one in result.hypotheses:
        jsonschema.validate(json.loads(one.text), schema)


@pytest.mark.parametrize(
    ("field", "text", "cause"),
    [
        ("regex", "(a", "unclosed group"),
        ("regex", r"(a)\1", "backreferences"),
        ("json_schema", "{'type': 1}", "not JSON"),
        ("json_schema", "[]", "JSON object"),
        ("json_schema", '{"type": "array", "uniqueItems": true}', "uniqueItems"),
        ("json_schema", '{"not": {}, "x-guidance": {"lenient": true}}', "not"),
        ("json_schema", '{"$ref": "other.json"}', "other.json"),
        ("grammar", 'begin: "a"', "start"),
    ],
)
def test_a_bad_one_is_refused_by_name(runner, field, text, cause):
    (error,) = runner(under(text, field))
    assert (error.reason, error.field) == (Reason.INVALID_FIELD, field)
    assert cause in error.message


def test_one_that_would_overflow_the_stack_or_the_parser_fails_alone(runner):
    links = {f"d{n}": {"$ref": f"#/$defs/d{n + 1}"} for n in range(2500)}
    deep = json.dumps({"$defs": links | {"d2500": {"type": "null"}}, "$ref": "#/$defs/d0"})
    branching = "start: " + " | ".join(f'"a" "b" "{n}"' for n in range(3000))
    *errors, plain = runner(under(deep, "json_schema"), under(branching, "grammar"), under("ab"))
    assert [(error.reason, error.field) for error in errors] == [
        (Reason.TOO_LARGE, "json_schema"),
        (Reason.TOO_LARGE, "grammar"),
    ]
    assert plain.hypotheses[0].text == "ab"


def test_one_that_the_vocabulary_cannot_spell(runner):
    (error,) = runner(under("az"))
    assert error.reason == Reason.UNSATISFIABLE and "regex" in error.message
