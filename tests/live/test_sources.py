"""Where a growing text's sentences end, and how a revision moves its positions."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livebeam_server.pipelines.live.source import WrittenSource

BARE = (
    "the council met on monday to discuss the plans for a new bridge over the river but nobody"
    " could agree on where it should stand They will meet again in the spring"
)
MANY = " ".join(f"w{number}" for number in range(150))


def sentences_of(text, size, *, realtime=True):
    source, found, start = WrittenSource(0, realtime=realtime), [], 0
    source.language = "en"
    for at in range(0, len(text) + size, size):
        source.append(text[at : at + size]) if at < len(text) else source.finish()
        while (start := source.skip_spaces(start)) < source.length:
            if (end := source.sentence_end(start, start)) is None:
                break
            found.append(source.between(start, end))
            start = end
    return found


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Smith paid 3.5 dollars at 5 p.m. on Monday.", "Why?", "Nobody knows"],
        ['"Stop!" he said.', '"No."', "She left."],
        [BARE[:78], BARE[79:126], BARE[127:]],
        ["One word, " * 29 + "one word,", "and more."],
    ],
)
def test_sentences_end_at_stops_or_by_length_as_the_letters_come(sentences):
    assert sentences_of(" ".join(sentences), 1) == sentences


def test_a_text_with_no_spaces_is_cut_too():
    assert sentences_of("家は小さい。庭は静かだ。", 1) == ["家は小さい。", "庭は静かだ。"]
    assert [len(one) for one in sentences_of("x" * 2500, 100)] == [900, 900, 700]


PIECES = [" he", " Word", ".", " Dr.", ' "', '"', " (", ")", "\n", " ", "!", ",", " word" * 25]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), st.integers(1, 50))
def test_a_recordings_sentences_do_not_depend_on_how_it_arrives(text, size):
    whole = sentences_of(text, len(text) + 1, realtime=False)
    assert sentences_of(text, size, realtime=False) == whole
    assert "".join("".join(whole).split()) == "".join(text.split())


@pytest.mark.parametrize(
    ("old", "new", "is_late"),
    [
        ("We sold fifteen cars.| And", "We sold fifty cars.| And then", True),
        ("We sold fifteen cars.| And", "Well, we sold about fifteen cars,| and then", True),
        ("We sold fifteen cars.| And", "We sold ten vans.| And", True),
        ("We sold fifteen.| And", "We sold five hundred.| And then", True),
        ("We sold fifteen.|", "We sold fifty.| And then", True),
        (f"We sold five hundred {MANY}.| And", f"We sold ten {MANY}.| And then", True),
        (f"We sold ten {MANY}.| And", f"We sold five hundred {MANY}.| And then", True),
        ("We sold cars.| And", "We|", True),
        ("We sold cars.| And", "We sold cars.| But", False),
        ("We sold cars. |And", "We sold cars.|", False),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_position_stays_between_the_same_words(old, new, is_late):
    source = WrittenSource(0, realtime=True)
    source.append(old.replace("|", ""))
    revision = source.revise(source.length, new.replace("|", ""))
    assert revision.moved(old.index("|")) == new.index("|")
    assert revision.changes_text_before(old.index("|")) == is_late


def test_a_revision_may_reach_past_the_text_that_is_held():
    source = WrittenSource(0, realtime=True)
    source.append("We sold fifteen cars to the city. And")
    source.forget_before(21)
    revision = source.revise(source.length, "We sold fifty cars to the city. And then")
    assert revision.changes_text_before(34)
    assert source.between(revision.moved(34), source.length) == "And then"
    source.revise(source.length - 2, "")
    assert (source.length, source.offset) == (2, 2)
