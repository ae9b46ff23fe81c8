"""OpenAI's chat and completions, through its own client."""

import json
from typing import Literal

import openai
import pydantic
import pytest

from tests.gateway.adapters.ports import BEARER, checked, openai_at, served
from tests.gateway.bridges import running_bridge
from tests.models import tiny
from tests.models.tiny_language import save_llama

TALK = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Hello"},
    {"role": "assistant", "content": "Good day."},
    {"role": "user", "content": "Name a colour."},
]
PROMPT = "The house is"
WORDY = {"regex": "([a-z]{1,3} ){6}"}  # the random model seldom writes a space by itself


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    folder = tmp_path_factory.mktemp("completions")
    models = {"marian": tiny.save_marian(folder / "marian"), "llama": save_llama(folder / "llama")}
    flags = [f"--model={name}={location}" for name, location in models.items()]
    with served(folder, *flags, "--precision=float32") as port:
        yield port


def chat(port, extra=None, **fields):
    fields = {"model": "llama", "messages": TALK} | fields
    return port.openai.chat.completions.create(**fields, extra_body=extra)


def complete(port, extra=None, **fields):
    fields = {"model": "llama", "prompt": PROMPT} | fields
    return port.openai.completions.create(**fields, extra_body=extra)


def contents(answer):
    return [choice.message.content for choice in checked(answer).choices]


def hypotheses(port, **options):
    return port.grpc.generate(messages=TALK, **options).results[0].hypotheses


def test_the_models(port):
    assert [checked(one).id for one in port.openai.models.list()] == ["llama", "marian"]
    assert port.openai.models.retrieve("llama").id == "llama"
    with pytest.raises(openai.NotFoundError, match="no model 'some/other'"):
        port.openai.models.retrieve("some/other")


@pytest.mark.parametrize("width", [1, 4])
@pytest.mark.parametrize("steering", [{}, WORDY])
def test_the_pieces_joined_are_the_whole_answer_and_grpcs(port, width, steering):
    options = {"beam_width": width, "max_tokens": 30} | steering
    chunks = [checked(chunk).choices[0] for chunk in chat(port, options, stream=True)]
    pieces = [chunk.delta.content for chunk in chunks]
    expected = port.grpc.generate(messages=TALK, **options).text
    assert expected and contents(chat(port, options)) == ["".join(pieces)] == [expected]
    assert [chunk.delta.role for chunk in chunks] == ["assistant"] + [None] * (len(chunks) - 1)
    assert [bool(chunk.finish_reason) for chunk in chunks] == [False] * (len(chunks) - 1) + [True]
    assert not steering or sum(map(bool, pieces)) > 1  # or the joining would prove nothing

    streamed = "".join(chunk.choices[0].text for chunk in complete(port, options, stream=True))
    expected = port.grpc.generate(PROMPT, raw=True, **options).text
    assert checked(complete(port, options)).choices[0].text == streamed == expected


def test_several_choices_with_their_usage_and_log_probabilities(port):
    (result,) = port.grpc.generate(messages=TALK, n_best=4).results
    whole = checked(chat(port, n=4, logprobs=True))
    assert contents(whole) == [one.text for one in result.hypotheses]
    for choice, hypothesis in zip(whole.choices, result.hypotheses, strict=True):
        tokens = choice.logprobs.content
        assert b"".join(bytes(one.bytes) for one in tokens).decode() == hypothesis.text
        expected = [one.log_probability for one in hypothesis.tokens[: len(tokens)]]
        assert [one.logprob for one in tokens] == pytest.approx(expected, abs=1e-4)
    written = sum(len(one.tokens) for one in result.hypotheses)
    counts = [result.source_token_count, written, result.source_token_count + written]
    usage = whole.usage
    assert [usage.prompt_tokens, usage.completion_tokens, usage.total_tokens] == counts

    fields = {"model": "llama", "messages": TALK, "n": 4, "logprobs": True}
    usage = {"include_usage": True}
    with port.openai.chat.completions.stream(**fields, stream_options=usage) as stream:
        for _ in stream:
            pass
        gathered = stream.current_completion_snapshot
    assert gathered.usage == whole.usage
    for choice, expected in zip(gathered.choices, whole.choices, strict=True):
        assert choice.message.content == expected.message.content
        assert len(choice.logprobs.content) == len(expected.logprobs.content)


def test_only_a_positive_temperature_samples(port):
    searched = [hypotheses(port)[0].text]
    assert contents(chat(port, {"top_k": 5}, top_p=0.5)) == searched
    assert contents(chat(port, temperature=0, top_p=0.5, seed=1)) == searched
    samples = [one.text for one in hypotheses(port, temperature=1.5, seed=7, n_best=2)]
    assert samples[:1] != searched
    for seed in (7, 7 + 2**40):
        assert contents(chat(port, {"top_k": -1}, temperature=1.5, seed=seed, n=2)) == samples


