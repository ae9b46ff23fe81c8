"""Finds a model's chat template in its folder, and the tokens that the template may write."""

import re
from typing import Any

from livebeam_server.common.model_files import read_bytes
from livebeam_server.models.checkpoint.folder import ModelFolder

# Names that a template may put together from parts. The second bar is DeepSeek's.
_TURN = re.compile(r"<[|\uff5c].+>|[<\[]\W*(user|system|assistant)\W*[>\]]", re.IGNORECASE)
_MARKUP = re.compile(r"(?=.*[^\W\d_])(?=.*[^\w\s])", re.DOTALL)  # has a letter and a symbol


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
