"""The transducer's search, against plain and slow versions that know nothing of the cache."""

from collections import defaultdict
from functools import cache
from os.path import commonprefix

import numpy as np
import pytest

from livebeam_server.common.model import Prediction, Query
from livebeam_server.search import transducer
from livebeam_server.search.options import SearchOptions
from livebeam_server.search.protocol import CHAINED, Expansion
from livebeam_server.search.task import Task, Transduction
from livebeam_server.search.vocabulary import Vocabulary
from livebeam_server.speech.features import normalized_log_mel
from tests.models.tiny import loaded_from
from tests.models.tiny_parakeet import DURATIONS, save_parakeet
from tests.models.tiny_whisper import outcomes_of, segment_of, sound


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_parakeet(tmp_path_factory.mktemp("parakeet"))


def joint_of(folder, source):
    """The probabilities of tokens and of durations. It reads all the tokens again each time."""
    own = loaded_from(folder)
    roots, slots, context = own.cache.allocate([source], [0])
    sum(own.model.encode_audio(normalized_log_mel(source, 32), slots, context))

    @cache
    def joint(tokens, frame):
        read = np.array([own.card.start_token, *tokens], np.int32)
        contexts = own.cache.extend(np.array(roots + [CHAINED] * len(tokens), np.int32))
        query = Query(1, whole=np.array([len(tokens)]), frames=np.full(len(read), frame))
        prediction = own.model.step(read, *contexts, query)
        own.cache.free_dead_branches(np.array(roots))
        odds = np.exp(prediction.whole_log_probs[0]) * own.vocabulary.is_allowed
        return odds, np.exp(prediction.durations[-1].astype(float))

    return joint


def plain_beam(joint, frames, width, blank):
    mass = {((), 0): 1.0}  # by tokens and frame
    while (now := min(frame for _, frame in mass)) < frames:
        grown = defaultdict(float, {key: p for key, p in mass.items() if key[1] > now})
        for (tokens, frame), p in mass.items():
            if frame == now:
                odds, durations = joint(tokens, now)
                for token in np.argsort(-odds)[:width].tolist():
                    for duration, q in zip(DURATIONS, durations, strict=True):
                        if q >= durations.max() * np.exp(-4):
                            after = tokens if token == blank else (*tokens, token)
                            to = min(now + max(duration, token == blank), frames)
                            grown[after, to] += p * odds[token] * q
        totals = defaultdict(float)
        for (tokens, _), p in grown.items():
            totals[tokens] += p
        kept = sorted(totals, key=totals.get, reverse=True)[:width]
        mass = {key: p for key, p in grown.items() if key[0] in kept}
    return [([*tokens, blank], np.log(totals[tokens])) for tokens in kept]


@pytest.mark.parametrize("width", [2, 5])
def test_beams_in_one_batch_are_those_of_a_plain_version(folder, width):
    loaded, search = loaded_from(folder), {"beam_width": width, "n_best": width, "max_tokens": 99}
    segments = [segment_of(loaded, sound(0.5 + seed / 3, seed), search=search) for seed in range(4)]
    for segment, found in zip(segments, outcomes_of(loaded, segments), strict=True):
        joint, frames = joint_of(folder, segment.source), segment.source.cost
        tokens, log_probs = zip(*plain_beam(joint, frames, width, segment.prompt[0]), strict=True)
        assert [one.tokens for one in found.hypotheses] == [*tokens]
        assert [one.log_prob for one in found.hypotheses] == pytest.approx(log_probs, abs=1e-3)
    assert loaded.cache.used == 0


