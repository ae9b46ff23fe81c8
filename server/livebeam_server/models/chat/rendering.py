"""Reads a model's Jinja chat template, once, into templates with blanks.

Jinja is given marks in place of a user's texts. So no request runs a template's code, and nothing
in a user's text can be taken for one of the template's control tokens.
"""

import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

from livebeam_server.common.model_files import first_line, read_bytes
from livebeam_server.models.chat.templates import Blank, Template, Today, filled
from livebeam_server.models.checkpoint.folder import ModelFolder

# Noncharacters make a mark. The unusual spaces around it show whether the template trims it.
_MARKS = {name: f"\u2003\ufdd1{name}\ufdd2\u2003" for name in ("system", "text")}
_TODAY = "\ufdd3{}\ufdd4"
_MARK = re.compile("(\u2003?)\ufdd1(system|text)\ufdd2(\u2003?)|\ufdd3(.*?)\ufdd4", re.DOTALL)
# A template must write these as its blanks say, or it does more to a text than they can tell.
_PROBES = {"system": "\nBe 'brief' & <b>clear</b>.\n\n", "text": ' Say "é"\r\n\n\t{{2}}  \\ Now? '}
# Names that a template may put together from parts. The second bar is DeepSeek's.
_TURN = re.compile(r"<[|\uff5c].+>|[<\[]\W*(user|system|assistant)\W*[>\]]", re.IGNORECASE)
_MARKUP = re.compile(r"(?=.*[^\W\d_])(?=.*[^\w\s])", re.DOTALL)  # has a letter and a symbol
_PATIENCE_SECONDS = 60


def chat_source(checkpoint: ModelFolder) -> str:
    """Empty if the model has none."""
    if (path := checkpoint.folder / "chat_template.jinja").exists():
        return read_bytes(path).decode("utf-8-sig")
    source = checkpoint.tokenizer_config.get("chat_template", "")
    if isinstance(source, list):
        source = next((one["template"] for one in source if one["name"] == "default"), "")
    return str(source)


def special_tokens(settings: dict[str, Any]) -> dict[str, str]:
    """Their names, by their roles, such as bos_token."""
    found = {
        role: value.get("content") if isinstance(value, dict) else value
        for role, value in settings.items()
        if role.endswith("_token")
    }
    return {role: name for role, name in found.items() if isinstance(name, str)}


def turn_tokens(source: str, added: dict[str, int]) -> dict[str, int]:
    """The added tokens that a template may write, whether or not they are marked special.

    Added words and runs of spaces are left out, since they are part of ordinary text.
    """
    return {
        name: token
        for name, token in added.items()
        if _TURN.fullmatch(name) or (name in source and _MARKUP.match(name))
    }


def read_chats(
    source: str, tokens: dict[str, str], parse: Callable[[str], Template]
) -> Iterator[Template | str]:
    """Without a system text, with one, and without thinking: the template, or why there is none.

    parse: finds the control tokens in the template's own text.
    """
    alone = {"text": "user"}
    variants = [
        (alone, {}),
        ({"system": "system"} | alone, {}),
        (alone, {"enable_thinking": False}),
    ]
    chats = [
        tokens
        | switches
        | {"add_generation_prompt": True, "tools": None, "documents": None}
        | {"messages": [{"role": role, "content": texts[name]} for name, role in roles.items()]}
        for roles, switches in variants
        for texts in (_MARKS, _PROBES)
    ]
    rendered = _rendered(source, chats)
    for (roles, switches), marked, probed in zip(
        variants, rendered[::2], rendered[1::2], strict=True
    ):
        if error := marked.get("error") or probed.get("error"):
            yield f"its chat template fails: {first_line(ValueError(error))}"
            continue
        # Some templates have no such switch, and always open a thought.
        is_open = marked["text"].rstrip().endswith("<think>")
        end = "\n</think>\n\n" if is_open and "enable_thinking" in switches else ""
        template = _template(marked["text"] + end, parse)
        if {part.name for part in template if isinstance(part, Blank)} != {*roles}:
            yield "its chat template leaves the text out"
        elif _undated(template) != _undated(_template(probed["text"] + end, parse)):
            yield "its chat template rewrites the text, or depends on what it says"
        else:
            yield template


def _undated(template: Template) -> list[str | int]:
    return filled(tuple(part for part in template if not isinstance(part, Today)), _PROBES)


def _template(text: str, parse: Callable[[str], Template]) -> Template:
    template: Template = ()
    end = 0
    for mark in _MARK.finditer(text):
        part = Blank(mark[2], not mark[1], not mark[3]) if mark[2] else Today(mark[4])
        template, end = (*template, *parse(text[end : mark.start()]), part), mark.end()
    return (*template, *parse(text[end:]))


def _rendered(source: str, chats: list[dict[str, Any]]) -> list[dict[str, str]]:
    """Each has a text or an error."""
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "livebeam_server.models.chat.sandbox"],
            input=json.dumps({"source": source, "chats": chats, "today": _TODAY}).encode(),
            capture_output=True,
            timeout=_PATIENCE_SECONDS,
            check=True,
        )
    except subprocess.SubprocessError:
        return [{"error": "it takes too much time or memory"}] * len(chats)
    results: list[dict[str, str]] = json.loads(done.stdout)
    return results
