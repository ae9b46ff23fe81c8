"""Language models: SmolLM2's speed beside CTranslate2's int8 generator, or both models' accuracy.

python -m benchmarks.generation [--rounds N] [--requests N] [--batches N ...]
python -m benchmarks.generation --accuracy [MODEL ...]

Run the first with nothing else running. The contenders take turns, and ratios are within a round.
--rounds 0 only converts the model for CTranslate2, and has livebeam calibrate it.

Each request has a raw prompt of 100 tokens, and exactly 64 new ones at width 4. No prompt is sent
twice and there is no chat template, so livebeam can share no more than a first word such as "The".
"""

import asyncio
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import version
from itertools import islice
from pathlib import Path

import ctranslate2
import transformers

import livebeam
from benchmarks.data import BUILD, parser_for, print_table, processor, quality_set
from benchmarks.generation_accuracy import HEADER, accuracy_row
from livebeam_server.service.cores import usable_cores

SMOLLM2, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"
WIDTH, PROMPT_TOKENS, NEW_TOKENS = 4, 100, 64
_CONVERTED = BUILD / f"ctranslate2-{Path(SMOLLM2).name}"
_ALONE = 3  # requests that are timed one at a time, in each round


@cache
def _tokenizer() -> transformers.PreTrainedTokenizerBase:
    return transformers.AutoTokenizer.from_pretrained(SMOLLM2)


def prompts_of(data: Path) -> Iterator[str]:
    """All of one length, which suits CTranslate2: it reads only that much of a batch at once."""
    lines, tokenizer = quality_set(data), _tokenizer()
    for start in range(0, len(lines) - 20, 3):
        tokens = tokenizer(" ".join(lines[start : start + 20])).input_ids[:PROMPT_TOKENS]
        if len(tokenizer(text := tokenizer.decode(tokens)).input_ids) == PROMPT_TOKENS:
            yield text


def _convert() -> None:
    if not _CONVERTED.exists():
        converter = ctranslate2.converters.TransformersConverter(SMOLLM2)
        converter.convert(str(_CONVERTED), quantization="int8")


@cache
def converted_generator(workers: int) -> ctranslate2.Generator:
    _convert()
    threads = usable_cores() // workers
    made = ctranslate2.Generator(
        str(_CONVERTED), compute_type="int8", inter_threads=workers, intra_threads=threads
    )
    made.generate_batch([["The"]] * workers, max_batch_size=1, max_length=2)
    return made


def peer_seconds(prompts: Sequence[str], workers: int, batch: int) -> float:
    generator, tokenizer = converted_generator(workers), _tokenizer()
    start = time.perf_counter()
    results = generator.generate_batch(
        [tokenizer.tokenize(prompt) for prompt in prompts],
        max_batch_size=batch,
        beam_size=WIDTH,
        min_length=NEW_TOKENS,
        max_length=NEW_TOKENS,
        include_prompt_in_result=False,  # or it would read the prompt a token at a time
    )
    tokenizer.batch_decode([result.sequences_ids[0] for result in results])
    assert all(len(result.sequences_ids[0]) == NEW_TOKENS for result in results)
    return time.perf_counter() - start


async def own_seconds(address: str, prompts: Sequence[str]) -> float:
    """All at once, through gRPC, with every step streamed."""
    lengths = {"min_tokens": NEW_TOKENS, "max_tokens": NEW_TOKENS}

    async def stream(prompt: str) -> None:
        async with client.stream(prompt, raw=True, beam_width=WIDTH, **lengths) as updates:
            result = [update async for update in updates][-1].result
        assert (result.source_token_count, result.output_token_count) == (PROMPT_TOKENS, NEW_TOKENS)

    async with livebeam.AsyncClient(address) as client:
        await client.describe()
        start = time.perf_counter()
        await asyncio.gather(*map(stream, prompts))
        return time.perf_counter() - start


def best_settings(prompts: Sequence[str], batches: Sequence[int]) -> tuple[int, int]:
    """Its workers and batch size. Each is tried on a batch for each worker."""

    def rate(settings: tuple[int, int]) -> float:
        some = prompts[: settings[0] * settings[1]]
        found = len(some) / peer_seconds(some, *settings)
        print(f"CTranslate2 with (workers, batch) {settings}: {found:.2f}", file=sys.stderr)
        return found

    return max([*((usable_cores(), batch) for batch in batches), (1, max(batches))], key=rate)


def compare(
    address: str, prompts: Iterator[str], rounds: int, count: int, batches: list[int]
) -> None:
    trial = list(islice(prompts, count))
    workers, batch = best_settings(trial, batches)
    alone = min({1, usable_cores()}, key=lambda workers: peer_seconds(trial[:1], workers, 1))
    asyncio.run(own_seconds(address, trial[:1]))
    rates, times = [], []  # for each round: livebeam's figure, and the peer's
    for _ in range(rounds):
        many, few = list(islice(prompts, count)), list(islice(prompts, _ALONE))
        taken = asyncio.run(own_seconds(address, many)), peer_seconds(many, workers, batch)
        rates.append([count / one for one in taken])
        each = [(asyncio.run(own_seconds(address, [p])), peer_seconds([p], alone, 1)) for p in few]
        times.append([statistics.median(side) for side in zip(*each, strict=True)])
    print(f"{usable_cores()} cores of {processor()}. CTranslate2 {version('ctranslate2')} had")
    print(f"inter_threads {workers} and batches of {batch}, and inter_threads {alone} alone.\n")
    figures = {f"requests a second, {count} at once": rates, "one request (s)": times}
    print_table(
        ["", "livebeam", "CTranslate2", "ratio in each round"],
        (
            [
                title,
                *(f"{statistics.median(side):.2f}" for side in zip(*pairs, strict=True)),
                ", ".join(f"{ours / theirs:.2f}" for ours, theirs in pairs),
            ]
            for title, pairs in figures.items()
        ),
    )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--requests", type=int, default=32)
    parser.add_argument("--batches", type=int, nargs="+", default=[4, 8, 16], help="to try for it")
    parser.add_argument("--accuracy", nargs="*", metavar="MODEL")
    args = parser.parse_args()
    if args.accuracy is not None:
        names = args.accuracy or [GPT2, SMOLLM2]
        print_table(HEADER, (accuracy_row(name, args.data) for name in names))
        return
    _convert()
    with livebeam.PrivateServer([SMOLLM2]) as server:
        address = server.address
        if args.rounds:
            compare(address, prompts_of(args.data), args.rounds, args.requests, args.batches)


if __name__ == "__main__":
    main()
