"""A model's prompts, for a back end to rehearse with."""

from itertools import islice

from livebeam_server.backends.network import Cue
from livebeam_server.models.card import Card

_MOST = 200  # of the 40,000 that a model of many languages may have


def cues_of(card: Card) -> list[Cue]:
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