def test_stop_and_the_reasons_to_finish(port):
    greedy = {"beam_width": 1} | WORDY
    (whole,) = chat(port, greedy, max_tokens=40).choices
    assert whole.finish_reason == "stop"
    first_word = whole.message.content.split()[0]
    (plain,) = contents(chat(port, {"beam_width": 1}))
    before = plain.split(plain[-1])[0]
    for stop in (plain[-1], ["", "never", plain[-1]]):
        (stopped,) = chat(port, {"beam_width": 1}, stop=stop).choices
        assert (stopped.message.content, stopped.finish_reason) == (before, "stop")

    cut = chat(port, greedy, max_completion_tokens=3, extra_headers={"x-request-id": "cut"})
    assert cut.choices[0].finish_reason == "length" and cut.usage.completion_tokens == 3
    assert contents(cut)[0].startswith(first_word[0])
    assert [one["kind"] for one in cut.warnings] == [port.logged_warnings("cut")] == ["TRUNCATED"]
    assert list(chat(port, greedy, max_tokens=3, stream=True))[-1].warnings == cut.warnings


def test_an_answer_is_parsed_by_its_schema(port):
    class Pick(pydantic.BaseModel):
        colour: Literal["red", "green"]
        is_sure: bool

    fields = {"model": "llama", "messages": TALK, "max_tokens": 200}
    (choice,) = port.openai.chat.completions.parse(**fields, response_format=Pick).choices
    assert isinstance(choice.message.parsed, Pick)
    assert contents(chat(port, response_format={"type": "json_object"}))[0].startswith("{")


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"use_beam_search": True, "n": 2, "temperature": 1}, {"beam_width": 2, "n_best": 2}),
        ({"best_of": 6, "length_penalty": 0}, {"beam_width": 6, "length_penalty": 0}),
        ({"early_stopping": "never"}, {"stop_rule": "certain"}),
        ({"guided_choice": ["red", "blue"], "n": 2}, {"choices": ["red", "blue"], "n_best": 2}),
        ({"structured_outputs": {"choice": ["red", "blue"]}}, {"choices": ["red", "blue"]}),
        ({"structured_outputs": {"regex": "[0-9]{3}"}}, {"regex": "[0-9]{3}"}),
        ({"guided_json": {"enum": [1, 2]}}, {"json_schema": {"enum": [1, 2]}}),
        ({"ignore_eos": True, "max_tokens": 40}, {"min_tokens": 40, "max_tokens": 40}),
        ({"n": 8}, {"n_best": 8}),
        ({"tools": [], "presence_penalty": 0.0, "logit_bias": None, "user": "ann", "stop": []}, {}),
        ({"reasoning_effort": "low", "chat_template_kwargs": {"unread": 1}}, {}),
    ],
)
def test_other_names_for_options(port, theirs, ours):
    assert contents(chat(port, theirs)) == [one.text for one in hypotheses(port, **ours)]


def test_a_message_may_have_parts_or_be_an_earlier_answer(port):
    earlier = chat(port).choices[0].message
    parts = [{"type": "text", "text": text} for text in ("One.", "Two.")]
    given = [*TALK, earlier, {"role": "user", "name": "ann", "content": parts}]
    plain = [*TALK, {"role": "assistant", "content": earlier.content}]
    expected = port.grpc.generate("One.\nTwo.", messages=plain).text
    assert contents(chat(port, messages=given)) == [expected]


def test_a_list_of_prompts_with_their_echo(port):
    prompts = [PROMPT, "Once"]
    expected = [
        prompt + one.text
        for prompt in prompts
        for one in port.grpc.generate(prompt, raw=True, n_best=2).results[0].hypotheses
    ]
    fields = {"prompt": prompts, "n": 2, "echo": True}
    whole = checked(complete(port, **fields)).choices
    assert [(one.index, one.text) for one in whole] == list(enumerate(expected))
    streamed = [""] * 4
    for chunk in complete(port, **fields, stream=True):
        streamed[chunk.choices[0].index] += chunk.choices[0].text
    assert streamed == expected

    (choice,) = checked(complete(port, logprobs=0)).choices
    for token, offset in zip(choice.logprobs.tokens, choice.logprobs.text_offset, strict=True):
        assert choice.text.startswith(token, offset)
    assert "".join(choice.logprobs.tokens) == choice.text


def test_a_request_without_a_model_gets_the_language_model(port):
    for stream in (False, True):
        body = {"prompt": PROMPT, "stream": stream}
        assert '"model": "llama"' in port.call("POST", "/v1/completions", body, BEARER).text