def searched(joint, pieces, frames, durations, likely=(), **options):
    """The last piece is the blank. A state is an index into the sequences that have been read."""
    vocabulary, blank, read = Vocabulary(pieces, [len(pieces) - 1]), len(pieces) - 1, [()]
    transduction = Transduction(frames, 0.08, durations, likely)
    task = Task(SearchOptions(**options), vocabulary, [blank], transduction=transduction, state=0)
    search, shown = transducer.TransducerSearch(vocabulary), []
    search.join([task])
    while len(search):
        rows, first = search.rows(), len(read)
        read += [
            read[s] + (t,) * (t != blank)
            for s, t in zip(rows.states, rows.tokens.tolist(), strict=True)
        ]
        answers = [joint(tokens, rows.frames[row]) for row, tokens in enumerate(read[first:])]
        odds, lasting = (np.log(column) for column in zip(*answers, strict=True))
        best = np.argsort(-odds, axis=1)
        prediction = Prediction(
            best, np.take_along_axis(odds, best, 1), None, None, durations=lasting
        )
        search.advance(Expansion(np.arange(first, len(read)), prediction))
        shown += [[one.text for one in view.beam] for view in search.show()]
    return task, shown


@pytest.mark.parametrize("seed", range(5))
def test_a_wide_beam_sums_every_alignment_and_spelling_of_a_text(seed):
    pieces, durations, exact = [b"a", b"aa", b"b", b""], (1, 2), defaultdict(float)

    def joint(tokens, frame):
        random = np.random.default_rng([seed, frame, len(tokens), *tokens])
        return random.dirichlet([2] * 4), (random.dirichlet([1, 1]) + 0.5) / 2

    def follow(tokens, frame, p):
        if frame >= 3:
            exact[b"".join(pieces[token] for token in tokens)] += p
            return
        odds, lasting = joint(tokens, frame)
        for token, at in np.ndindex(4, 2):
            after = tokens + (token,) * (token < 3)
            follow(after, frame + durations[at], p * odds[token] * lasting[at])

    follow((), 0, 1.0)
    task, _ = searched(joint, pieces, 3, durations, beam_width=64)
    found = {task.vocabulary.text(one.tokens): np.exp(one.log_prob) for one in task.finished}
    assert len(found) == len(task.finished) and found == pytest.approx(exact)


@pytest.mark.parametrize("width", [1, 3])
def test_a_model_that_never_moves_on_is_stopped_within_its_reservation(width):
    def joint(tokens, frame):
        return np.array([0.5, 0.3, 0.2]), np.array([0.99, 0.01])

    task, _ = searched(joint, [b"a", b"b", b""], 5, (0, 1), beam_width=width, max_tokens=20)
    assert len(task.finished[0].tokens) <= 20 and task.steps <= transducer.most_steps(5, 20)
    # A long text is improbable, so only greedy search is lost in it.
    assert task.stop_reason.name == ("MAX_TOKENS" if width == 1 else "STOP_RULE")


@pytest.mark.parametrize("seed", range(10))
def test_what_all_hypotheses_share_is_final(seed):
    def joint(tokens, frame):
        random = np.random.default_rng([seed, frame, *tokens[-1:]])
        return random.dirichlet([0.3] * 4) + 1e-9, random.dirichlet([0.3, 1, 1]) + 1e-9

    task, shown = searched(joint, [b"a", b"b", b"c", b""], 30, (0, 1, 2), beam_width=3)
    shared = list(map(commonprefix, filter(None, shown)))
    texts = [task.vocabulary.text(one.tokens) for one in task.finished]
    assert any(shared) and all(text.startswith(start) for text in texts for start in shared)


@pytest.mark.parametrize(
    ("likely", "expected"),
    [
        ((), b" Katherine came"),
        (("Kathryn",), b" Kathryn came"),
        (("kathryn came",), b" Kathryn came"),
        (("Kathrynne", "ryn", "Kathryn left"), b" Katherine came"),
    ],
)
def test_a_likely_word_wins_only_if_it_is_written_whole(likely, expected):
    pieces = [b" Kath", b"erine", b"ryn", b" came", b""]
    script = [
        [0.96, 0.01, 0.01, 0.01, 0.01],
        [0.01, 0.9, 0.07, 0.01, 0.01],
        [0.01, 0.01, 0.01, 0.96, 0.01],
    ]

    def joint(tokens, frame):
        return np.array(script[frame]), np.array([1.0])

    task, _ = searched(joint, pieces, 3, (1,), likely, beam_width=4)
    assert task.vocabulary.text(task.finished[0].tokens) == expected
