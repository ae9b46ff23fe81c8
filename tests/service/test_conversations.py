"""Conversations and stop strings, through a real server, the SDK and the commands."""

import gc
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

import livebeam
from livebeam.cli import main
from livebeam.commands.conversation import Conversation
from livebeam.v1.decoding_pb2 import STOP_REASON_STOP_STRING
from tests.client.terminal import Terminal
from tests.models.tiny_language import CHAT, CONTEXT, save_llama
from tests.servers import running_server, wait_until

TURNS = [
    {"role": "user", "content": "The cat"},
    {"role": "assistant", "content": "A hat"},
    {"role": "user", "content": "Why?"},
]
WRITTEN = "<s>user\nThe cat</s><s>assistant\nA hat</s><s>user\nWhy?</s><s>assistant\n"
BRANCHING = CHAT + (
    "{% if '/think' in messages[-1].content or enable_thinking %}Hm{{ pause }}{% endif %}"
    "{% for a in range(messages[-1].content.count('#') * 9999) %}{% for b in range(99999) %}"
    "{% endfor %}{% endfor %}"
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_llama(tmp_path_factory.mktemp("chat"), chat=BRANCHING)


@pytest.fixture(scope="module")
def address(model):
    with running_server("--threads", 1, "--model", model) as server:
        yield server.address


@pytest.fixture(scope="module")
def client(address):
    with livebeam.Client(address) as client:
        yield client


def best(translation):
    return translation.results[0].hypotheses[0]


def test_messages_are_their_template_written_out(client):
    raw = best(client.generate(WRITTEN, raw=True))
    answer = client.generate(messages=TURNS)
    assert best(answer) == raw == best(client.generate("Why?", messages=iter(TURNS[:2])))
    assert not answer.results[0].text_options.messages
    with client.stream(messages=TURNS) as stream:
        assert "".join(update.settled for update in stream) == raw.text
    assert (
        client.likelihood("", [one.id for one in raw.tokens], messages=TURNS).tokens == raw.tokens
    )
    with_system = client.generate("<s>system\nBe.</s>" + WRITTEN, raw=True)
    assert best(client.generate(messages=TURNS, system="Be.")) == best(with_system)


def test_a_long_call_has_its_chat_rendered_too(client):
    wide = {"beam_width": 64, "max_tokens": 65, "stop_count": 1}
    assert best(client.generate(messages=TURNS, **wide)) == best(
        client.generate(WRITTEN, raw=True, **wide)
    )


@pytest.mark.parametrize(
    ("text", "options", "ending"),
    [
        ("a", {}, ""),
        ("a /think", {}, "Hm"),
        ("a", {"thinking": True, "template_variables": {"pause": "..."}}, "Hm..."),
    ],
)
def test_a_text_and_the_switches_reach_the_template(client, text, options, ending):
    raw = client.generate(f"<s>user\n{text}</s><s>assistant\n{ending}", raw=True)
    assert best(client.generate(text, **options)) == best(raw)


def test_a_costly_chat_is_refused_and_others_pass_it(client):
    with ThreadPoolExecutor() as threads:
        costly, passed = threads.submit(client.generate, "#"), 0
        while not costly.done():
            passed += bool(client.generate("a", max_tokens=1).results)
        with pytest.raises(livebeam.TooLargeError, match="too much time or memory"):
            costly.result()
    assert passed > 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"messages": [{"role": "end", "content": "a"}]}, "a role must be one of system"),
        ({"messages": [TURNS[0] | {"tool_calls": [1]}]}, "only role and content"),
        ({"messages": TURNS, "raw": True}, "messages goes into the chat template"),
        ({"messages": TURNS * 20}, "Leave out the earliest"),
        ({"messages": TURNS * 2000}, "from 0 to 4096 messages"),
        ({"thinking": False, "raw": True}, "thinking goes into the chat template"),
        ({"template_variables": "[]"}, "must be a JSON object"),
        ({"stop": [""]}, "no empty string"),
        ({"stop": ["a"] * 65}, "from 0 to 64 strings"),
    ],
    ids=range(9),
)
def test_refusals(client, options, message):
    with pytest.raises(livebeam.InvalidRequestError, match=message):
        client.generate("a", **options)


@pytest.mark.parametrize(
    "messages", [None, [], "Hi", TURNS[0], ["Hi"], [{"role": "user", "content": []}]]
)
def test_slips_in_a_program(client, messages):
    with pytest.raises(TypeError, match="message"):
        client.generate(messages=messages)


def test_a_stop_string_cuts_an_answer(client):
    options = {
        "temperature": 2.0,
        "seed": 1,
        "min_tokens": 0,
        "max_tokens": 60,
        "allow_empty": True,
    }
    whole = client.generate("a", **options).text
    stop = next(one for one in whole[3:] if one.isascii() and one not in whole[:3])
    (result,) = client.generate("a", stop=[stop], **options).results
    assert (result.hypotheses[0].text, result.hypotheses[0].stop) == (
        whole.partition(stop)[0],
        stop,
    )
    assert result.stop_reason == STOP_REASON_STOP_STRING and not result.warnings


