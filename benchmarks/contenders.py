"""livebeam and its peers, each given the same sentences, width and stop rule, from text to text."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import ctranslate2
import psutil
import transformers

from benchmarks.data import BUILD, MODEL, PROMPT
from livebeam_server.service.cores import usable_cores


@dataclass(frozen=True)
class Work:
    model: str = MODEL
    prompt: str = PROMPT
    width: int = 4
    min_tokens: int = 0
    max_tokens: int = 256
    target: str = "de"

    @property
    def name(self) -> str:
        return Path(self.model).name


def seconds(action: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


class Livebeam:
    """A server, measured by `livebeam load` on the same cores, with every step streamed."""

    def __init__(self, model: str = MODEL, *flags: str) -> None:
        command = [sys.executable, "-m", "livebeam_server", "--private", "--model", model, *flags]
        self._process = subprocess.Popen(
            [*command, "--listen", "127.0.0.1:0"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self._process.stdout
        self.address = self._process.stdout.readline().decode().strip()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def load(self, work: Work, sources: Sequence[str], *flags: object) -> dict[str, Any]:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            print(*sources, sep="\n", file=file, flush=True)
            command = [
                *(sys.executable, "-m", "livebeam", "load", "--server", self.address, "--json"),
                *("-i", file.name, "--requests", len(sources), "--fail-above", "failed=0"),
                *("--to", work.target, "--no-split", "--no-protect"),
                *("--stop-rule", "count", "--beam-width", work.width),
                *("--min-tokens", work.min_tokens, "--max-tokens", work.max_tokens, *flags),
            ]
            return json.loads(subprocess.check_output(list(map(str, command))))["runs"][0]

    def rate(self, work: Work, sources: Sequence[str], *flags: object, streams: int = 32) -> float:
        return self.load(work, sources, "--concurrency", streams, *flags)["requests_per_second"]

    def peak_megabytes(self) -> float:
        """The sum of each of its processes' highest resident size."""
        server = psutil.Process(self._process.pid)
        lines = [
            line
            for process in (server, *server.children(recursive=True))
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines()
        ]
        return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e6


class CTranslate2:
    def __init__(self, work: Work, workers: int = 1, batch: int = 32) -> None:
        folder = BUILD / f"ctranslate2-{work.name}"
        if not folder.exists():
            ctranslate2.converters.TransformersConverter(work.model).convert(str(folder))
        threads = usable_cores() // workers
        self.work, self.workers, self.batch = work, workers, batch
        self.settings = f"inter_threads {workers}, intra_threads {threads}, batches of {batch}"
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(work.model)
        self._translator = ctranslate2.Translator(
            str(folder), compute_type="int8", inter_threads=workers, intra_threads=threads
        )
        self.translate(["Hello."] * workers)

    def translate(self, sources: list[str]) -> list[str]:
        work, tokenizer = self.work, self._tokenizer
        encoded = tokenizer([work.prompt + source for source in sources]).input_ids
        results = self._translator.translate_batch(
            [tokenizer.convert_ids_to_tokens(ids) for ids in encoded],
            max_batch_size=self.batch,  # it sorts by length
            beam_size=work.width,
            patience=1,  # the `count` stop rule
            length_penalty=1,
            min_decoding_length=max(work.min_tokens, 1),
            max_decoding_length=work.max_tokens,
        )
        outputs = [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]
        return _texts(tokenizer, outputs)


class Transformers:
    def __init__(self, work: Work, batch: int = 16) -> None:
        self._work, self._batch = work, batch
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(work.model)
        self._model = transformers.AutoModelForSeq2SeqLM.from_pretrained(work.model)

    def tokens(self, sources: list[str]) -> list[list[int]]:
        """Without the start token or padding. Batches are of sentences of like length."""
        order, outputs = sorted(range(len(sources)), key=lambda at: len(sources[at])), {}
        end = self._tokenizer.eos_token_id
        for start in range(0, len(order), self._batch):
            batch = order[start : start + self._batch]
            texts = [self._work.prompt + sources[at] for at in batch]
            generated = self._model.generate(
                **self._tokenizer(texts, return_tensors="pt", padding=True),
                num_beams=self._work.width,
                early_stopping=True,
                length_penalty=1.0,
                max_new_tokens=self._work.max_tokens,
            )
            for at, (_, *tokens) in zip(batch, generated.tolist(), strict=True):
                outputs[at] = tokens[: tokens.index(end) + 1] if end in tokens else tokens
        return [outputs[at] for at in range(len(sources))]

    def translate(self, sources: list[str]) -> list[str]:
        return _texts(self._tokenizer, self.tokens(sources))


def _texts(tokenizer: Any, outputs: list[list[int]]) -> list[str]:
    return tokenizer.batch_decode(
        outputs, skip_special_tokens=True, clean_up_tokenization_spaces=False
    )
