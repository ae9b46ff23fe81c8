import pytest

from tests.text.formats.laying import blocks_of, saying, sentences_of, translate


def test_lines_and_cells_stand_alone():
    text = "red\tgreen\t\tblue\r\n\n Name\tThe door is\nopen."
    assert sentences_of(text) == ["red", "green", "blue", "Name", "The door is", "open."]
    assert translate(text, model=saying("x")) == "x\tx\t\tx\r\n\n x\tx\nx"


@pytest.mark.parametrize(
    ("text", "joined"),
    [
        ("The old\nbridge is\r\n  closed.\n", "The old bridge is closed.\n"),
        ("\tOne.\nTwo\nmore.\n \nThree.", "\tOne. Two more.\n \nThree."),
        ("A well-\nknown man -\nhere.", "A well-known man - here."),
        ("这座桥\n关闭了", "这座桥关闭了"),
        ("Buy:\n- red\n  wine\n- bread\n2. Go", "Buy:\n- red wine\n- bread\n2. Go"),
        ("Title\n=====\na\tb\nc\td\nThe\nend", "Title\n=====\na\tb\nc\td\nThe end"),
    ],
)
def test_paragraphs_join_wrapped_lines(text, joined):
    assert translate(text, paragraphs=True) == joined


def test_a_paragraphs_offsets_are_the_users():
    (block,) = blocks_of("  The old\r\n  bridge.", paragraphs=True)
    assert block.text == "The old bridge."
    assert [block.locate(span) for span in [(0, 3), (4, 14)]] == [(2, 5), (6, 19)]


@pytest.mark.parametrize(
    ("opening", "closing"),
    [("<b>", "</b>"), ("<0>", "</0>"), ("\x1b[1m\x1b[31m", "\x1b[0m"), ("\x1b[4m", "\x1b[24m")],
)
def test_tags_and_colours_follow_their_words_and_nothing_is_escaped(opening, closing):
    text = f"the {opening}red{closing} R&amp;D car"
    assert sentences_of(text) == ["the red R&amp;D car"]
    laid = translate(text, model=saying("la voiture R&amp;D < rouge", 0, 3, 2, 2, 1))
    assert laid == f"la voiture R&amp;D < {opening}rouge{closing}"


def test_code_and_scripts_are_kept_whole():
    (block,) = blocks_of("Run <code>a b</code> or <script>c d</script>")
    kept = [block.text[start:end] for start, end in block.verbatim]
    assert kept == ["<code>a b</code>", "<script>c d</script>"]


def test_what_only_looks_like_a_tag_is_text():
    text = "Type <your name> if a <b and c> d"
    assert sentences_of(text) == [text]


def test_a_pair_of_tags_may_run_over_a_paragraphs_lines():
    assert translate("An <i>old\nbridge</i>.\nSo.", paragraphs=True) == "An <i>old bridge</i>. So."


def test_no_tag_goes_into_an_entity():
    model = saying("Die Liste&nbsp; hier", 0, 1, 2)
    assert translate("The <b>list</b> here", "text", model) == "Die <b>Liste&nbsp;</b> hier"
