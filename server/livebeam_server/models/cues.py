"""A model's prompts, for a back end to rehearse with."""

from itertools import islice

from livebeam_server.backends.network import Cue
from livebeam_server.models.card import Card

_MOST = 200  # of the 40,000 that a model of many languages may have


def cues_of(card: Card) -> list[Cue]:
    if model := card.language_model:
        # After the first token of its chat template, a model goes on to write a whole chat.
        chat = [part for part in model.chat[:1] if isinstance(part, int)]
        return [
            Cue(output_start=model.raw_start[0].tokens),
            Cue(output_start=(*chat,) or card.end_tokens[:1]),
        ]
    pairs = islice(card.prompts, 0, None, 1 + len(card.prompts) // _MOST)
    return [
        Cue(
            prompt.tokens_before,
            prompt.text.rstrip(),
            prompt.tokens_after,
            (card.start_token, *prompt.forced_start),
        )
        for prompt in (*map(card.prompt, pairs), card.raw_prompt)
    ]
