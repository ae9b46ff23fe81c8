"""Lists, grammars and wide beams, through a real server, the SDK and the commands."""

import json
import re

import jsonschema
import pytest

import livebeam
from livebeam.cli import main
from livebeam.sdk.errors import InvalidRequestError, UnsatisfiableError
from livebeam_server.service.settings import parse_settings
from tests.models import tiny
from tests.models.tiny_language import save_llama
from tests.models.tiny_whisper import save_whisper, sound
from tests.servers import running_server

ANIMALS = ["the cat", "the cat sat", "a dog", "Ωmega", "the cat", " the  house "]
# Each way to ask a model, with a text.
WAYS = {
    "translator": {"model": "marian"},
    "chat": {"model": "chat"},
    "raw": {"model": "chat", "raw": True},
    "prompted translator": {"model": "base", "target_language": "fr"},
}
SOUND = sound(1)
SCHEMA = {
    "type": "object",
    "properties": {"cat": {"type": "boolean"}, "age": {"enum": [1, 12]}},
    "required": ["cat", "age"],
    "additionalProperties": False,
}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    (folder / "animals.txt").write_bytes("\r\n".join([*ANIMALS, "", ""]).encode("utf-8-sig"))
    with running_server(
        *("--threads", 1, "--model", f"marian={tiny.save_marian(folder / 'marian')}"),
        *("--model", f"chat={save_llama(folder / 'chat')}"),
        *("--model", f"base={save_llama(folder / 'base', chat=None)}"),
        *("--model", f"whisper={save_whisper(folder / 'whisper')}"),
        *("--translation-languages", "base=en:fr"),
        *("--translation-prompt", r"base={source}: {text}\n{target}:"),
        *("--choice-list", f"animals={folder / 'animals.txt'}"),
        *("--max-beam-width", 200, "--max-choices", 50, "--max-choice-bytes", 20_000),
        *("--default", "preset=live", "--default", "max_tokens=40"),
    ) as server:
        yield server.address


@pytest.fixture(scope="module")
def client(address):
    with livebeam.Client(address) as client:
        yield client


def streamed(client, text="The cat. It sat.", **options):
    """The one result, once the stream's text is known to be its best."""
    with client.stream(text, **options) as stream:
        (result,) = [update.result for update in stream if update.result]
    assert stream.text == result.hypotheses[0].text
    return result


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize("given", [{"choices": ANIMALS}, {"choice_list": "animals"}])
def test_choices_have_their_likelihoods(client, way, given):
    result = streamed(client, n_best=6, **way, **given)
    expected = list(client.likelihood_many([("The cat. It sat.", one) for one in ANIMALS], **way))
    assert sorted(one.choice_index for one in result.hypotheses) == list(range(6))
    assert [one.score for one in result.hypotheses] == sorted(
        (one.score for one in expected), reverse=True
    )
    for one in result.hypotheses:
        assert one.text == ANIMALS[one.choice_index] == "".join(t.text for t in one.tokens)
        assert one.log_probability == expected[one.choice_index].log_probability
        assert not one.truncated
    assert (result.text_options.split, result.search.max_lag) == (False, -1)


def test_a_speech_model_chooses_and_matches(client):
    choices = [*ANIMALS, "...", "     a"]
    heard = streamed(client, None, audio=SOUND, choices=choices, n_best=8)
    assert sorted(one.text for one in heard.hypotheses) == sorted(choices)
    matched = streamed(client, None, audio=SOUND, regex="(the|a) (cat|dog)").hypotheses[0]
    assert re.fullmatch("(the|a) (cat|dog)", matched.text) and not matched.HasField("choice_index")


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize("kind", [{}, {"temperature": 1.0}, {"beam_groups": 2}])
def test_a_grammar_holds_for_every_model(client, way, kind):
    pattern = r"(the|a) (cat|dog)( sat){1,2}\."
    for one in streamed(client, regex=pattern, n_best=4, **way, **kind).hypotheses:
        assert re.fullmatch(pattern, one.text) and not one.truncated


def test_a_conversation_and_a_stop_string_leave_an_output_whole(client):
    asked = {"messages": [{"role": "user", "content": "The cat."}], "stop": ["cat"]}
    for given in {"choices": ["the cat sat"]}, {"regex": "the (cat|dog) sat"}:
        texts = {client.generate(**asked, **given).text for _ in range(2)}
        assert texts == {"the cat sat" if "choices" in given else "the dog sat"}


def test_json_settles_as_it_is_written(client):
    with client.stream("A cat.", generate=True, json_schema=SCHEMA, beam_width=1) as stream:
        early = "".join(update.settled for update in stream if not update.result)
    jsonschema.validate(json.loads(stream.text), SCHEMA)
    assert early.startswith('{"cat":')


