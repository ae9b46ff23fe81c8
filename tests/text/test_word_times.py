"""From tokens and their attention to words with times."""

from itertools import combinations_with_replacement, pairwise

import numpy as np
import pytest
from hypothesis import given, strategies

from livebeam_server.common.source import AudioSource
from livebeam_server.speech.spoken_words import spoken_words
from livebeam_server.speech.word_times import Timer, warp
from tests.models.tiny_whisper import sound


@pytest.mark.parametrize(
    ("tokens", "words"),
    [
        (" He|llo|,| it|'s| 3|.|5|%|.", " Hello,| it's| 3.5%."),
        (' (|so|)| "|no|"| -| yes', ' (so)| "no"| - yes'),
        (" «| Bien| ?| »| Oui| !", " « Bien ? »| Oui !"),
        ("我们|是|，|「|AI|」|。|好", "我们|是，|「AI」。|好"),
        ("ก|ี|น|ะ", "กี|น|ะ"),
        (" ...", " ..."),
    ],
)
def test_words_keep_their_spaces_and_punctuation(tokens, words):
    found = spoken_words([token.encode() for token in tokens.split("|")])
    assert "|".join(word.text for word in found) == words


def test_a_character_is_never_cut_and_punctuation_takes_no_time():
    pieces = [bytes([byte]) for byte in "猫が。".encode()]
    assert spoken_words(pieces) == [
        ("猫", slice(0, 3), slice(0, 3)),
        ("が。", slice(3, 9), slice(3, 6)),
    ]


@given(strategies.lists(strategies.sampled_from([b"", b" ", b" a", b".", b"\xe7", b"\x8c\xab"])))
def test_every_token_is_in_one_word(pieces):
    words = spoken_words(pieces)
    assert [piece for word in words for piece in pieces[word.tokens]] == pieces
    assert "".join(word.text for word in words) == b"".join(pieces).decode(errors="ignore")


@pytest.mark.parametrize("to_the_end", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_warping_finds_the_best_path(seed, to_the_end):
    gains = np.random.default_rng(seed).normal(size=(4, 7))

    def gain(edges):
        return sum(row[a:b].sum() for row, (a, b) in zip(gains, pairwise(edges), strict=True))

    paths = [(0, *ends) for ends in combinations_with_replacement(range(8), 4)]
    best = max(gain(path) for path in paths if path[-1] == 7 or not to_the_end)
    assert gain(warp(gains, to_the_end=to_the_end)) == pytest.approx(best)


def test_a_token_does_not_stretch_over_a_pause():
    pcm = bytes(16000) + sound(1) + bytes(32000) + sound(0.5) + bytes(16000)
    attention = np.zeros((4, 200), np.float32)
    for token, (start, end) in enumerate([(0, 50), (50, 120), (120, 160), (160, 200)]):
        attention[token, start:end] = np.linspace(0.01, 0.02, end - start)
    starts, ends, peaks = Timer(AudioSource(pcm, 200)).times(attention, ended=True)
    assert starts[:3] == pytest.approx([0.5, 1, 2.5]) and ends[:3] == pytest.approx([1, 1.5, 3])
    assert peaks == pytest.approx([0.98, 2.38, 3.18, 3.98])
