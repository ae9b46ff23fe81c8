"""A tiny Whisper in a real scheduler."""

import json
from dataclasses import replace
from functools import cache

import pytest

from livebeam_server.backends.int8.backend import NativeBackend
from livebeam_server.common.errors import RequestError
from livebeam_server.engine import encoding
from livebeam_server.engine.scheduler import Scheduler
from livebeam_server.native import _kernels
from livebeam_server.pipelines.transcribe.hearing import heard
from tests.models.tiny import loaded_from
from tests.models.tiny_whisper import outcomes_of, save_whisper, segment_of, sound, token_of

SOUND = sound(1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_whisper(tmp_path_factory.mktemp("whisper"))


@pytest.fixture(scope="module")
def models(folder):
    return cache(lambda precision: loaded_from(folder, precision))


@pytest.fixture
def model(models):
    return models("int8")


@pytest.fixture
def one_slice_a_step(monkeypatch):
    monkeypatch.setattr(encoding, "SECONDS_A_STEP", 0)


def hear(model, pcm=SOUND, **asked):
    segment = segment_of(model, pcm, **asked)
    return heard(model, *outcomes_of(model, [segment]))


def tokens_in(hypothesis):
    return tuple(token for word in hypothesis.words for token in word.tokens)


def timeless(found):
    return found._replace(queue_seconds=0, search_seconds=0)


def test_int8_is_near_float32(models):
    given = tokens_in(hear(models("float32"), search={"min_tokens": 12}).hypotheses[0])
    ours, exact = (
        hear(models(precision), sound(4.5), language="", prefix=given, search={"max_tokens": 1})
        for precision in ("int8", "float32")
    )
    assert ours.language == exact.language
    assert ours.languages == pytest.approx(exact.languages, abs=0.02)
    for one, other in zip(*(h.hypotheses[0].words[:12] for h in (ours, exact)), strict=True):
        assert one.probability == pytest.approx(other.probability, rel=0.15)


def test_results_ignore_the_batch_the_threads_and_the_x86_set(model, one_slice_a_step):
    segments = [
        segment_of(model, SOUND, language="", search={"n_best": 2}),
        segment_of(model, sound(4.1, 1), previous_text="red sun " * 70),
        segment_of(model, sound(0.3, 2), window_seconds=2, prefix=(5, 6), search={"beam_width": 7}),
    ]
    alone = [timeless(*outcomes_of(model, [segment])) for segment in segments]
    best, *others = _kernels.instruction_sets()
    for name in (*(name for name in others if name.startswith("avx")), best):
        NativeBackend(3, name)
        assert list(map(timeless, outcomes_of(model, segments))) == alone


def test_a_detected_language_gives_what_naming_it_gives(model):
    detected = hear(model, language="")
    assert detected == hear(model, language=detected.language)
    named = [hear(model, language=tag) for tag in model.card.speech.languages]
    assert sum(one.languages[one.language] for one in named) == pytest.approx(1)
    assert max(named, key=lambda one: one.languages[one.language]) == detected
    assert hear(model, language="", likely_words=["Straße"])[:3] == detected[:3]


def test_an_english_only_model_with_more_mel_bins(tmp_path):
    model = loaded_from(save_whisper(tmp_path, multilingual=False, mel_bins=128), "int8")
    assert len(segment_of(model, SOUND, language="").prompt) == 2
    assert hear(model, language="")[:2] == ("en", {"en": 1.0})
    with pytest.raises(RequestError, match="does not know"):
        segment_of(model, SOUND, language="de")


def test_a_tuned_models_language_and_task_are_its_prompt(tmp_path):
    config = save_whisper(tmp_path) / "generation_config.json"
    tuned = json.loads(config.read_text()) | {"language": "german", "task": "translate"}
    config.write_text(json.dumps(tuned))
    model = loaded_from(tmp_path)
    expected = [token_of(tmp_path, f"<|{name}|>") for name in ("de", "translate")]
    assert list(segment_of(model, SOUND, language="").prompt[1:3]) == expected
    assert model.card.speech.always_translates


def test_suppressed_tokens_are_never_written(model, folder):
    hypotheses = hear(model, search={"beam_width": 64, "n_best": 64, "max_tokens": 2}).hypotheses
    firsts, seconds = (
        {tokens[at] for tokens in map(tokens_in, hypotheses) if tokens[at:]} for at in (0, 1)
    )
    assert token_of(folder, "Ġtwo") in seconds - firsts
    assert token_of(folder, "Ġone") not in firsts | seconds
    assert not model.vocabulary.is_allowed[token_of(folder, "<|endoftext|>") + 1 :].any()


def test_a_prefix_is_free_and_may_be_the_whole_transcript(model):
    search = {"beam_width": 1, "max_tokens": 200}
    (whole,) = hear(model, search=search).hypotheses
    assert not whole.truncated
    (again,) = hear(model, prefix=tokens_in(whole), search=search | {"max_tokens": 1}).hypotheses
    assert again.words == whole.words and not again.truncated
    assert again.log_probability == pytest.approx(whole.log_probability)
    assert again.score > again.log_probability  # the end token's alone


def test_earlier_text_gives_way_before_the_transcript_does(model, folder):
    asked = {"previous_text": "sea " * 400 + "sun", "likely_words": ["red"]}
    segment = segment_of(model, SOUND, **asked)
    assert len(segment.prompt) == 228 and segment.prompt[1] == token_of(folder, "Ġred")
    assert segment.prompt[-5] == token_of(folder, "Ġsun")
    search = {"beam_width": 1, "min_tokens": 444, "max_tokens": 444}
    segment = segment_of(model, SOUND, prefix=(5,) * 430, search=search, **asked)
    assert (len(segment.prompt), segment.options.max_tokens) == (7, 11)
    assert len(outcomes_of(model, [segment])[0].hypotheses[0].tokens) == 441
    with pytest.raises(RequestError, match="no room"):
        segment_of(model, SOUND, prefix=(5,) * 444)


@pytest.mark.parametrize("pcm", [b"", b"\1\2", bytes(3000)], ids=len)
def test_times_lie_within_even_the_shortest_audio(model, pcm):
    words = hear(model, pcm).hypotheses[0].words
    assert words and all(0 <= word.start <= word.end <= len(pcm) / 32000 for word in words)


def test_a_stream_takes_a_step_between_any_two_slices(model, one_slice_a_step):
    scheduler = Scheduler(model, 256)
    running = segment_of(model, SOUND, search={"min_tokens": 24})
    scheduler.submit(replace(running, watched=True))
    while not scheduler.step().progress:
        pass
    scheduler.submit(replace(segment_of(model, SOUND, window_seconds=30), id=1, call=1))
    reports = [scheduler.step() for _ in range(20)]
    assert [report.progress[0].step for report in reports] == list(range(2, 22))
    assert reports[-1].activity.step_rows - reports[0].activity.step_rows == 19 * 4
    for segment_id in (1, 0):
        scheduler.cancel(segment_id)
    assert scheduler.idle and not model.cache.used and not scheduler.step().activity.rows


def test_a_short_source_passes_another_calls_backlog(model, one_slice_a_step):
    scheduler, ended = Scheduler(model, 256), []
    for index in range(5):
        seconds, call = (8, 0) if index < 4 else (2, 1)
        segment = segment_of(model, SOUND, window_seconds=seconds, search={"max_tokens": 1})
        scheduler.submit(replace(segment, id=index, call=call))
        ended += scheduler.step().outcomes
    while not scheduler.idle:
        ended += scheduler.step().outcomes
    assert ended == [4, 0, 1, 2, 3]


def test_only_the_source_to_blame_fails(model):
    good = segment_of(model, SOUND)
    bad = replace(good, source=replace(good.source, cost=1501))
    failure, found = outcomes_of(model, [bad, good])
    assert isinstance(failure, RequestError) and found.hypotheses and not model.cache.used