@pytest.mark.parametrize("kind", [{}, {"temperature": 1.0, "seed": 1}], ids=str)
def test_a_stop_string_never_cuts_what_a_grammar_or_a_list_asks_for(client, kind):
    options = {"messages": TURNS, "n_best": 4, "max_tokens": 40} | kind
    for one in client.generate(regex="[ab]{9}", stop=["ab"], **options).results[0].hypotheses:
        assert len(one.text) == 9 and "ab" not in one.text and not one.stop
    schema = {"type": "array", "items": {"type": "boolean"}, "minItems": 2, "maxItems": 2}
    assert len(json.loads(client.generate(json_schema=schema, stop=["\n\n"], **options).text)) == 2
    assert client.generate(choices=["a. b"], stop=["."], **options).text == "a. b"


def test_a_secret_salt_lets_a_next_turn_reuse_the_cache_on_an_open_port(client):
    def rows_of_a_second_turn(salt):
        options = {"cache_salt": salt, "beam_width": 1, "max_tokens": 1}
        client.generate(messages=TURNS[:1], system="Be brief. " * 10, **options)
        before = client.describe().models[0].activity.step_rows
        client.generate(messages=TURNS, system="Be brief. " * 10, **options)
        return client.describe().models[0].activity.step_rows - before

    assert rows_of_a_second_turn("x" * 32) + 80 < rows_of_a_second_turn("x" * 31)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(TURNS, indent=1),
        json.dumps({"messages": TURNS}),
        "\n".join(map(json.dumps, TURNS)),
    ],
    ids=range(3),
)
def test_the_command_answers_a_file_of_messages(client, address, tmp_path, capsys, text):
    (path := tmp_path / "chat.json").write_text(text)
    assert main(["generate", "--server", address, "--messages", str(path), "--json"]) == 0
    result = json.loads(capsys.readouterr().out.split("\n")[-2])["result"]
    assert (
        result["hypotheses"][0]["logProbability"]
        == best(client.generate(WRITTEN, raw=True)).log_probability
    )


def test_each_line_may_follow_the_messages_and_a_blank_one_stays_blank(address, tmp_path, capsys):
    (chat := tmp_path / "chat.json").write_text(json.dumps(TURNS[:2]))
    (lines := tmp_path / "lines").write_text("a\n\nb\n")
    flags = ["--messages", str(chat), "-i", str(lines), "--prefix", "A\nB", "--stop", r"\n"]
    assert main(["generate", "--server", address, *flags]) == 0
    out = capsys.readouterr().out.split("\n")
    assert [line.count(r"\n") for line in out] == [1, 0, 1, 0] and not out[1]


@pytest.mark.parametrize(
    "text", ["", "[]", "{}", "[1]", "[{", '[{"role": "user"}]', "[" * 9999], ids=range(7)
)
def test_a_bad_file_of_messages_is_named(tmp_path, capsys, text):
    (path := tmp_path / "chat.json").write_text(text)
    assert main(["generate", "--messages", str(path)]) == 2
    assert "chat.json" in capsys.readouterr().err


def test_a_terminal_opens_a_chat_that_remembers_until_it_is_cleared(address, tmp_path):
    with (tmp_path / "out").open("w") as out:
        flags = ("--json", "--detail=settled", "--max-tokens=1")
        with closing(Terminal("generate", "--server", address, *flags, stdout=out)) as screen:
            screen.wait_for("forgets the chat")
            screen.type("a\na\n/clear\na\n\x04")
            assert screen.wait_for_exit() == 0
    updates = map(json.loads, (tmp_path / "out").read_bytes().splitlines())
    first, second, third = (one["result"]["sourceTokenCount"] for one in updates if "result" in one)
    assert first == third < second


def test_a_chat_forgets_its_earliest_turns_only_to_make_room(client, capsys):
    sent = []

    def ask(text, options):
        results = client.generate(text, **options).results
        sent.append([one["content"] for one in options["messages"] if one["role"] == "user"])
        return results

    chat, texts = Conversation(ask, {"max_tokens": 1}), [one * 60 for one in "bcdefg"]
    for text in texts[:2]:
        chat.say(text)
    with pytest.raises(livebeam.TooLargeError):
        chat.say("x" * CONTEXT)
    for text in texts[2:]:
        chat.say(text)
    assert sent[2] == texts[:2] and texts[0] not in sent[-1] and sent[-1][-1] == texts[-2]
    assert "forgot the earliest turns" in capsys.readouterr().err


def test_load_gives_a_client_that_owns_its_server(model):
    def children():
        return {*psutil.Process().children()} - others

    others = {*psutil.Process().children()}
    with livebeam.load(model, threads=1) as client:
        assert isinstance(client, livebeam.Client) and client.generate("a").results and children()
    assert not children()
    stream = livebeam.load(model, threads=1).stream("a")
    gc.collect()
    assert [*stream][-1].result
    del stream
    wait_until(lambda: gc.collect() >= 0 and not children())
    with pytest.raises(livebeam.StartupError):
        livebeam.load(model / "missing")


def test_results_print_in_a_few_lines(client):
    answer = client.generate("a", beam_width=20, n_best=20, min_tokens=12)
    lines = repr(answer).split("\n")
    assert lines[0] == f"Translation(text={answer.text!r})" and len(lines) == 8
    assert f"{best(answer).score:.3f}" in lines[1] and "15 more" in lines[-2] and "cut" in lines[-1]
    for part in (answer.results[0], best(answer), client.likelihood("a", "The cat")):
        assert str(part) == repr(part) and len(str(part).split("\n")) <= 8
