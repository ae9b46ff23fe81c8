"""Seeded networks, and what they compute by the book: one whole sequence, with no cache."""

import math

import numpy as np

from livebeam_server.backends.network import (
    Activation,
    Block,
    Embedding,
    Heads,
    Layer,
    Linear,
    Network,
    Norm,
    Recurrence,
    Stack,
)

VOCABULARY = 90
# What each shape sets, by the family that it resembles.
SHAPES = {
    "t5": {"encoder": True, "heads": Heads(3, 3, 64), "biased": True},
    "bart": {"encoder": True, "heads": Heads(10, 10, 6), "classic": True},
    "gpt2": {"encoder": False, "heads": Heads(2, 2, 64), "classic": True},
    "llama": {"encoder": False, "heads": Heads(9, 3, 64), "rotary": True, "gated": True},
    "qwen": {"encoder": False, "heads": Heads(4, 1, 128), "rotary": True, "windowed": True},
    "firefox": {"encoder": True, "heads": Heads(2, 2, 48), "classic": True, "recurrent": True},
    "small heads": {"encoder": True, "heads": Heads(9, 3, 32), "biased": True},
    "everything": {"encoder": True, "heads": Heads(6, 2, 20), "rotary": True, "biased": True},
}


def seeded_network(
    encoder,
    heads,
    *,
    biased=False,
    classic=False,
    rotary=False,
    gated=False,
    windowed=False,
    recurrent=False,
):
    random, model, hidden = np.random.default_rng(0), heads.key_width if recurrent else 72, 100

    def normal(*shape):
        return random.standard_normal(shape, np.float32)

    def reader(values):
        return values.copy

    def norm():
        return Norm(1 + normal(model) / 5, normal(model) / 5 if classic else None, 1e-5, classic)

    def head_norm(scale):
        return Norm((1 + normal(heads.size) / 5) * scale, None, 1e-5, False)

    def linear(outputs, inputs, scale=1.0, **settings):
        weight = normal(outputs, inputs) * (scale / inputs**0.5)
        return Linear(reader(weight), normal(outputs) / 9 if classic else None, **settings)

    def enter(outputs, scale=1.0):
        return linear(outputs, model, scale, norm=None if classic else norm())

    def block(outputs, inner, scale=1.0, **settings):
        leave = linear(model, inner, **settings)
        return Block(enter(outputs, scale), leave, norm() if classic else None)

    def layer(crosses):
        width, scale = heads.query_width, 1.2 * heads.size**-0.25
        activation = Activation.SILU if gated else Activation.GELU if classic else Activation.RELU
        return Layer(
            Recurrence(enter(2 * model), norm())
            if recurrent and crosses
            else block(width + 2 * heads.key_width, width, scale),
            block(hidden * (1 + gated), hidden, activation=activation, gated=gated),
            block(width, width, scale) if crosses else None,
            enter(2 * heads.key_width, scale) if crosses else None,
            (head_norm(scale), head_norm(scale)) if windowed else None,
            int(random.choice([0, 7, 12])) if windowed else 0,
        )

    def stack(crosses):
        tokens, positions = reader(normal(VOCABULARY, model)), reader(normal(64, model))
        return Stack(
            Embedding(tokens, 1.5, positions, norm()) if classic else Embedding(tokens),
            [layer(crosses) for _ in range(3)],
            normal(9, heads.queries) if biased else None,
            (100 ** -np.linspace(0, 1, heads.size // 2)).astype("f") if rotary else None,
        )

    aligning = (1, 2) if encoder else ()
    return Network(
        stack(False) if encoder else None, stack(encoder), enter(VOCABULARY), heads, aligning
    )


def normalize(norm, x):
    if norm is None:
        return x
    x = x - x.mean(1, keepdims=True) * norm.centered
    x = x / np.sqrt((x**2).mean(1, keepdims=True) + norm.epsilon) * norm.gain
    return x if norm.bias is None else x + norm.bias


def apply(linear, x):
    x, gate = np.split(x, 2, axis=1) if linear.gated else (x, 1)
    x = (
        gate
        * {
            Activation.NONE: lambda: x,
            Activation.RELU: lambda: x * (x > 0),
            Activation.GELU: lambda: x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2,
            Activation.SILU: lambda: x / (1 + np.exp(-x)),
        }[linear.activation]()
    )
    y = normalize(linear.norm, x) @ linear.weight().T
    return y if linear.bias is None else y + linear.bias


def turn(x, frequencies):
    """x: [positions, size], read as complex numbers."""
    real, imaginary = np.split(x, 2, axis=1)
    turned = (real + 1j * imaginary) * np.exp(1j * np.arange(len(x))[:, None] * frequencies)
    return np.hstack((turned.real, turned.imag))


def attend(heads, queries, entries, bias=None, rotary=None, causal=False, norms=None, window=0):
    """Returns the outputs, and the weights' mean over the heads."""
    offsets = np.arange(len(entries)) - np.arange(len(queries))[:, None]
    parts, outputs, weights = np.split(entries, 2 * heads.keys, axis=1), [], []
    for head, query in enumerate(np.split(queries, heads.queries, axis=1)):
        shared = head * heads.keys // heads.queries
        key, value = parts[shared], parts[heads.keys + shared]
        if norms:
            query, key = map(normalize, norms, (query, key))
        scores = query @ key.T if rotary is None else turn(query, rotary) @ turn(key, rotary).T
        if bias is not None:
            reach = len(bias) // 2
            scores += bias[offsets.clip(-reach, reach) + reach, head]
        odds = (
            np.exp(scores) * (offsets <= 0 if causal else 1) * (offsets > -window if window else 1)
        )
        weights.append(odds / odds.sum(1, keepdims=True))
        outputs.append(weights[-1] @ value)
    return np.hstack(outputs), np.mean(weights, axis=0)


def recur(recurrence, x):
    state, states = 0, []
    for inputs, gates in apply(recurrence.enter, x).reshape(len(x), 2, -1):
        forget = 1 / (1 + np.exp(-gates))
        states.append(state := forget * state + (1 - forget) * inputs)
    return normalize(recurrence.norm_after, x + np.maximum(states, 0))


def run_stack(stack, heads, tokens, causal, encoded=None):
    def add(block, x, inner):
        return normalize(block.norm_after, x + apply(block.leave, inner))

    table, scale, positions, norm = stack.embedding
    x = table()[tokens].astype(float) * scale
    x, looks = normalize(norm, x + positions()[: len(tokens)] if positions else x), []
    for own, feed_forward, cross, projection, *settings in stack.layers:
        if isinstance(own, Recurrence):
            x = recur(own, x)
        else:
            queries, entries = np.split(apply(own.enter, x), [heads.query_width], axis=1)
            inner, _ = attend(
                heads, queries, entries, stack.position_bias, stack.rotary, causal, *settings
            )
            x = add(own, x, inner)
        if cross:
            inner, weights = attend(heads, apply(cross.enter, x), apply(projection, encoded))
            x, looks = add(cross, x, inner), [*looks, weights]
        x = add(feed_forward, x, apply(feed_forward.enter, x))
    return x, looks


def by_the_book(network, source, output):
    """The log-probabilities after each token of `output`, and the alignment weights."""
    heads = network.heads
    encoded = network.encoder and run_stack(network.encoder, heads, source, False)[0]
    x, looks = run_stack(network.decoder, heads, output, True, encoded)
    logits = apply(network.output, x)
    attention = np.mean([looks[at] for at in network.alignment_layers], axis=0) if looks else None
    return logits - np.log(np.exp(logits).sum(1, keepdims=True)), attention
