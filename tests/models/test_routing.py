"""Which model and which languages a request gets."""

import re

import pytest

from livebeam_server.common.errors import RequestError
from livebeam_server.engine.messages import EngineSettings
from livebeam_server.models.card import Card, Prompt, PromptGrid
from livebeam_server.pipelines.declared_options import TextOptions
from livebeam_server.planning.registry import ServedModel
from livebeam_server.planning.routing import route
from livebeam_server.text.languages.tags import tokens_by_tag
from tests.models import tiny

CODES = ["eng_Latn", "kor_Hang", "zho_Hans", "zho_Hant", "nob_Latn", "ace_Arab", "ace_Latn"]


def served(name, prompts):
    card = Card("test", 0, (1,), 8, 8, Prompt(), prompts)
    return ServedModel(name, card, {}, EngineSettings(name, "float32", 1, 0, 0))


def with_pairs(name, *pairs):
    return served(name, {tuple(pair.split(">")): Prompt() for pair in pairs})


def with_codes(name, codes):
    tokens = tokens_by_tag({code: n for n, code in enumerate(codes)}, re.compile(r"(\w+)"))
    return served(name, PromptGrid(dict.fromkeys(tokens, Prompt()), tokens))


MODELS = [
    with_pairs("summary"),
    with_pairs("small", "en>de", "en>pt", "en>ko"),
    with_pairs("brazil", "en>pt-BR", "pt-BR>fr"),
    with_pairs("portugal", "pt>de"),
    with_pairs("any", "mul>en"),
    with_codes("many", CODES),
]


def routed(source="", target="", models=MODELS, **fields):
    model, pair, _ = route(
        models, TextOptions(source_language=source, target_language=target, **fields)
    )
    return model.name, pair and ">".join(pair)


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("", "", ("summary", None)),
        ("EN-us", "De_ch", ("small", "en>de")),
        ("eng", "kor_Hang", ("small", "en>ko")),
        ("", "pt-br", ("brazil", "en>pt-BR")),
        ("en", "pt-PT", ("small", "en>pt")),
        ("pt-BR", "de", ("portugal", "pt>de")),
        ("ko", "en", ("many", "ko>en")),
        ("fi", "en", ("any", "mul>en")),
        ("zh-CN", "zh-TW", ("many", "zh-Hans>zh-Hant")),
        ("no", "ace-latn", ("many", "nb>ace-Latn")),
    ],
)
def test_by_languages(source, target, expected):
    assert routed(source, target) == expected


SCRIPTS = [with_codes("many", [*CODES, "srp_Cyrl", "hin_Deva", "uzn_Cyrl", "twi_Latn", "aka_Latn"])]


@pytest.mark.parametrize(
    ("asked", "served_as"),
    [
        *[("sr", "sr"), ("sr-Cyrl", "sr"), ("srp_Cyrl", "sr"), ("sr-RS", "sr"), ("hi-IN", "hi")],
        *[("uz", "uz-Cyrl"), ("ace", "ace-Latn"), ("tw", "tw"), ("aka", "ak"), ("ko-Kore", "ko")],
    ],
)
def test_a_script_may_be_left_out(asked, served_as):
    assert routed(asked, asked, SCRIPTS) == ("many", f"{served_as}>{served_as}")


@pytest.mark.parametrize("asked", ["sr-Latn", "sr-Latn-RS", "hi-Latn", "uz-Latn", "*", "de--"])
def test_a_language_is_never_served_in_another_script_than_was_named(asked):
    for languages in (("en", asked), (asked, "en")):
        with pytest.raises(RequestError, match="language must be one of"):
            routed(*languages, SCRIPTS)


def test_a_model_of_chinese_takes_either_script():
    assert routed("zh-Hant", "en", [with_pairs("opus", "zh>en")]) == ("opus", "zh>en")


def test_by_name():
    assert routed("en", "ko", model="many") == ("many", "en>ko")
    assert routed(model="portugal") == ("portugal", "pt>de")
    assert routed("en", "de", model="small", raw=True) == ("small", None)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"target": "de"}, "source_language is needed: one of en, pt"),
        ({"model": "small"}, "target_language is needed: one of de, ko, pt"),
        ({"source": "pt", "target": "ko"}, "target_language must be one of de, en, not 'ko'"),
        ({"source": "fi", "model": "small"}, "source_language must be one of en, not 'fi'"),
        ({"target": "de", "model": "summary"}, "summary has no language pairs"),
        ({"model": "some.module:factory"}, "model must be one of summary, small"),
    ],
)
def test_refusals(asked, message):
    with pytest.raises(RequestError, match=message):
        routed(**asked)


def test_a_long_list_of_languages_is_not_spelled_out():
    models = [with_codes("many", CODES + [f"qa{letter}_Latn" for letter in "abcdefghijklmnopqrst"])]
    with pytest.raises(RequestError, match=r"the 27 that .*, such as ace-Arab or ace-Latn, not"):
        routed("en", "ace-Cyrl", models)


@pytest.mark.parametrize(
    ("source", "target", "tags", "expected"),
    [
        ("kor", "eng", [], [(["ko"], ["en"])]),
        ("tc-big-en", "da+sv", [], [(["en"], ["da", "sv"])]),
        ("en", "ROMANCE", [">>fr<<", ">>pt<<", ">>pt_br<<"], [(["en"], ["fr", "pt", "pt-BR"])]),
        ("en", "pt", [">>por<<", ">>pob<<"], [(["en"], ["pt", "pt-BR"])]),
        ("eng", "zho", [">>cmn_Hans<<", ">>cmn_Hant<<"], [(["en"], ["zh-Hans", "zh-Hant"])]),
        (None, "en", [], [(["mul"], ["en"])]),
        (None, None, [], []),
    ],
)
def test_opus_mts_languages(tmp_path, source, target, tags, expected):
    folder = tiny.save_marian(tmp_path, source, target, tags)
    assert tiny.loaded_from(folder).card.language_groups == expected


@pytest.mark.parametrize(
    ("source", "target", "model"),
    [
        ("", "fi", "Helsinki-NLP/opus-mt-en-fi"),
        ("kor", "", "Helsinki-NLP/opus-mt-ko-en"),
        ("de-CH", "fr", "Helsinki-NLP/opus-mt-de-fr"),
        ("en", "pt-BR", "Helsinki-NLP/opus-mt-tc-big-en-pt"),
        ("en", "ko", "facebook/m2m100_418M"),
        ("en", "ace", "facebook/nllb-200-distilled-600M"),
        *[("en", typo, None) for typo in ("german", "xx", "en", "$(ls)")],
    ],
)
def test_a_refusal_names_a_model_that_is_likely_to_serve(source, target, model):
    with pytest.raises(RequestError) as raised:
        routed(source, target, [with_pairs("small", "en>de")])
    assert re.findall("`livebeam serve --model (.*)`", raised.value.message) == [model] * bool(
        model
    )
