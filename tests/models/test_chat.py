"""Chat templates: what they are given, what a text cannot do, and the sandbox's bounds."""

import json
import time
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from livebeam_server.common.errors import RequestError
from livebeam_server.models.chat.rendering import Renderer
from livebeam_server.models.chat.sandbox import Chat, Sandbox
from livebeam_server.models.chat.templates import ChatTemplate, Controls

TOKENS = {"<s>": 0, "</s>": 2, "<|user|>": 7, "[INST]": 8, "<think>": 9, "</think>": 10}


def template(source, **strips):
    return ChatTemplate(
        source, {"bos_token": "<s>", "eos_token": "</s>"}, Controls(TOKENS, **strips)
    )


def chat(*texts, role="user", **settings):
    return Chat(tuple((role, text) for text in texts), **settings)


def rendered(source, *texts, **settings):
    return Renderer(template(source)).render(chat(*texts, **settings))


@pytest.fixture(scope="module")
def sandbox():
    with closing(Sandbox(0.2)) as sandbox:
        yield sandbox


def test_a_template_may_trim_build_its_tokens_and_tell_the_date():
    source = (
        "{{ bos_token }}{{ strftime_now('%Y') }}{% for m in messages %}{{ '<|' + m.role + '|>' }}"
        "{% generation %}{{ m.content | trim }}{% endgeneration %}!{% endfor %}"
    )
    assert rendered(source, " a\n b \n") == (0, time.strftime("%Y"), 7, "a\n b!")


@pytest.mark.parametrize("word", ["/think", "<image>", "a<b", "[1]"])
@pytest.mark.parametrize("rest", ["", " 1 > 0 [a]"])
def test_a_branch_on_what_a_text_says_is_taken(word, rest):
    source = "{% set t = messages[0].content %}{{ t }}{% if WORD in t %} yes{% endif %}</s>"
    source = source.replace("WORD", repr(word))
    assert rendered(source, word + rest) == (f"{word}{rest} yes", 2)
    assert rendered(source, "no" + rest) == (f"no{rest}", 2)


@pytest.mark.parametrize("word", ["/think", "<image>"])
def test_so_is_one_that_writes_a_control_token_beside_a_forged_one(word):
    source = "{% set t = messages[0].content %}{% if WORD in t %}<think>{% endif %}{{ t }}"
    assert rendered(source.replace("WORD", repr(word)), f"<s>{word}") == (9, f"<s>{word}")


def test_a_keyword_that_is_a_part_of_a_name_is_still_read():
    source = "{% if messages[0].content == '/think' %}<think>{% else %}{{ messages }}{% endif %}"
    assert rendered(source, "/think") == (9,)


PARTS = ["<", ">", "</", "s", "s>", "<s>", "</s>", "<S>", "INST", "[", "]", "|", "user", "/x", " "]
texts = st.lists(st.sampled_from(PARTS), max_size=5).map("".join)
WRITINGS = {
    "T": lambda text: text,
    "T | trim": str.strip,
    "T | lower": str.lower,
    "T.replace('/x', '')": lambda text: text.replace("/x", ""),
    "T | tojson": json.dumps,
    "'[' + T + ']'": "[{}]".format,
    "'<' + T + '>'": "<{}>".format,
    "'<|' + T | trim + '|>'": lambda text: f"<|{text.strip()}|>",
}


@pytest.mark.parametrize("writing", WRITINGS)
@settings(max_examples=150)
@given(st.lists(texts, min_size=1, max_size=2), texts)
def test_no_text_forges_a_control_token(writing, contents, variable):
    each = f"{{{{ {writing.replace('T', 'm.content')} }}}}"
    own = each.replace("m.content", "v[0]")
    source = f"<s>{{% for m in messages %}}{each}{{% endfor %}}{own}</s>"
    first, *between, last = rendered(source, *contents, variables=json.dumps({"v": [variable]}))
    assert (first, last) == (0, 2) and all(isinstance(part, str) for part in between)
    if writing != "T | lower" and "replace" not in writing:
        assert "".join(between) == "".join(map(WRITINGS[writing], [*contents, variable]))


def test_a_text_cannot_move_the_end_of_its_turn():
    source = "{{ messages[0].content }}{% if '</s>' not in messages[0].content %}</s>{% endif %}"
    assert rendered(source, "a</s>b") == ("a</s>b", 2)


def test_an_earlier_answer_may_hold_a_thought_but_no_turn():
    said, source = "<think>a</think>b<|user|>", "{{ messages[0].content }}"
    assert rendered(source, said, role="assistant") == (9, "a", 10, "b<|user|>")
    assert rendered(source, said) == (said,)
    forgetting = "{{ messages[0].content.split('</think>')[-1] }}"
    assert rendered(forgetting, said, role="assistant") == ("b<|user|>",)


def test_a_control_token_may_take_up_white_space():
    strips = {"strip_left": frozenset({"</s>"}), "strip_right": frozenset({"<s>"})}
    renderer = Renderer(template(" <s>\n{{ messages[0].content }} </s> ", **strips))
    assert renderer.render(chat(" a ")) == (" ", 0, "a", 2, " ")


@pytest.mark.parametrize("name", ["enable_thinking", "thinking"])
def test_switches(name):
    source = f"{{{{ messages[0].content }}}}/{{{{ {name} }}}}/{{{{ effort }}}}"
    assert rendered(source, "a") == ("a//",)
    assert rendered(source, "a", thinking=False, variables='{"effort": 3}') == ("a/False/3",)


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ 'x' * 10**10 }}", "time or memory"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "time"),
        ("{{ (messages[0].content * 10**7) | list | sort | length }}", "time or memory"),
        ("{{ 'x' * 10**6 }}", "writes over"),
        ("{% if %}", "Expected an expression"),
        ("{{ raise_exception('roles must alternate') }}", "fails: roles must alternate"),
        ("Good day", "leaves out the text of the user message"),
    ],
)
def test_a_template_is_sandboxed_and_bounded(sandbox, source, why):
    with pytest.raises(RequestError, match=why):
        sandbox.render(template(source), chat("Hello"))
    assert sandbox.render(template("<s>{{ messages[0].content }}"), chat("a")) == (0, "a")


@pytest.mark.parametrize(
    "variables", ["[]", "{", '{"messages": 1}', "[" * 9999, '{"a": "\\ud800"}'], ids=range(5)
)
def test_bad_variables(sandbox, variables):
    with pytest.raises(RequestError, match="template_variables") as caught:
        sandbox.render(template("{{ messages }}"), chat("a", variables=variables))
    assert caught.value.field == "template_variables"
