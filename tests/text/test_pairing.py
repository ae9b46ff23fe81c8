from unittest import mock

import pytest

from livebeam_server.text import pairing
from livebeam_server.text.pairing import GivenTranslation, Pairing


def shares(given, *sources):
    """A source that ends with a line break ends its line."""
    own = Pairing(given if isinstance(given, GivenTranslation) else GivenTranslation(given, "de"))
    places = [{"ends_line": one.endswith("\n"), "last": one is sources[-1]} for one in sources]
    return [own.take(one.strip(), **place) for one, place in zip(sources, places, strict=True)]


@pytest.mark.parametrize(
    ("given", "sources", "expected"),
    [
        (
            "Das Haus ist klein. Es ist alt. Die",
            ["The house is small and it is old.", "The cat is black.", "Thank you."],
            [("Das Haus ist klein. Es ist alt.", "", True), ("Die", " ", False), ("", "", False)],
        ),
        (
            "Das Haus ist klein. Die",
            ["The house is small.\n", "The cat is black."],
            [("Das Haus ist klein. Die", "", False), ("", "", False)],
        ),
        (
            "Er wohnt im 2. Stock. Sie",
            ["He lives on the second floor.", "She does not."],
            [("Er wohnt im 2. Stock.", "", True), ("Sie", " ", False)],
        ),
        ("Danke. Die", ["Thank you.", "The cat."], [("Danke.", "", True), ("Die", " ", False)]),
        ("Titel\n", ["A title\n", "The cat."], [("Titel", "", True), ("", "", False)]),
        ("Ja.\nNein ", ["Yes.\n", "No way."], [("Ja.", "", True), ("Nein ", "\n", False)]),
    ],
)
def test_each_segment_gets_its_own_share(given, sources, expected):
    assert shares(given, *sources) == expected


def test_a_translation_is_split_once_for_all_texts():
    with mock.patch.object(pairing, "sentences", wraps=pairing.sentences) as split:
        given = GivenTranslation(" " * 400_000 + "Ja. Nein.", "de")
        for _ in range(2):
            assert [share.text for share in shares(given, "Yes.", "No.")] == ["Ja.", "Nein."]
    assert split.call_count == 1
