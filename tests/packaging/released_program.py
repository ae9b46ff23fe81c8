"""A program as one was written for the first release. It prints, as JSON, what the SDK gave it."""

import asyncio
import json
import sys

import livebeam

ADDRESS = sys.argv[1]
GERMAN = {"target_language": "de"}
HOUSE = "The house is small."


def failure(call):
    try:
        call()
    except livebeam.LivebeamError as error:
        return [type(error).__name__, error.reason, error.field]


async def stream_asynchronously():
    async with livebeam.AsyncClient(ADDRESS) as client, client.stream(HOUSE, **GERMAN) as stream:
        return "".join([update.settled async for update in stream])


with livebeam.Client(ADDRESS) as client:
    server = client.describe()
    with client.stream(f"{HOUSE}\nThank you.", **GERMAN, preset="live", detail="trace") as stream:
        updates = list(stream)
    result = client.translate(HOUSE, **GERMAN, n_best=2, max_lag="off").results[0]
    tokens = [token.id for token in result.hypotheses[0].tokens]
    likelihood = client.likelihood(HOUSE, tokens, **GERMAN).log_probability
    steering = [
        {"prefix": "Dieses"},
        {"glossary": {"house": "Gebäude"}},
        {"banned_phrases": ["klein"]},
    ]
    candidates, references = ["the cat sat on"] * 30, [["the cat sat on the mat"]] * 30
    scores = client.score(candidates, references, metrics=["bleu", "prf"], worst=1, explain=True)
    seen = {
        "languages": list(server.models[0].language_pairs[0].target_languages),
        "defaults": [server.models[0].defaults.beam_width, server.presets["live"].max_lag],
        "stream": "".join(update.settled for update in updates),
        "traced": all(update.message.trace for update in updates),
        "async": asyncio.run(stream_asynchronously()),
        "many": [one.text for one in client.translate_many([HOUSE, "", HOUSE], **GERMAN)],
        "words": [word.text for word in result.hypotheses[0].words],
        "n_best": len(result.hypotheses),
        "likelihood": abs(likelihood - result.hypotheses[0].log_probability) < 1e-3,
        "steered": [client.translate(HOUSE, **GERMAN, **one).text for one in steering],
        "scores": [round(scores.bleu.score, 1), scores.prf.precision],
        "explained": [list(scores.segments[0]), len(scores.segments[0].explanation.ngrams)],
        "p_value": client.compare([candidates, candidates], references)[1].bleu.p_value,
        "failures": [
            failure(lambda: client.translate(HOUSE, **GERMAN, beam_width=0)),
            failure(lambda: client.translate(HOUSE, target_language="fi")),
            failure(lambda: client.translate("word " * 2000, **GERMAN, split=False)),
        ],
    }
print(json.dumps(seen))
