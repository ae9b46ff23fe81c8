"""Conversations give transformers' prompt tokens.

To try more templates, set LIVEBEAM_CHAT_TEMPLATES to a folder of .jinja files.
"""

import json
import os
import random
import re
from contextlib import closing
from pathlib import Path

import pytest
import transformers
from tokenizers import AddedToken, Tokenizer, models, pre_tokenizers, trainers

import livebeam
from livebeam_server.common.errors import RequestError
from livebeam_server.models.chat.sandbox import Chat, Sandbox
from tests.models import tiny
from tests.models.tiny_language import save_llama

TEXTS = [
    *("The house", " is", "\n", "\n\n", "  ", "Größe 日本", '"a"\\', "{{ 1 }}", "{% x %}", "\t"),
    *(" /think", " /no_think", "<b>1 < 2</b>", "a[0] ", "> Quoted", "<image>"),
]
THOUGHTS = ["", "", "<think>\nHm.\n</think>\n\n", "Hm.</think>"]
SWITCHES = [{}, {}, {"enable_thinking": True}, {"reasoning_effort": "low"}]
TEMPLATES = {
    "system in the first turn": (
        "{{ bos_token }}"
        "{% set rest = messages[1:] if messages[0].role == 'system' else messages %}"
        "{% for m in rest %}{% if m.role == 'user' %}[INST] "
        "{% if loop.first and rest != messages %}"
        "{{ messages[0].content }}\n\n{% endif %}{{ m.content | trim }} [/INST]"
        "{% else %} {{ m.content }}{{ eos_token }}{% endif %}{% endfor %}"
    ),
    "thoughts": (
        "{% for m in messages %}\n  {{- '<|' ~ m.role ~ '|>\n' }}"
        "{{ m.content.split('</think>')[-1].lstrip().replace('/no_think', '') }}<|end|>\n"
        "{% endfor %}<|assistant|>\n{{ reasoning_effort | default('high') | tojson }}"
        "{% if enable_thinking and '/no_think' not in messages[-1].content %}<think>{% endif %}"
    ),
}
if more := os.environ.get("LIVEBEAM_CHAT_TEMPLATES"):
    TEMPLATES |= {path.stem: path.read_text() for path in sorted(Path(more).glob("*.jinja"))}
NAME = re.compile(r"<[|\uff5c][^\s<>']+?>|<\w+\|>|</?\w+_of_\w+>|\[/?[A-Z_]{4,}\]|</?think>")


def conversations(count, thoughts):
    draw = random.Random(0)

    def message(role):
        thought = draw.choice(thoughts) if role == "assistant" else ""
        return {
            "role": role,
            "content": thought + "".join(draw.choices(TEXTS, k=3)) + "."[: draw.randrange(2)],
        }

    for _ in range(count):
        roles = ["system"] * draw.randrange(2) + ["user", "assistant"] * draw.randrange(3)
        yield [*map(message, [*roles, "user"])], draw.choice(SWITCHES)


def their_tokens(tokenizer, messages, switches):
    return tokenizer.apply_chat_template(messages, add_generation_prompt=True, **switches).input_ids


@pytest.fixture(scope="module")
def sandbox():
    with closing(Sandbox()) as sandbox:
        yield sandbox


def tokenizer_for(source, folder):
    """With the control tokens that the template names. Its merges cross words and spaces."""
    made = Tokenizer(models.BPE())
    made.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=400, initial_alphabet=alphabet, show_progress=False)
    made.train_from_iterator([one + other for one in TEXTS for other in TEXTS], trainer)
    made.add_special_tokens(["<s>", "</s>", "<|user|>", AddedToken("<|system|>", rstrip=True)])
    names = sorted({*NAME.findall(source)} - {"<|system|>"})
    made.add_tokens(
        [AddedToken(name, special="think" not in name, normalized=False) for name in names]
    )
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=made, bos_token="<s>", eos_token="</s>", chat_template=source
    ).save_pretrained(folder)
    return transformers.AutoTokenizer.from_pretrained(folder)


@pytest.mark.parametrize("name", TEMPLATES)
def test_templates(name, tmp_path, sandbox):
    folder = save_llama(tmp_path, chat=None, size=600)
    for file in ("vocab.json", "merges.txt"):
        (folder / file).unlink()
    theirs, loaded = tokenizer_for(TEMPLATES[name], folder), tiny.loaded_from(folder)
    model, compared = loaded.card.language_model, 0
    for messages, switches in conversations(20, THOUGHTS):
        chat = Chat(tuple(tuple(one.values()) for one in messages), json.dumps(switches))
        try:
            expected = their_tokens(theirs, messages, switches)
        except Exception:  # a template can cause any kind
            with pytest.raises(RequestError):
                sandbox.render(model.chat, chat)
            continue
        rendered = sandbox.render(model.chat, chat)
        assert model.prompt_tokens(rendered, "", loaded.tokenizer) == expected, messages
        compared += 1
    assert compared


def test_a_published_model_reads_the_same_prompt_through_a_server():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    theirs = transformers.AutoTokenizer.from_pretrained(name)
    with livebeam.load(name, threads=1) as client:
        for messages, _ in conversations(5, [""]):
            written = theirs.apply_chat_template(
                messages, add_generation_prompt=True, tokenize=False
            )
            chat = client.generate(messages=messages, max_tokens=2).results[0]
            raw = client.generate(written, raw=True, max_tokens=2).results[0]
            assert chat.source_token_count == len(their_tokens(theirs, messages, {}))
            assert chat.hypotheses == raw.hypotheses
