import numpy as np
import pytest

from livebeam_server.speech.levels import levelled
from livebeam_server.speech.passages import clip_of
from livebeam_server.speech.voice import FRAME
from tests.speech.test_voice import vowels

LOUD = np.frombuffer(vowels(), "<i2")


def decibels(samples):
    return 20 * np.log10(samples.std())


@pytest.mark.parametrize("gains", [(0, -30), (-30, 0), (-35, -35)], ids=str)
def test_a_quiet_voice_is_found_and_raised(gains):
    pcm = np.concatenate([LOUD * 10 ** (gain / 20) for gain in gains]).astype("<i2").tobytes()
    clip = clip_of(pcm)
    assert min(half.voice_seconds for half in (clip.before(len(LOUD)), clip.after(len(LOUD)))) > 2
    for half in np.frombuffer(clip.levelled(), "<i2").reshape(2, -1):
        assert decibels(LOUD) - 16 < decibels(half) < decibels(LOUD) + 1


def test_one_speaker_at_a_usual_level_is_left_alone():
    assert clip_of(LOUD.tobytes()).levelled() == LOUD.tobytes()


def test_a_bang_beside_a_quiet_voice_is_not_raised():
    sound = np.concatenate([LOUD[:48000] / 30, np.tile([20000, -20000], FRAME), LOUD[:48000]])
    pcm, frames = sound.astype("<i2").tobytes(), np.arange(len(sound) // FRAME)
    raised = np.frombuffer(levelled(pcm, abs(frames - 94) > 2), "<i2")
    assert np.abs(raised[48000 : 48000 + 2 * FRAME]).max() == 20000