def test_with_a_target_language_it_translates_the_last_message(port):
    text = "The house is small. We like it."
    expected = port.grpc.translate(text, target_language="de").text
    fields = {"model": "marian", "messages": [*TALK, {"role": "user", "content": text}], "n": 2}
    best, other = contents(chat(port, {"target_language": "de"}, **fields))
    assert other != best == expected


IMAGE = {"type": "image_url", "image_url": {"url": "data:,"}}
TOOL = {"type": "function", "function": {"name": "f"}}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"tools": [TOOL]}, "tools"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"frequency_penalty": 0.5}, "frequency_penalty"),
        ({"logit_bias": {"5": 1}}, "logit_bias"),
        ({"logprobs": True, "top_logprobs": 3}, "top_logprobs"),
        ({"beam_widht": 2}, "beam_widht"),
        ({"messages": []}, "messages"),
        ({"messages": ["Hello"]}, "messages[0]"),
        ({"messages": [{"role": "king", "content": "Hello"}]}, "messages"),
        ({"messages": [{"role": "user", "content": [IMAGE]}]}, "messages[0].content[0].type"),
        ({"messages": [{"role": "assistant", "tool_calls": [TOOL]}]}, "messages[0].tool_calls"),
        ({"n": 0}, "n"),
        ({"max_tokens": 3, "max_completion_tokens": 4}, "max_completion_tokens"),
        ({"response_format": {"type": "yaml"}}, "response_format.type"),
        ({"guided_json": {"type": "nothing"}}, "guided_json"),
        ({"temperature": -1}, "temperature"),
        ({"temperature": "hot"}, None),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(port, fields, param, stream):
    with pytest.raises(openai.BadRequestError) as refusal:
        chat(port, fields, stream=stream)
    assert (refusal.value.param, refusal.value.type) == (param, "invalid_request_error")
    assert (param or "temperature") in refusal.value.body["message"]


def test_no_value_of_any_field_is_a_fault(port):
    names = "messages prompt model n stop seed temperature top_k logprobs echo response_format"
    names += " stream_options structured_outputs early_stopping reasoning_effort guided_choice"
    names += " chat_template_kwargs input_format glossary target_language ignore_eos"
    for path, body in [("chat/completions", {"messages": TALK}), ("completions", {"prompt": "a"})]:
        for name in names.split():
            for value in ("", "\ud800", -(10**400), 0.5, True, [[1]], [{}], {"type": []}):
                asked = {"model": "llama", "max_tokens": 1, **body, name: value}
                response = port.call("POST", f"/v1/{path}", asked, BEARER)
                assert response.status in (200, 400, 404), (name, value, response.text)


def test_the_errors_that_clients_act_on(port):
    with pytest.raises(openai.NotFoundError) as refusal:
        chat(port, model="gpt-4o")
    assert refusal.value.code == "model_not_found"
    with pytest.raises(openai.BadRequestError) as refusal:
        chat(port, messages=[{"role": "user", "content": "word " * 400}])
    assert refusal.value.code == "context_length_exceeded"
    with openai_at(port.url, "wrong") as stranger, pytest.raises(openai.AuthenticationError) as no:
        stranger.models.list()
    assert no.value.code == "invalid_api_key"


def test_a_full_server_says_when_to_retry_and_leaving_frees_it(tmp_path):
    model = f"--model=llama={save_llama(tmp_path / 'llama')}"
    with served(tmp_path, model, "--precision=float32", "--max-requests=2") as port:
        body = {"messages": TALK}
        with (
            port.server.frozen(),
            port.sending("POST", "/v1/chat/completions", body, BEARER),
            port.sending("POST", "/v1/chat/completions", body | {"stream": True}, BEARER),
        ):
            port.server.wait_for_calls(2)
            with pytest.raises(openai.RateLimitError) as refusal:
                chat(port)
            libre = port.call(
                "POST", "/translate", {"q": "a", "source": "en", "target": "de"}, BEARER
            )
        assert refusal.value.response.headers["Retry-After"] == libre.headers["Retry-After"] == "1"
        assert libre.status == 429 and isinstance(json.loads(libre.text)["error"], str)
        port.server.wait_until_idle()
        assert port.server.metric("requests_total", outcome="CANCELLED") == 2


def test_text_is_passed_on_as_it_settles_and_a_lost_server_raises(scripted):
    with running_bridge(scripted.address) as bridge, openai_at(bridge.url) as client:
        scripted.send("Das", " Haus")
        stream = client.completions.create(model="any", prompt="The house", stream=True)
        assert next(stream).choices[0].text == "Das"
        scripted.stop()
        with pytest.raises(openai.APIError) as failure:
            next(stream)
        assert failure.value.code == "unavailable"
