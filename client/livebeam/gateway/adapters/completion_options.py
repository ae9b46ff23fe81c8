"""Turns the fields of a completion, in OpenAI's names and vLLM's, into livebeam's options."""

from typing import Any

from livebeam import TranslateOptions
from livebeam.gateway.adapters.fields import Fields
from livebeam.gateway.body import Body, invalid_field

_RENAMED = {
    "n": "n_best",
    "best_of": "beam_width",
    "max_completion_tokens": "max_tokens",
    "bad_words": "banned_phrases",
    "chat_template_kwargs": "template_variables",
}
# vLLM has each as guided_NAME, and in structured_outputs.
_STRUCTURES = {"choice": "choices", "regex": "regex", "json": "json_schema", "grammar": "grammar"}
_ANY_OBJECT = {"type": "object"}
_SEEDS = 2**31

# These say how a request is billed, stored or sped up, and leave its answer alone.
_IGNORED = (
    *("user", "safety_identifier", "metadata", "store", "service_tier", "prediction"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "parallel_tool_calls"),
    *("request_id", "priority", "guided_decoding_backend"),
)
_NEUTRAL: dict[str, list[Any]] = {
    **{name: [] for name in ("audio", "moderation", "web_search_options")},
    **{name: [0] for name in ("frequency_penalty", "presence_penalty", "min_p", "top_logprobs")},
    **{name: [[]] for name in ("tools", "functions", "stop_token_ids")},
    **{name: ["none", "auto"] for name in ("tool_choice", "function_call")},
    **{name: [True] for name in ("add_generation_prompt", "skip_special_tokens")},
    **{name: [False] for name in ("echo", "continue_final_message", "include_stop_str_in_output")},
    "logit_bias": [{}],
    "modalities": [["text"]],
    "suffix": [""],
    "verbosity": ["medium"],
}


class Options:
    """Takes all the fields that are left, and refuses those that it cannot honour."""

    def __init__(self, fields: Fields) -> None:
        stop = [text for text in fields.strings("stop") if text]
        self.keywords = fields.own_options(TranslateOptions.__optional_keys__)
        self.their_names: dict[str, str] = {}  # of the options that came under another
        self._set("stop", stop or None, "stop")
        for theirs, ours in _RENAMED.items():
            self._set(ours, fields.left.pop(theirs, None), theirs)
        self._read_search(fields)
        self._read_structure(fields)
        self._read_thinking(fields)
        fields.refuse_the_rest(_IGNORED, _NEUTRAL)

    def _set(self, ours: str, value: Any, theirs: str) -> None:
        if value is None:
            return
        if self.keywords.setdefault(ours, value) != value:
            message = f"{theirs} contradicts {self.their_names.get(ours, ours)}: give only one"
            raise invalid_field(message, theirs)
        self.their_names[ours] = theirs

    def _read_search(self, fields: Fields) -> None:
        keywords = self.keywords
        if fields.take("use_beam_search", bool):
            keywords["temperature"] = 0
            keywords.setdefault("beam_width", keywords.get("n_best"))
        if keywords.setdefault("temperature", 0) == 0:  # which a model's own default gives way to
            for name in ("top_p", "top_k"):
                keywords.pop(name, None)
        if keywords.get("top_k") == -1:
            keywords["top_k"] = 0
        if type(seed := keywords.get("seed")) is int and seed != -1:
            keywords["seed"] = seed % _SEEDS
        if (early := fields.left.pop("early_stopping", None)) is not None:
            if early not in (True, False, "never"):
                raise fields.invalid("early_stopping", 'must be true, false or "never"')
            rule = {True: "count", False: "converged", "never": "certain"}[early]
            self._set("stop_rule", rule, "early_stopping")
        if fields.take("ignore_eos", bool):
            if "max_tokens" not in keywords:
                raise fields.invalid("ignore_eos", "needs max_tokens")
            keywords["min_tokens"] = keywords["max_tokens"]

    def _read_structure(self, fields: Fields) -> None:
        structured = fields.nested("structured_outputs")
        for theirs, ours in _STRUCTURES.items():
            self._set(ours, fields.left.pop(f"guided_{theirs}", None), f"guided_{theirs}")
            self._set(ours, structured.left.pop(theirs, None), f"structured_outputs.{theirs}")
        if structured.take("json_object", bool):
            self._set("json_schema", _ANY_OBJECT, "structured_outputs.json_object")
        structured.refuse_the_rest((), {})

        wanted = fields.nested("response_format")
        if (kind := wanted.one_of("type", ("text", "json_object", "json_schema"))) != "text":
            schema: Body = _ANY_OBJECT
            if kind == "json_schema":
                schema = wanted.nested("json_schema").required("schema", dict)
            self._set("json_schema", schema, "response_format")
        wanted.refuse_the_rest((), {})

    def _read_thinking(self, fields: Fields) -> None:
        if effort := fields.take("reasoning_effort", str):
            self._set("thinking", effort != "none", "reasoning_effort")
            variables = self.keywords.get("template_variables", {})
            if not isinstance(variables, dict):
                raise fields.invalid("chat_template_kwargs", "must be an object")
            self.keywords["template_variables"] = {"reasoning_effort": effort} | variables
