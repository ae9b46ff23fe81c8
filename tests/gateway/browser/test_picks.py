"""Edits and picks, with a model that writes its source in capitals."""

import random
import re

import pytest
from playwright.sync_api import expect

import livebeam
from tests.gateway.browser.actions import add_term, edit, fail_calls, finished_text, pick, translate

PIECES = [
    *["We go home. ", "We go home. ", "It is cold! ", "Who is he? ", "I paid 100", "0 ore."],
    *[" and so on", "We go", ". ", ".", " ", "  ", "\n", "\n\n", "\t", " 🙂 ", "Dr. Who ran. "],
    'He said: "Go on. Do it." ',
]


class Expected:
    """The source's characters are numbered, so that a sentence is known wherever it moves."""

    def __init__(self, client):
        self.client, self.characters, self.written = client, [], 0
        self.picks = {}  # for each sentence's characters: the picked words, by their offsets in it
        self.spans = []

    @property
    def source(self):
        return "".join(character for _, character in self.characters)

    def edit(self, start, end, text):
        self.characters[start:end] = enumerate(text, self.written)
        self.written += len(text)
        results = self.client.translate(self.source, beam_width=1).results
        self.spans = [(each.segment.start, each.segment.end) for each in results]
        self.spans *= bool(self.source.strip())
        self.picks = {each: words for each, words in self.picks.items() if self._is_intact(each)}

    def _is_intact(self, sentence):
        start = self.characters.index(sentence[0]) if sentence[0] in self.characters else 0
        return tuple(self.characters[start : start + len(sentence)]) == sentence

    def pick(self, span, offset, word):
        """The rest of the sentence is translated again, so its later picks go."""
        sentence = tuple(self.characters[slice(*span)])
        earlier = {at: old for at, old in self.picks.get(sentence, {}).items() if at < offset}
        self.picks = {one: old for one, old in self.picks.items() if not {*one} & {*sentence}}
        self.picks[sentence] = earlier | {offset: word}

    @property
    def translation(self):
        output = list(self.source.upper())
        for start, end in self.spans:  # a pick rests while its sentence is part of a longer one
            for offset, word in self.picks.get(tuple(self.characters[start:end]), {}).items():
                output[start + offset : start + offset + len(word)] = word
        return "".join(output) if self.spans else ""


def edit_at_random(page, expected, chance):
    source = expected.source
    borders = [0, len(source), *(offset for span in expected.spans for offset in span)]
    start = chance.choice(borders) if chance.random() < 0.7 else chance.randint(0, len(source))
    end, text = start, chance.choice(PIECES)
    if start < len(source) and chance.random() < 0.4:
        end = min(len(source), start + chance.choice([1, 1, 4, 15]))
        text = chance.choice(["", "", text])
    edit(page, start, end, text)
    expected.edit(start, end, text)


def pick_at_random(page, expected, chance):
    number = chance.randrange(len(expected.spans))
    span = expected.spans[number]
    words = list(re.finditer(r"\S+", expected.source[slice(*span)]))
    # The menu looks only a few tokens ahead, and this model's tokens are letters.
    short = [index for index, word in enumerate(words) if re.fullmatch("[A-Z]?[a-z]{1,3}", word[0])]
    if short and re.fullmatch(r"[\w .!?]+", expected.source[slice(*span)]):
        index = chance.choice(short)
        word = pick(page, page.locator(".segment").nth(number).locator(".word").nth(index))
        expected.pick(span, words[index].start(), word)


@pytest.mark.parametrize("seed", [1, 2])
def test_after_any_edit_or_pick_each_sentence_has_its_own_translation(
    capitals, capitals_server, seed
):
    chance, edits_with_picks = random.Random(seed), 0
    with livebeam.Client(capitals_server) as client:
        expected = Expected(client)
        opening = "We go home. It is cold!\n\nWho is he?  We go home."
        edit(capitals, 0, 0, opening)
        expected.edit(0, 0, opening)
        finished_text(capitals)
        for _ in range(30):
            if expected.spans and chance.random() < 0.35:
                pick_at_random(capitals, expected, chance)
            else:
                edit_at_random(capitals, expected, chance)
                edits_with_picks += bool(expected.picks)
            # Words that an edit has joined may pass for a name, which keeps its small letters.
            assert finished_text(capitals).upper() == expected.translation, expected.source
            assert capitals.locator(".segment").count() == len(expected.spans)
    assert edits_with_picks >= 5


