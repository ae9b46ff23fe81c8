"""Checks that Whisper in float32, with the 30 s window, gives transformers' tokens on LibriSpeech.

python -m benchmarks.speech_tokens [--model openai/whisper-base] [--kept FILE]
"""

import json
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import livebeam
from benchmarks.data import BUILD, parser_for, private_client
from benchmarks.recordings import clips as librispeech

WIDTH = 4
SHARE = 57 / 60  # of the clips that must agree


def tokens_of_transformers(model: str, clips: Sequence[bytes]) -> list[list[int]]:
    """Without the prompt and the end token."""
    import numpy as np
    from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

    network = WhisperForConditionalGeneration.from_pretrained(model)
    extract = WhisperFeatureExtractor(network.config.num_mel_bins)
    tokens = []
    for pcm in clips:
        samples = np.frombuffer(pcm, "<i2") / 32768
        features = extract(samples, sampling_rate=16000, return_tensors="pt").input_features
        output = network.generate(features, language="en", task="transcribe", num_beams=WIDTH)
        tokens.append([t for t in output[0].tolist() if t < network.config.eos_token_id])
    return tokens


def our_tokens(client: livebeam.Client, pcm: bytes) -> list[int]:
    # The rule is that of transformers' default, early_stopping=False.
    with client.stream(
        audio=pcm, raw=True, source_language="en", beam_width=WIDTH, stop_rule="converged"
    ) as stream:
        *_, last = stream
    best = last.result.hypotheses[0]
    return [token.id for token in best.tokens][: None if best.truncated else -1]


def main() -> int:
    parser = parser_for(__doc__, needs="speech")
    parser.add_argument("--model", default="openai/whisper-base")
    parser.add_argument("--kept", type=Path, help="a file for transformers' tokens, which are slow")
    args = parser.parse_args()
    recordings = librispeech(args.data)
    clips = [one.pcm for one in recordings]
    kept = args.kept or BUILD / f"speech-tokens-{args.model.replace('/', '--')}.json"
    same = 0
    with private_client(args.model, "float32") as client, ThreadPoolExecutor(6) as pool:
        found = pool.map(partial(our_tokens, client), clips)
        if not kept.exists():
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_text(json.dumps(tokens_of_transformers(args.model, clips)))
        for one, ours, theirs in zip(recordings, found, json.loads(kept.read_text()), strict=True):
            same += ours == theirs
            if ours != theirs:
                print(f"{one.name}\n  ours   {ours}\n  theirs {theirs}", flush=True)
    print(f"float32 gives transformers' tokens on {same} of {len(clips)} clips")
    return 0 if clips and same >= SHARE * len(clips) else 1


if __name__ == "__main__":
    sys.exit(main())
