"""Tiny seeded language models, written without PyTorch."""

import numpy as np
from safetensors.numpy import save_file

from tests.models import tiny

CONTEXT = 400
# <s> opens a turn, and </s> ends it.
CHAT = (
    "{% for message in messages %}<s>{{ message.role }}\n{{ message.content }}{{ eos_token }}"
    "{% endfor %}{% if add_generation_prompt %}<s>assistant\n{% endif %}"
)


def save_llama(folder, chat=CHAT, width=32, depth=2, size=0, **config):
    folder.mkdir(exist_ok=True)
    size = max(size, len(tiny.byte_level_vocabulary(folder)))
    shapes = {"embed_tokens": (size, width), "norm": (width,)}
    for layer in (f"layers.{at}" for at in range(depth)):
        projections = {
            **{f"self_attn.{part}": (width, width) for part in "qo"},
            **{f"self_attn.{part}": (width // 2, width) for part in "kv"},
            **{"mlp.gate": (48, width), "mlp.up": (48, width), "mlp.down": (width, 48)},
        }
        shapes |= {f"{layer}.{name}_proj": shape for name, shape in projections.items()}
        shapes |= {f"{layer}.{name}_layernorm": (width,) for name in ("input", "post_attention")}
    random = np.random.default_rng(0)
    weights = {
        f"model.{name}.weight": random.normal(len(shape) == 1, 2 / width**0.5, shape).astype("f")
        for name, shape in shapes.items()
    }
    save_file(weights, folder / "model.safetensors")
    shape = {
        "model_type": "llama",
        "vocab_size": size,
        "hidden_size": width,
        "intermediate_size": 48,
        "num_hidden_layers": depth,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "max_position_embeddings": CONTEXT,
        "tie_word_embeddings": True,
    }
    tiny.write_json(folder / "config.json", shape | config)
    generation = {"eos_token_id": 2, "max_new_tokens": 12, "max_length": 3, "num_beams": 3}
    tiny.write_json(folder / "generation_config.json", generation)
    names = {"bos_token": "<s>", "eos_token": {"content": "</s>"}, "chat_template": chat}
    tiny.write_json(folder / "tokenizer_config.json", names)
    return folder