def test_a_pick_ends_when_its_sentence_grows(capitals):
    translate(capitals, "I have paid 100")
    assert pick(capitals, capitals.get_by_role("button", name="HAVE")) != "HAVE"
    capitals.get_by_label("Source text").press("End")
    capitals.keyboard.type("0 euros.")
    assert finished_text(capitals) == "I HAVE PAID 1000 EUROS."


def test_sentences_without_spaces_keep_the_space_between_their_translations(capitals):
    assert translate(capitals, "好好。好好好。好") == "AA. AAA. A"
    edit(capitals, 8, 8, "好。")
    assert finished_text(capitals) == "AA. AAA. AA."


def test_a_pick_outlasts_all_but_again(capitals):
    page = capitals
    plain = translate(page, "We go. It is cold.")
    pick(page, page.get_by_role("button", name="IS", exact=True))
    picked = finished_text(page)
    assert picked != plain

    page.get_by_role("heading", name="Glossary").click()
    page.get_by_role("button", name="Add a term").click()
    page.keyboard.type("is")
    page.get_by_role("button", name="Remove this term").last.click()
    assert finished_text(page) == picked

    fail_calls(page, "decode", times=1)
    page.locator("#width").fill("2")
    page.get_by_role("button", name="Try again").click()
    assert finished_text(page) == picked

    with page.expect_request("**/v1/decode") as slow:
        page.get_by_label("Slow motion").check()
    assert slow.value.post_data_json["segment_prefixes"]
    page.get_by_label("Slow motion").uncheck()
    assert finished_text(page) == picked

    page.reload()
    expect(page.locator("#translation")).to_have_text(picked)
    page.get_by_role("button", name="Again", exact=True).click()
    assert finished_text(page) == plain


def menu_of(page, word):
    """The text of the word's menu, and its alternatives."""
    page.locator(".word", has_text=word).click()
    menu = page.get_by_role("dialog")
    expect(menu).not_to_contain_text("Looking for")
    found = menu.text_content(), menu.locator("button b").all_text_contents()
    page.keyboard.press("Escape")
    expect(page.get_by_role("alert")).to_be_hidden()
    return found


def test_protected_text_has_no_alternatives_and_outlasts_a_pick(page):
    kept = ["Dvořák", "1.250,50", "https://example.com/a"]
    translate(page, "Dvořák is here. I paid 1,250.50 euros. See https://example.com/a now.")
    for word in kept:
        assert "kept from the source" in menu_of(page, word)[0]
    for word in ("ist", "Euro", "Siehe"):
        pick(page, page.locator(".word", has_text=word))
    assert [finished_text(page).count(word) for word in kept] == [1, 1, 1]


def test_no_pick_works_against_the_glossary(page):
    add_term(page, "house", "Gebäude")
    translate(page, "The small house is old.")
    text, others = menu_of(page, "Gebäude")
    assert "glossary sets this word" in text and not others
    others = menu_of(page, "kleine")[1]
    assert others and "Haus" not in " ".join(others)
    pick(page, page.locator(".word", has_text="kleine"))
    assert finished_text(page).count("Gebäude") == finished_text(page).count("alt") == 1


def test_a_word_that_the_search_cut_short_is_no_alternative(page):
    """One link is forced in before the cut. Three protected words are too many, and follow it."""
    for ending in ("at https://example.com/a.", "for Dvořák and Łukasz, at 1,250.50 euros."):
        translate(page, f"The environmental impact assessment is ready {ending}")
        nouns = [one for one in menu_of(page, "Umwelt")[1] if one.startswith("Umwelt")]
        assert nouns and all(one.endswith(("ung", "analyse", "studie")) for one in nouns), nouns