@pytest.mark.parametrize("way", [WAYS["translator"], WAYS["chat"]])
def test_an_output_that_was_cut_says_so(client, way):
    result = streamed(client, regex="(the cat ){9}sat", max_tokens=5, **way)
    assert result.hypotheses[0].truncated and "cut at max_tokens" in result.warnings[0].message


@pytest.mark.parametrize(
    ("options", "field", "words"),
    [
        ({"choices": []}, "choices", "at least one"),
        ({"choices": ["a", " "]}, "choices", "index 1 .* is blank"),
        ({"choices": ["a"] * 51}, "choices", "0 to 50 choices"),
        ({"choices": ["ä" * 4000] * 3}, "choices", "0 to 20000 bytes"),
        ({"choices": ["a" * 10_001]}, "choices", "over 10000 characters"),
        ({"choices": ["the cat " * 40]}, "choices", "max_tokens leaves room for 40"),
        ({"choice_list": "plants"}, "choice_list", "one of animals, not 'plants'"),
        ({"choices": ["a"], "regex": "a"}, "regex", "cannot be combined with choices"),
        ({"choices": ["a"], "prefix": "a"}, "prefix", "cannot be combined"),
        ({"choices": ["a"], "glossary": {"a": "b"}}, "glossary", "cannot be combined"),
        ({"choice_list": "animals", "min_tokens": 2}, "min_tokens", "cannot be combined"),
        ({"choices": ["a"], "preset": "live"}, "preset", "cannot be combined"),
        ({"regex": "a", "input_format": "html"}, "input_format", "cannot be combined"),
        ({"regex": "a", "source_incomplete": True}, "source_incomplete", "cannot be combined"),
        ({"regex": "a", "source_language": "auto"}, "source_language", "cannot be combined"),
        ({"regex": "a" * 100_001}, "regex", "0 to 100000 characters"),
        ({"json_schema": {"type": "cat"}}, "json_schema", "cat"),
        ({"json_schema": {"const": {1}}}, "json_schema", "not JSON"),
        ({"n_best": 201}, "n_best", "1 to 200"),
        ({"beam_width": 65, "exhaustive": True}, "exhaustive", "at most 64"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(client, options, field, words):
    with pytest.raises(InvalidRequestError, match=words) as refusal:
        client.translate("The cat.", model="marian", **options)
    assert refusal.value.field == field


def test_a_blank_text_has_no_choice(client):
    with pytest.raises(UnsatisfiableError, match="blank text"):
        client.translate(" ", model="marian", choices=["a"])


def test_n_best_widens_a_beam_and_a_stream_shows_the_best_few(client):
    options = {"model": "marian", "n_best": 150, "preset": "off", "max_tokens": 6}
    streams = []
    for shown in (None, 3):
        with client.stream("The cat.", shown_hypotheses=shown, alignments=True, **options) as one:
            streams.append(list(one))
    whole, few = streams
    assert few[-1].result.search.beam_width == len(few[-1].result.hypotheses) == 150
    assert max(len(update.hypotheses) for update in whole) >= 150
    assert [(u.settled, u.hypotheses[:3]) for u in whole] == [
        (u.settled, u.hypotheses[:]) for u in few
    ]


def test_describe_names_the_lists(client):
    assert all(dict(model.choice_lists) == {"animals": 6} for model in client.describe().models)


def test_the_commands_read_files(address, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list.txt").write_bytes("the cat\r\na dog\r\n\r\n".encode("utf-16"))
    (tmp_path / "schema.json").write_text(json.dumps(SCHEMA), "utf-8-sig")
    (tmp_path / "bad.json").write_text('{"uniqueItems": true}')
    (tmp_path / "empty").write_text("")
    (tmp_path / "in.txt").write_text("The cat.\n\nA dog.\n")

    def generate(*arguments):
        code = main(["generate", "--server", address, "-i", "in.txt", *arguments])
        return code, *capsys.readouterr()

    code, out, _ = generate("--choices", "list.txt")
    assert code == 0 and re.fullmatch(r"(the cat|a dog)\n\n(the cat|a dog)\n", out)
    code, out, _ = generate("--json-schema", "schema.json")
    assert code == 0 and json.loads(out.splitlines()[2]).keys() == {"cat", "age"}
    code, out, err = generate("--json-schema", "bad.json")
    assert (code, out, err.count("uniqueItems")) == (2, "", 1) and "--json-schema" in err
    code, _, err = generate("--grammar", "empty")
    assert code == 2 and "is empty" in err
    code, _, err = generate("--choices", "list.txt", "-o", "list.txt")
    assert code == 2 and "list.txt" in err


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"a\n\nb\n", "line 2 of a file"), (b"", "is blank"), (b"\xe4\n", "utf-8"), (None, "a file")],
)
def test_a_bad_list_stops_the_start(tmp_path, capsys, content, words):
    if content is not None:
        (tmp_path / "list").write_bytes(content)
    with pytest.raises(SystemExit):
        parse_settings(["--choice-list", f"one={tmp_path / 'list'}"], {})
    assert words in capsys.readouterr().err
