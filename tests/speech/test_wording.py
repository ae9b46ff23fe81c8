"""How the words of several searches join into one transcript."""

import pytest

from livebeam_server.speech.spoken_words import HeardWord, Script, text_of, with_likely_words


def words(*texts, start=0.0):
    """Each takes a second, and a search began with the first."""
    return [
        HeardWord(text, (0,), start + at, start + at + 1, 0.9, start + at, opens=not at)
        for at, text in enumerate(texts)
    ]


@pytest.mark.parametrize(
    ("first", "pause", "second", "joined"),
    [
        (["ค่", "ะ", " ว", "ัน"], 0, ["นี้"], "ค่ะ วันนี้"),
        (["ค่", "ะ"], 1, ["วั", "น"], "ค่ะ วัน"),
        (["は", "い", " そ", "う"], 0, [" で", "す"], "はい そうです"),
        (["你", "好。"], 1, [" 再", "见"], "你好。再见"),
        (["好。"], 1, ["Hello"], "好。 Hello"),
        ([" - Yes,", " - no."], 1, [" —Well"], "Yes, - no. Well"),
        ([" -5", " degrees"], 0, [" -6"], "-5 degrees -6"),
    ],
)
def test_the_models_spaces_stay_and_an_opening_dash_goes(first, pause, second, joined):
    script = Script(0)
    spoken = script.settle(words(*first)) + script.settle(words(*second, start=len(first) + pause))
    assert "".join(word.text for word in spoken).lstrip() == joined


@pytest.mark.parametrize(
    ("plain", "prompted", "phrase", "merged"),
    [
        (" in| Cintra,| dinosaurs", " at| Sintra,| sinners", "Sintra", " in Sintra, dinosaurs"),
        (" in| Cintra's| park", " in| Sintra's| pork", "Sintra", " in Sintra's park"),
        (" new| Yolk| city", " New| York| City", "New York", " New York city"),
        (" to| the| north", " Sintra.", "Sintra", " to the north"),
        (" an| animal", " an| Annabelle", "Ann", " an animal"),
        ("是|章|山|吗", "是|张|三|吗", "张三", "是张三吗"),
    ],
)
def test_only_a_likely_word_changes(plain, prompted, phrase, merged):
    plain, prompted = words(*plain.split("|")), words(*prompted.split("|"))
    assert text_of(with_likely_words(plain, prompted, [phrase])) == merged
