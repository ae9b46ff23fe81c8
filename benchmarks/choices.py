"""Searches within a list: how often the right choice is found, and how fast.

python -m benchmarks.choices retrieval [--every N] [--widths K ...] [--exhaustive]
python -m benchmarks.choices speed [--rounds N] [--sizes N N N] [--no-peers]

retrieval: t5-small reads an English line of NTREX, and chooses among all 1,997 German ones.

speed: SmolLM2 chooses the best 20 products of a made-up catalogue, which the server has loaded.
Run it with nothing else running. The contenders take turns, each round has another prompt, and
livebeam takes none of it from its cache. transformers has its tree of tokens built beforehand too.
CTranslate2 has no lists, so it writes as many tokens as a choice has on average.
"""

import argparse
import random
import re
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

import livebeam
from benchmarks.data import parser_for, print_table, private_client, processor, quality_set
from tests.servers import running_server

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
_BEST, _WIDE = 20, 256
_WISHES = ["a lamp for my desk", "boots for the rain", "a gift for a child", "tools for a garden"]

Contender = Callable[[str], object]


def retrieval(args: argparse.Namespace) -> None:
    english, german = quality_set(args.data), quality_set(args.data, "de")
    sources, references = english[:: args.every], german[:: args.every]

    def row(width: int, exhaustive: bool = False) -> list[object]:
        options = {"beam_width": width, "n_best": min(width, 10), "exhaustive": exhaustive}
        found = client.translate_many(sources, target_language="de", choices=german, **options)
        results = [translation.results[0] for translation in found]
        texts = [[one.text for one in result.hypotheses] for result in results]
        pairs = list(zip(references, texts, strict=True))
        return [
            f"{width}{', exhaustive' * exhaustive}",
            f"{statistics.fmean(right == best[0] for right, best in pairs):.1%}",
            f"{statistics.fmean(right in best for right, best in pairs):.1%}",
            f"{statistics.fmean(result.step_count for result in results):.0f}",
            f"{statistics.fmean(result.row_count for result in results):.0f}",
        ]

    print(f"{len(sources)} sources\n")
    with private_client() as client:
        kinds = [*((width,) for width in args.widths), *[(1, True)] * args.exhaustive]
        print_table(["width", "first", "in the top ten", "steps", "rows"], (row(*k) for k in kinds))


def catalogue(data: Path, size: int) -> list[str]:
    """Such as "Green table 417". A smaller one is the start of a larger one."""
    counts = Counter(re.findall(r"\b[a-z]{3,}\b", " ".join(quality_set(data))))
    words, chance, names = [word for word, _ in counts.most_common(2000)], random.Random(1), {}
    while len(names) < size:
        first, second = chance.choices(words, k=2)
        names[f"{first.title()} {second} {chance.randrange(100, 1000)}"] = None
    return list(names)


def peers(choices: list[str]) -> dict[str, Contender]:
    import torch
    import transformers

    from benchmarks.generation import converted_generator

    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM2)
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)
    spelled = [[*tokens, tokenizer.eos_token_id] for tokens in tokenizer(choices).input_ids]
    length, tree = round(statistics.fmean(map(len, spelled))), {}
    for tokens in spelled:
        node = tree
        for token in tokens:
            node = node.setdefault(token, {})
    print(f"A choice has {length} tokens on average, with its end token.\n")

    def prompt_of(text: str) -> list[int]:
        turns = [{"role": "user", "content": text}]
        return tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_dict=False)

    def in_transformers(text: str) -> object:
        def allowed(_: int, tokens: torch.Tensor) -> list[int]:
            node = tree
            for token in tokens[len(prompt) :].tolist():
                node = node.get(token, {})
            return list(node) or [tokenizer.eos_token_id]

        prompt = prompt_of(text)
        return model.generate(
            torch.tensor([prompt]),
            attention_mask=torch.ones(1, len(prompt)),
            num_beams=_BEST,
            num_return_sequences=_BEST,
            max_new_tokens=max(map(len, spelled)),
            early_stopping=True,
            prefix_allowed_tokens_fn=allowed,
        )

    def in_ctranslate2(text: str) -> object:
        return generator.generate_batch(
            [tokenizer.convert_ids_to_tokens(prompt_of(text))],
            beam_size=_WIDE,
            num_hypotheses=_BEST,
            min_length=length,
            max_length=length,
            include_prompt_in_result=False,
        )

    generator = converted_generator(1)
    return {
        f"transformers, width {_BEST}": in_transformers,
        f"CTranslate2, width {_WIDE}": in_ctranslate2,
    }


def speed(args: argparse.Namespace) -> None:
    def ours(text: str, **options: object) -> int:
        found = client.generate(text, n_best=_BEST, cache_salt=str(next(salts)), **options)
        return found.results[0].row_count

    def timings(contenders: dict[str, Contender]) -> Iterator[list[object]]:
        seconds, rows = {name: [] for name in contenders}, {name: [] for name in contenders}
        for number in range(args.rounds):
            text = f"I am looking for {_WISHES[number % len(_WISHES)]}. Name one product."
            for name, contender in contenders.items():
                started = time.perf_counter()
                outcome = contender(text)
                seconds[name].append(time.perf_counter() - started)
                rows[name].append(outcome if isinstance(outcome, int) else 0)
        for name, times in seconds.items():
            each = ", ".join(f"{one:.3f}" for one in times)
            yield [
                name,
                f"{statistics.median(times):.3f}",
                each,
                statistics.median(rows[name]) or "",
            ]

    choices, salts, middle = catalogue(args.data, max(args.sizes)), count(), args.sizes[1]
    contenders: dict[str, Contender] = {
        **{
            f"{size} choices, width {_BEST}": partial(ours, choice_list=str(size))
            for size in args.sizes
        },
        f"{middle} in the request, width {_BEST}": partial(ours, choices=choices[:middle]),
        f"{middle} choices, width {_WIDE}": partial(
            ours, choice_list=str(middle), beam_width=_WIDE
        ),
        **{
            f"no list, 8 tokens, width {width}": partial(
                ours, beam_width=width, min_tokens=8, max_tokens=8
            )
            for width in args.widths
        },
    }
    with tempfile.TemporaryDirectory() as folder:
        flags = [f"--model={SMOLLM2}", "--max-beam-width=1024"]
        for size in args.sizes:
            (path := Path(folder, str(size))).write_text("\n".join(choices[:size]))
            flags.append(f"--choice-list={size}={path}")
        started = time.perf_counter()
        with running_server(*flags) as server, livebeam.Client(server.address) as client:
            print(f"{processor()}. The server started in {time.perf_counter() - started:.0f} s.")
            ours("Hello.", choices=choices[:middle])  # which the server then remembers
            contenders |= {} if args.no_peers else peers(choices[:middle])
            print_table(["", "median (s)", "each round", "rows"], timings(contenders))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("measure", choices=["retrieval", "speed"])
    parser.add_argument("--every", type=int, default=1, help="take every Nth source")
    parser.add_argument("--widths", type=int, nargs="*", help="for speed: those without a list")
    parser.add_argument("--exhaustive", action="store_true", help="add a row for it")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sizes", type=int, nargs=3, default=[1000, 100_000, 1_000_000])
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    if args.widths is None:
        args.widths = [1, 10, 100] if args.measure == "retrieval" else [64, 256, 1024]
    (retrieval if args.measure == "retrieval" else speed)(args)


if __name__ == "__main__":
    main()
