"""Protecting a sentence, and restoring it after a model that only copies."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livebeam_server.text.languages.letters import Speller
from livebeam_server.text.protection.accelerators import find_accelerator
from livebeam_server.text.protection.checking import find_copied, find_faults, find_misplaced
from livebeam_server.text.protection.gaps import GapFiller
from livebeam_server.text.protection.glossary import Glossary
from livebeam_server.text.protection.numbers import localised
from livebeam_server.text.protection.placeholders import Restorer, as_output
from livebeam_server.text.protection.protect import protect
from livebeam_server.text.protection.verbatim import prose_length
from livebeam_server.tokenizers import GAP
from tests.text.pieces import PIECES

KNOWN = sorted({*map(chr, range(32, 127)), *"äöüßéàâêî£€°“”’"} - set("<{}\\^~`"))


class Characters:
    unknown_token = 0
    pieces = (b"", *(character.encode() for character in KNOWN))

    def encode_target(self, text):
        return [KNOWN.index(one) + 1 if one in KNOWN else 0 for one in text]

    def encode_source(self, text):
        return self.encode_target(text), "".join(one for one in text if one not in KNOWN)


SPELLER = Speller(Characters())


def protected(sentence, target="en", glossary=(), **options):
    terms = Glossary(glossary).terms_in(sentence)
    return protect(sentence, ("en", target), SPELLER, terms=terms, **options)


def restored(one, output):
    return "".join(Restorer(one, "de").tokens(list(output) or [""]))


@pytest.mark.parametrize("piece", [piece for pieces in PIECES.values() for piece in pieces])
def test_the_model_never_sees_a_protected_piece(piece):
    sentence = f"We sent {piece}, as you asked."
    one = protected(sentence)
    assert [stand_in.original for stand_in in one.stand_ins.by_word.values()] == [piece]
    assert piece not in one.text
    assert restored(one, one.text) == sentence


@pytest.mark.parametrize(
    "sentence",
    [
        "The U.S. envoy (a Ph.D.) came at 5 a.m., e.g. on 3 May 2019.",
        "It is 50% off and/or 100%sure, at 20°C or 3.5 bar.",
        "McDonald's well-known iPhone file(s) weren't on YouTube.",
        "“Yes,” she said.",
        "Ask if he/she/they can read/write/delete it.",
    ],
)
def test_ordinary_text_is_left_as_it_is(sentence):
    one = protected(sentence)
    assert (one.lead, one.text, one.trail) == ("", sentence, "")


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ('"It is shut.', ('"', "It is shut.", "")),
        ("Ask us.)", ("", "Ask us.", ")")),
        ("- 🎂 Eat it! 👍", ("- 🎂 ", "Eat it!", " 👍")),
        ("\x1b[32mIt is on.\x1b[0m", ("\x1b[32m", "It is on.", "\x1b[0m")),
        ("The hos\xadpi\u200btal and cafe\u0301", ("", "The hospital and café", "")),
        ("KEEP OUT, SEE /etc/hosts", ("", "Keep out, see X1", "")),
        ("The BMW X1 is at {place}.", ("", "The BMW X1 is at W1.", "")),
        ("Señor Dvořák has 450 of {count}.", ("", "Senor Dvorak has 450 of 750.", "")),
        *((text, (text, "", "")) for text in ("---", "1,250,000", "👍", "{a}: %s", "b)")),
    ],
)
def test_what_the_model_sees(sentence, expected):
    one = protected(sentence)
    assert (one.lead, one.text, one.trail) == expected


def test_a_script_that_the_model_cannot_read_is_copied_and_named():
    one = protected("Привет, мир!")
    assert (one.lead, one.text, one.unreadable) == ("Привет, мир!", "", "Привет мир")


@pytest.mark.parametrize(
    ("run", "is_named"),
    [
        ("aB3+" * 200, True),
        ("12," * 300 + "1", True),
        ("🎂" * 800, True),
        (f"`{'a b ' * 200}`", True),
        ("https://example.org/" + "a" * 800, False),
    ],
    ids=["base64", "numbers", "emoji", "code", "link"],
)
def test_a_long_run_is_one_word_to_the_model(run, is_named):
    sentence = f"Send {run} now."
    one = protected(sentence)
    assert len(one.text) < 20 and prose_length(sentence) < 20
    assert restored(one, one.text) == sentence
    assert [kind.name for kind, _ in find_copied(one)] == ["UNTRANSLATED"] * is_named
    assert not list(find_copied(protected(sentence, verbatim=[(5, 5 + len(run))])))


def test_capitals_are_put_back_but_not_on_a_link():
    one = protected("SEE www.example.org/a IN ŁÓDŹ")
    assert restored(one, "Siehe X1 in Lodz, Straße") == "SIEHE www.example.org/a IN ŁÓDŹ, STRASSE"


def test_a_marker_comes_once_whatever_the_model_does():
    one = protected("Send {a} to {b}.")
    assert restored(one, "Sende X2 X2 an X7 X Sie.") == "Sende {b} an Sie. {a}"
    assert "'{a}'" in next(find_misplaced("Sende X2.", one.stand_ins))[1].replace('"', "'")


def test_a_name_is_put_right_each_time_and_before_an_ending():
    assert restored(protected("Ask Muñoz."), "Munoz fragt Munozs Frau") == "Muñoz fragt Muñozs Frau"


def test_only_placeholders_without_names_must_keep_their_order():
    assert list(find_misplaced("X2 von X1", protected("%s has %s").stand_ins))
    assert not list(find_misplaced("X2 von X1", protected("%1$s has %2$s").stand_ins))


def test_a_term_takes_the_place_of_its_source_but_not_within_code():
    glossary = [("apples", "Äpfel"), ("house", "Gebäude"), ("oil", "石油")]
    one = protected("The house has apples, oil and house.py.", glossary=glossary)
    assert one.text == "The Gebäude has Apfel, X1 and X2."
    assert restored(one, one.text) == "The Gebäude has Äpfel, 石油 and house.py."
    assert protected("House!", glossary=glossary).lead == "Gebäude!"


def test_a_term_that_starts_a_sentence_gets_its_capital():
    one = protected("The bank is shut.", glossary=[("bank", "banca")])
    assert restored(one, "banca e banca") == "Banca e banca"


def test_one_currency_is_left_to_the_model_and_the_others_are_banned():
    one = protected("It costs £12.50 in Europe.")
    assert one.text == "It costs £12.50 in Europe."
    assert {"€", "euro", "$"} <= set(one.banned) and "£" not in one.banned
    assert protected("Pay £3 or $4.").text == "Pay X1 or X2."


def test_a_quote_matches_the_partner_that_the_model_writes():
    assert protected('Go now."', "fr").trail == " »"


def test_the_models_text_is_located_in_the_sentence():
    sentence = "- Se\xadnd {name} to Muñoz"
    one = protected(sentence)
    spans = [(0, 4), (5, 7), (11, 16)]
    assert [sentence[slice(*one.locate(span))] for span in spans] == ["Se\xadnd", "{name}", "Muñoz"]


@pytest.mark.parametrize(
    ("number", "languages", "expected"),
    [
        ("£1,250.50", ("en", "de-AT"), "£1.250,50"),
        ("1,250,000", ("en", "fr"), "1\xa0250\xa0000"),
        ("1.250,5", ("de", "en"), "1,250.5"),
        ("12,50,000", ("en", "de"), "12,50,000"),
        ("1,250", ("en", "zz"), "1,250"),
    ],
)
def test_separators_follow_the_target(number, languages, expected):
    assert localised(number, *languages) == expected


words = st.sampled_from(
    [*"ab X x1 X1 1 450 45 Muñoz Munoz {a} {n} <i> % 😀 A1½ . ( \" ' \xad Ab BC".split(), " ", " "]  # noqa: SIM905
)
texts = st.lists(words, max_size=12).map("".join)


@given(texts)
def test_a_model_that_copies_changes_nothing_that_can_be_seen(text):
    one = protected(sentence := f"so {text}".strip())
    result = restored(one, one.text)
    assert result.replace("\xad", "") == sentence.replace("\xad", "")


@given(texts, st.lists(st.sampled_from([*"XW12 .a", "450", "Munoz", "Mu"]), max_size=10))
def test_the_start_of_an_output_gives_the_start_of_the_whole(text, tokens):
    one = protected(f"so {text}".strip())
    output = "".join(tokens).strip()
    whole = restored(one, output)
    assert all(whole.startswith(Restorer(one, "de").start(output[:end])) for end in range(20))


@pytest.mark.parametrize(
    "prefix", ["- Herr Muñoz hat 1,250", "- Herr Muñ", "Muñoz: 1.250 <b>", "- Siehe https://exa"]
)
def test_a_prefix_comes_back_as_it_was_given(prefix):
    one = protected("- Muñoz has 1,250 <b>at https://example.org.", "de", prefix=prefix)
    output = as_output(prefix, one, binding=True)
    assert all(map(SPELLER.writes, output))
    assert restored(one, output).startswith(prefix)


@pytest.mark.parametrize(
    ("language", "source", "output", "letters"),
    [
        ("de", "", "Die _rzte", "ÄÖÜ"),
        ("de", "", "Die Stra_e _ hier", ""),
        ("de", "", "__l", ""),
        ("fr", "", "Il _ _ _", ""),
        ("fr", "", "_ la fin", "ÀÔ"),
        ("fr", "", "des _ufs", "ÉÊç"),
        ("ro", "", "_ara", "ȘȚÎ"),
        ("de", "He met Ng\u1ecdc there", "Er traf Ng_c dort", "\u1ecd"),
    ],
)
def test_the_letters_that_may_fill_a_gap(language, source, output, letters):
    filler = GapFiller(source, language, SPELLER)
    choices = filler.choices(output.replace("_", GAP), output.index("_"))
    assert "".join(choice.letter for choice in choices) == letters


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("It costs 12.5 in 2019.", "Es kostet 12,5 im Jahr 2019.", []),
        ("Come at 5.30pm on the 19th.", "Venez à 17 h 30 le XIXe jour.", []),
        ("We have 3 cats.", "Wir haben drei Katzen.", []),
        ("The house is next to the old church.", "那所房子在老教堂旁边。", []),
        ("No, no, no, no.", "Nein, nein, nein, nein.", []),
        ("Real Madrid and Manchester City", "Real Madrid und Manchester City", []),
        ("We have 750 cats.", "Wir haben 75 Katzen.", ["NUMBER_CHANGED"]),
        ("It costs £25.", "Es kostet 25 Pfund.", []),
        ("It costs £25.", "Es kostet 25 €.", ["NUMBER_CHANGED"]),
        ("It is 3.5 wide.", "Es ist 3 breit.", ["NUMBER_CHANGED"]),
        ("The shop is closed. Come back now.", "Der Laden ist geschlossen.", ["TEXT_LOST"]),
        ("Keep out", ".", ["TEXT_LOST"]),
        ("It is very good.", "Es ist sehr sehr sehr sehr gut.", ["REPETITION"]),
        ("It has a red door.", "Es hat eine rote Tür. Es hat eine rote Tür.", ["REPETITION"]),
        ("The shop is closed.", "The shop is closed.", ["UNTRANSLATED"]),
    ],
)
def test_the_last_check(source, output, expected):
    faults = find_faults(protected(source), output, ("en", "de"))
    assert [fault.name for fault, _ in faults] == expected


@pytest.mark.parametrize(
    ("sentence", "versions"),
    [
        ("Python 3.12 adds 2.5 million things at 3.5 bar.", ["3.12"]),
        ("It needs version 2.0, v1.4 or 5.x.", ["2.0", "v1.4", "5.x"]),
        ("Upgrade from 1.8 to 1.10, which takes 1.5 hours.", ["1.8", "1.10"]),
        ("It runs on iOS 17.4 and 18.1 devices.", ["17.4", "18.1"]),
        ("About 2.5 of them scored 4.5.", []),
        ("Support rose by 1.5% to $ 2.5.", []),
    ],
)
def test_versions(sentence, versions):
    assert [one.original for one in protected(sentence).stand_ins.by_word.values()] == versions


@pytest.mark.parametrize(
    ("text", "is_one"),
    [
        *((text, True) for text in ("%d new file", "{count} item is in folders", "%1$d day ago")),
        *((text, False) for text in ("%d search results", "%d people", "%d selected", "Page %d")),
    ],
)
def test_a_count_before_a_singular_is_one(text, is_one):
    assert ("1" in protected(text).text.split()) == is_one


@pytest.mark.parametrize(
    "text",
    [
        "R&D",
        "Barnes&Noble",
        "I like rock&roll.",
        "A _big_ one",
        "Bad user_id",
        "Tom &amp; Al",
        "A && B",
    ],
)
def test_other_marks_are_no_accelerators(text):
    assert find_accelerator(text, SPELLER) is None


def test_a_script_without_keys_names_the_accelerator_after_the_label():
    characters = list("開く...")
    find_accelerator("&Open...", SPELLER).put_into(characters, ())
    assert "".join(characters) == "開く(&O)..."


def test_words_that_are_taken_for_a_path_are_named():
    assert "'red/green/blue'" in next(find_copied(protected("Pick red/green/blue.")))[1]
    assert not list(find_copied(protected("Open usr/local/share.")))
