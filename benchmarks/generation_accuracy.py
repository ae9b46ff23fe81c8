"""Language models' accuracy: float32 against transformers, and int8 against float32."""

import statistics
from collections.abc import Sequence
from pathlib import Path

import livebeam
from benchmarks.data import benchmark_set, private_client, quality_set

PROMPTS, NEW_TOKENS, WIDTHS = 20, 24, (1, 4)
PASSAGES, PASSAGE_TOKENS = 12, 100
HEADER = [
    "model",
    *(f"float32 tokens are transformers' at width {width}" for width in WIDTHS),
    "int8 error on float32's output",
    "int8 error on news",
]

Outputs = dict[int, list[list[int]]]  # by width: each prompt's tokens


def peer_tokens(name: str, prompts: Sequence[str]) -> Outputs:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    tokenizer.pad_token, end = tokenizer.eos_token, tokenizer.eos_token_id
    if tokenizer.chat_template:
        chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
        prompts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, tokenize=False)
    inputs, outputs = tokenizer(list(prompts), return_tensors="pt", padding=True), {}
    for width in WIDTHS:
        beams = {"num_beams": width, "early_stopping": True} if width > 1 else {}
        rows = model.generate(**inputs, **beams, max_new_tokens=NEW_TOKENS, pad_token_id=end)
        new = rows[:, inputs.input_ids.shape[1] :].tolist()
        outputs[width] = [row[: row.index(end) + 1] if end in row else row for row in new]
    return outputs


def own_tokens(client: livebeam.Client, prompts: Sequence[str], width: int) -> list[list[int]]:
    answers = client.translate_many(
        prompts, beam_width=width, max_tokens=NEW_TOKENS, allow_empty=True
    )
    return [[token.id for token in one.results[0].hypotheses[0].tokens] for one in answers]


def log_probs(client: livebeam.Client, pairs: Sequence[tuple], *, raw: bool) -> list[float]:
    scored = client.likelihood_many(pairs, raw=raw or None)
    return [token.log_probability for one in scored for token in one.tokens]


def news(name: str, data: Path) -> list[tuple[str, list[int]]]:
    """Passages that people wrote: the first word, and the tokens that follow it."""
    from transformers import AutoTokenizer

    tokenizer, lines = AutoTokenizer.from_pretrained(name), quality_set(data)
    starts = range(5, len(lines), len(lines) // PASSAGES + 1)
    cut = (" ".join(lines[start : start + 20]).split(" ", 1) for start in starts)
    return [(first, tokenizer(f" {rest}").input_ids[:PASSAGE_TOKENS]) for first, rest in cut]


def accuracy_row(name: str, data: Path) -> list[str]:
    """A prompt is the first eight words of a news sentence, in any chat template."""
    prompts = [" ".join(line.split()[:8]) for line in benchmark_set(data)[:PROMPTS]]
    passages = news(name, data)
    with private_client(name, "float32") as client:
        ours = {width: own_tokens(client, prompts, width) for width in WIDTHS}
        texts = [([*zip(prompts, ours[WIDTHS[-1]], strict=True)], False), (passages, True)]
        exact = [log_probs(client, pairs, raw=raw) for pairs, raw in texts]
    with private_client(name, "int8") as client:
        rounded = [log_probs(client, pairs, raw=raw) for pairs, raw in texts]
    theirs = peer_tokens(name, prompts)
    same = [sum(a == b for a, b in zip(ours[k], theirs[k], strict=True)) for k in WIDTHS]
    errors = [
        [abs(a - b) for a, b in zip(*sides, strict=True)]
        for sides in zip(exact, rounded, strict=True)
    ]
    return [
        f"`{name}`",
        *(f"{count} of {PROMPTS}" for count in same),
        *(f"{statistics.mean(one):.3f} over {len(one):,} tokens" for one in errors),
    ]
