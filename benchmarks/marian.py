"""A seeded stand-in for OPUS-MT, whose vocabulary is nearly twice t5-small's."""

import json
from pathlib import Path

import sentencepiece
import torch
import transformers

from benchmarks.data import BUILD, quality_set


def seeded_marian(data: Path) -> Path:
    """Random weights in the shape of OPUS-MT's English to German model."""
    folder, size = BUILD / "marian", 58101
    if (folder / "config.json").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    pieces = folder / "pieces.model"
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(quality_set(data) + quality_set(data, "de")),
        model_prefix=pieces.with_suffix(""),
        vocab_size=8000,
        minloglevel=2,
    )
    trained = sentencepiece.SentencePieceProcessor(str(pieces)).id_to_piece(list(range(3, 8000)))
    fillers = (f"▁w{number}" for number in range(size - len(trained) - 3))
    names = ["</s>", "<unk>", *trained, *fillers, "<pad>"]
    (folder / "pieces.json").write_text(json.dumps({name: at for at, name in enumerate(names)}))
    files = map(str, (pieces, pieces, folder / "pieces.json"))
    transformers.MarianTokenizer(*files, source_lang="en", target_lang="de").save_pretrained(folder)
    shape = {"layers": 6, "attention_heads": 8, "ffn_dim": 2048}
    config = transformers.MarianConfig(
        **{f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in shape.items()},
        vocab_size=size,
        d_model=512,
        max_position_embeddings=512,
        activation_function="swish",
        scale_embedding=True,
        pad_token_id=size - 1,
        decoder_start_token_id=size - 1,
    )
    torch.manual_seed(0)
    transformers.MarianMTModel(config).save_pretrained(folder)
    return folder
