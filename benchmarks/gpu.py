"""The PyTorch back end on a GPU: its error against float32, and its speed beside transformers.

python -m benchmarks.gpu [--device cuda] [--precision P] [--layers N] [--requests N] [--rounds N]

The models have seeded random weights, so nothing is downloaded. It exits with 1 if a precision's
error is past its bound.
"""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

import torch
import transformers

import livebeam
from benchmarks.data import print_table
from tests.models import tiny
from tests.servers import running_server

WIDTH, NEW_TOKENS, VOCABULARY = 4, 32, 32_000
# Of the mean difference in a token's log-probability.
BOUNDS = {"float32": 0.001, "float16": 0.02, "bfloat16": 0.1}


def seeded_llama(folder: Path, layers: int) -> transformers.PreTrainedModel:
    tiny.byte_level_vocabulary(folder)
    sizes = {"hidden_size": 1024, "intermediate_size": 2816, "num_hidden_layers": layers}
    heads = {"num_attention_heads": 16, "num_key_value_heads": 4}
    config = transformers.LlamaConfig(vocab_size=VOCABULARY, **sizes, **heads)
    return transformers.LlamaForCausalLM(config)


def seeded_bart(folder: Path, layers: int) -> transformers.PreTrainedModel:
    tiny.byte_level_vocabulary(folder)
    depths = {"encoder_layers": layers, "decoder_layers": layers}
    config = transformers.BartConfig(vocab_size=VOCABULARY, forced_eos_token_id=None, **depths)
    return transformers.BartForConditionalGeneration(config)


def error_of(client: livebeam.Client, reference: livebeam.Client, texts: list[str]) -> float:
    """The server scores what the float32 reference wrote."""
    errors = []
    for text in texts:
        options = {"raw": True, "max_tokens": NEW_TOKENS, "beam_width": WIDTH}
        tokens = reference.translate(text, **options).results[0].hypotheses[0].tokens
        scored = client.likelihood(text, [token.id for token in tokens], raw=True).tokens
        pairs = zip(tokens, scored, strict=True)
        errors += [abs(one.log_probability - other.log_probability) for one, other in pairs]
    return statistics.fmean(errors)


async def our_seconds(address: str, texts: list[str]) -> float:
    options = {"beam_width": WIDTH, "min_tokens": NEW_TOKENS, "max_tokens": NEW_TOKENS}
    async with livebeam.AsyncClient(address) as client:
        start = time.perf_counter()
        await asyncio.gather(*(client.translate(text, raw=True, **options) for text in texts))
        return time.perf_counter() - start


def their_seconds(model: transformers.PreTrainedModel, count: int, length: int) -> float:
    """For one batch of inputs with as many tokens as ours have."""
    inputs = torch.randint(4, 256, (count, length), device=model.device)
    lengths = {"min_new_tokens": NEW_TOKENS, "max_new_tokens": NEW_TOKENS}
    start = time.perf_counter()
    model.generate(inputs, attention_mask=torch.ones_like(inputs), num_beams=WIDTH, **lengths).cpu()
    return time.perf_counter() - start


def measure(folder: Path, model: transformers.PreTrainedModel, args: argparse.Namespace) -> list:
    flags = [f"--model={folder}", f"--device={args.device}"]
    flags += [f"--precision={args.precision}"] * bool(args.precision)
    texts = [f"{number:04} {tiny.ENGLISH[0]}" for number in range(args.requests)]
    with (
        running_server(*flags) as server,
        running_server(flags[0], "--precision=float32") as exact,
        livebeam.Client(server.address) as client,
        livebeam.Client(exact.address) as reference,
    ):
        precision = client.describe().models[0].precision
        error = error_of(client, reference, texts[:2])
        length = client.translate(texts[0], raw=True, max_tokens=1).results[0].source_token_count
        model = model.to(args.device, getattr(torch, precision)).eval()
        row = [model.config.model_type, precision, error]
        for own in (texts, texts[:1]):
            rounds = [
                their_seconds(model, len(own), length)
                / asyncio.run(our_seconds(server.address, own))
                for _ in range(1 + args.rounds)
            ]
            row.append(f"{statistics.median(rounds[1:]):.2f}")  # the first round warms both up
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--precision", choices=BOUNDS)
    for flag, default in (("--layers", 8), ("--requests", 32), ("--rounds", 3)):
        parser.add_argument(flag, type=int, default=default)
    args, rows = parser.parse_args(), []
    for seeded in (seeded_llama, seeded_bart):
        with tempfile.TemporaryDirectory() as name:
            torch.manual_seed(0)
            (model := seeded(Path(name), args.layers)).save_pretrained(name)
            rows.append(measure(Path(name), model, args))
    print(torch.cuda.get_device_name(args.device) if args.device != "cpu" else "no GPU")
    titles = ["model", "precision", "error", f"times as fast: {args.requests} at once", "one"]
    print_table(titles, ([*row[:2], f"{row[2]:.4f}", *row[3:]] for row in rows))
    return int(any(error > BOUNDS[precision] for _, precision, error, *_ in rows))


if __name__ == "__main__":
    sys.exit(main())
