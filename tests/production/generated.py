"""Seeded requests of every shape: extreme numbers, odd Unicode, unknown enum values, bad bytes."""

import math
import random
from collections import Counter

import grpc
from google.protobuf.descriptor import FieldDescriptor

from livebeam.v1 import decoding_pb2, scoring_pb2, service_pb2
from tests.production.operating import PATIENCE, SERVICE

CLEAN = {"OK", "INVALID_ARGUMENT", "NOT_FOUND", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION"}

_TEXTS = [
    *("", " ", "\n\r\n", "\0", "a", "Hi.", "Haus", "de", "en", "bleu", "chrf", "off", "live"),
    *("</s>", "<pad>", "<extra_id_0>", "▁", "%s {0}", "\x1b[2J", "\u202eabc", "\ufeff", "\uffff"),
    *(
        "e\u0301" * 9,
        "\u0301",
        "👩\u200d👩\u200d👧",
        "\U0010ffff",
        "家は小さい。",
        "مرحبا",
        "ﷺ",
        "İß",
    ),
    *("a\u2028b\x85c", "...!?", "x" * 300),
]
_VALUES = {
    FieldDescriptor.TYPE_STRING: _TEXTS,
    FieldDescriptor.TYPE_BYTES: [b"", b"\0", b"\n\x02\n\0", b"\xff" * 99],
    FieldDescriptor.TYPE_BOOL: [False, True],
    FieldDescriptor.TYPE_ENUM: [0, 1, 2, 3, 99, -1],
    FieldDescriptor.TYPE_INT32: [0, 1, 1, 2, 2, 3, -1, -2, 65, 2**31 - 1, -(2**31)],
    FieldDescriptor.TYPE_UINT64: [0, 1, 2**64 - 1],
    FieldDescriptor.TYPE_DOUBLE: [0, -0.0, 0.5, 1, -1, 10, -10, 5e-324, 1e308, math.inf, math.nan],
}
# Sound and cheap, so that what is changed in them gets past the first checks.
_SMALL = {"max_tokens": 4, "beam_width": 2, "exhaustive_budget": 8}
_GERMAN = {"target_language": "de"}
_STARTS = {
    "Decode": decoding_pb2.DecodeRequest(text="Hi.", text_options=_GERMAN, search=_SMALL),
    "Translate": decoding_pb2.TranslateRequest(texts=["Hi."], text_options=_GERMAN, search=_SMALL),
    "Likelihood": decoding_pb2.LikelihoodRequest(
        pairs=[{"source": "Hi.", "translation": "Hallo."}], text_options=_GERMAN
    ),
    "Score": scoring_pb2.ScoreRequest(
        systems=[{"candidates": ["a b"]}], references=[{"texts": ["a c"]}]
    ),
    "Detect": service_pb2.DetectRequest(texts=["Hello."]),
    "Describe": service_pb2.DescribeRequest(),
}


def send_generated(address, count, seed, oversize_bytes):
    """How many ended with each status, and the requests whose end was not clean."""
    chance, codes, unclean = random.Random(seed), Counter(), []
    with grpc.insecure_channel(address) as channel:
        for number in range(count):
            (method,) = chance.choices(list(_STARTS), [8, 4, 3, 4, 2, 1])
            request = bytes(oversize_bytes) if number % 100 == 50 else _request(method, chance)
            code = _status(channel, method, request)
            codes[code] += 1
            if code not in CLEAN:
                unclean.append((code, method, request[:300]))
    return codes, unclean


def _request(method, chance):
    message = type(_STARTS[method])()
    message.CopyFrom(_STARTS[method])
    for _ in range(chance.randint(1, 3)):
        _change(message, chance)
    data = bytearray(message.SerializeToString())
    if chance.random() < 0.2:
        place = chance.randrange(len(data) + 1)
        data[place : place + chance.choice([0, 1, 99])] = chance.randbytes(chance.randrange(4))
    return bytes(data)


def _change(message, chance):
    fields = message.DESCRIPTOR.fields
    if not fields:
        return
    weights = [len(field.message_type.fields) if field.message_type else 2 for field in fields]
    (field,) = chance.choices(fields, weights)
    held = getattr(message, field.name)
    if field.message_type and field.is_repeated:
        _change(held[0] if held and chance.random() < 0.7 else held.add(), chance)
    elif field.message_type:
        _change(held, chance)
    elif not field.is_repeated:
        setattr(message, field.name, chance.choice(_VALUES[field.type]))
    else:
        del held[: chance.randrange(2)]
        held.append(chance.choice(_VALUES[field.type]))


def _status(channel, method, request):
    try:
        replies = list(channel.unary_stream(f"{SERVICE}/{method}")(request, timeout=PATIENCE))
    except grpc.RpcError as error:
        return error.code().name
    items = []
    if method == "Translate":
        items = decoding_pb2.TranslateResponse.FromString(replies[0]).translations
    if method == "Likelihood":
        items = decoding_pb2.LikelihoodResponse.FromString(replies[0]).likelihoods
    return "INTERNAL" if any(item.error.reason == "INTERNAL" for item in items) else "OK"
