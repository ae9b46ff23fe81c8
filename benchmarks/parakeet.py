"""Parakeet beside transformers: the same tokens, errors by precision and width, and speed on files.

python -m benchmarks.parakeet [CASE ...] [--model ID] [--rounds N] [--clips N]

For live speech, run `python -m benchmarks.speech live sessions --model ID`.
"""

import json
import re
import statistics
from argparse import Namespace
from collections import Counter
from functools import cache, partial

import numpy as np
import torch
import transformers

import livebeam
from benchmarks.contenders import Livebeam, seconds
from benchmarks.data import BUILD, parser_for, print_table, private_client, processor, quality_set
from benchmarks.recordings import Recording, clips, fleurs, join, joined
from benchmarks.speech import side_by_side, transcribe, wer
from livebeam.sdk.sound import BYTES_PER_SECOND
from livebeam_server.service.cores import usable_cores

_LIKELY = 40  # words for each clip, most of which are not in it


@cache
def _peer(model: str) -> tuple:
    network = transformers.ParakeetForTDT.from_pretrained(model).eval()
    return network, transformers.ParakeetFeatureExtractor(network.encoder.config.num_mel_bins)


def their_tokens(model: str, sounds: list[bytes]) -> list[list[int]]:
    """For one batch, greedily, without blanks."""
    network, extract = _peer(model)
    samples = [np.frombuffer(pcm, "<i2") / 32768 for pcm in sounds]
    with torch.inference_mode():
        inputs = extract(samples, sampling_rate=16000, return_tensors="pt")
        output = network.generate(**inputs, max_new_tokens=4000)
    unwritten = network.config.blank_token_id, network.config.pad_token_id
    return [[token for token in row if token not in unwritten] for row in output.sequences.tolist()]


def tokens(args: Namespace) -> None:
    def ours(clip: Recording) -> list[int]:
        with client.stream(audio=clip.pcm, raw=True) as stream:
            *_, last = stream
        return [token.id for token in last.result.hypotheses[0].tokens[:-1]]

    own = clips(args.data)[: args.clips]
    kept = BUILD / f"speech-tokens-{args.model.replace('/', '--')}-{len(own)}.json"
    if not kept.exists():
        kept.write_text(json.dumps([their_tokens(args.model, [one.pcm])[0] for one in own]))
    with private_client(args.model, "float32") as client:
        same = sum(map(list.__eq__, side_by_side(ours, own, 4), json.loads(kept.read_text())))
    print(f"float32 gives transformers' tokens on {same} of {len(own)} clips\n")


def errors(args: Namespace) -> None:
    sets, rows = [read(args.data)[: args.clips] for read in (clips, fleurs, joined)], []
    for precision, widths in (("int8", (1, 4)), ("float32", (1,))):
        with private_client(args.model, precision) as client:
            for width in widths:
                work = partial(transcribe, client, beam_width=width)
                own = sets if precision == "int8" else sets[:2]
                scores = [wer(client, side_by_side(work, one, 4), one) for one in own]
                rows.append([precision, width, *scores])
    print_table(["WER", "width", "LibriSpeech", "FLEURS", "LibriSpeech, joined"], rows)


def files(args: Namespace) -> None:
    """transformers reads the file in pieces of 28 s, in the batches that suit it best."""
    whole, piece = join("all", clips(args.data)[: args.clips // 2 + 1]), 28 * BYTES_PER_SECOND
    pieces = [whole.pcm[at : at + piece] for at in range(0, len(whole.pcm), piece)]

    def theirs(batch: int) -> None:
        for at in range(0, len(pieces), batch):
            their_tokens(args.model, pieces[at : at + batch])

    their_tokens(args.model, pieces[:1])
    batch = min((1, 4), key=partial(seconds, theirs))
    with Livebeam(args.model) as server, livebeam.Client(server.address) as client:
        transcribe(client, clips(args.data)[0])
        pairs = [
            (seconds(transcribe, client, whole), seconds(theirs, batch)) for _ in range(args.rounds)
        ]
        memory = server.peak_megabytes()
    ratios = [other / own for own, other in pairs]
    speeds = (f"{whole.seconds / statistics.median(side):.1f}" for side in zip(*pairs, strict=True))
    spread = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    titles = ["", "livebeam", f"transformers, batches of {batch}", "ratio"]
    print_table(titles, [["seconds of audio a second", *speeds, spread]])
    print(f"Peak resident memory of the server: {memory:.0f} MB\n")


def likely(args: Namespace) -> None:
    """A rare word is one that NTREX's English lacks. Each clip gets its own, and other clips'."""

    def words(text: str) -> list[str]:
        return re.findall(r"[a-z]+", text.lower())

    own, common = clips(args.data)[: args.clips], set(words(" ".join(quality_set(args.data))))
    rare = [[word for word in words(clip.text) if word not in common] for clip in own]
    lists = [[word for one in (rare * 2)[at:] for word in one][:_LIKELY] for at in range(len(own))]
    rows = []
    with private_client(args.model) as client:
        for name, given in (("none", [[]] * len(own)), (_LIKELY, lists)):
            pairs = list(zip(own, given, strict=True))
            texts = side_by_side(lambda p: transcribe(client, p[0], likely_words=p[1]), pairs, 4)
            written = zip(rare, texts, strict=True)
            missed = sum((Counter(one) - Counter(words(text))).total() for one, text in written)
            rows.append([name, f"{missed} of {sum(map(len, rare))}", wer(client, texts, own)])
    print_table(["likely words", "rare words missed", "WER"], rows)


CASES = {case.__name__: case for case in (tokens, errors, files, likely)}

if __name__ == "__main__":
    parser = parser_for(__doc__, needs="speech")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--model", default="nvidia/parakeet-tdt-0.6b-v3")
    parser.add_argument("--rounds", type=int, default=3, help="of `files`")
    parser.add_argument("--clips", type=int, default=60)
    arguments = parser.parse_args()
    BUILD.mkdir(parents=True, exist_ok=True)
    print(f"{arguments.model} on {usable_cores()} cores of {processor()}\n")
    for case in arguments.cases or CASES:
        CASES[case](arguments)
