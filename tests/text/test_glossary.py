from hypothesis import given
from hypothesis import strategies as st

from livebeam_server.text.protection.glossary import Glossary
from livebeam_server.text.words import WholeWords


def found(entries, text):
    return [(text[start:end], target) for start, end, _, target in Glossary(entries).terms_in(text)]


def test_the_longest_term_wins():
    entries = [("house", "Haus"), ("White House", "Weißes Haus"), ("cat's", "Katze")]
    assert found(entries, "The WHITE  HOUSE's household") == [("WHITE  HOUSE", "Weißes Haus")]
    assert found(entries, "A cat’s house") == [("cat’s", "Katze"), ("house", "Haus")]


def test_offsets_are_the_texts_own_however_it_is_written():
    entries = [("café", "A"), ("office", "B"), ("東京", "C"), ("C++", "D")]
    text = "İİ cafe\u0301, o\ufb03ce, of\xadfice, は東京に C++17"
    expected = ["cafe\u0301", "o\ufb03ce", "of\xadfice", "東京", "C++"]
    assert [source for source, _ in found(entries, text)] == expected


phrases = st.text("ab -", min_size=1, max_size=5).map(lambda text: " ".join(text.split()))


@given(phrases.filter(bool), st.text("ab -", max_size=16))
def test_a_term_is_found_just_where_it_stands_as_whole_words(term, text):
    assert bool(found([(term, "x")], text)) == bool(WholeWords(term).find(text))


def test_a_large_glossary_is_never_scanned():
    class Counting(dict):
        looks = 0

        def get(self, key):
            self.looks += 1
            return super().get(key)

    glossary = Glossary((f"term{number}", "x") for number in range(20_000))
    glossary._entries = entries = Counting(glossary._entries)
    assert [term.source for term in glossary.terms_in("A term77 is no term.")] == ["term77"]
    assert entries.looks < 10
