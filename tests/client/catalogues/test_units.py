"""What a model may do to a string, and the catalogue must not get."""

import pytest

from livebeam.catalogues.units import Code, Masked, Role, UnusableError, plain, single


def restored(source, translation, **options):
    return plain(Masked(single(source, **options)).restored(translation)[""])


def test_placeholders_that_move_are_numbered_where_the_language_allows():
    assert Masked(single("%s has %d")).text == "{arg1} has {num2}"
    assert restored("%s has %d", "{num2} of {arg1}") == "%2$d of %1$s"
    assert restored("{} has {:>2}", "{arg2} of {arg1}") == "{1:>2} of {0}"
    with pytest.raises(UnusableError, match="order"):
        restored("%s has %d", "{num2} of {arg1}", may_number=False)


def test_a_new_percent_sign_is_no_placeholder():
    assert restored("%d percent done", "{num1} % done") == "%d %% done"


@pytest.mark.parametrize("translation", ["{arg1} </m2>a<m2>", "<m2>a</m2>", "{arg1} <m2>{</m2>"])
def test_a_translation_that_would_break_the_app_is_not_taken(translation):
    masked = Masked(single("%s ", Code("<b>", Role.OPEN), "a", Code("</b>", Role.CLOSE)))
    with pytest.raises(UnusableError):
        masked.restored(translation)


def test_a_wrapped_sentence_is_joined_and_columns_are_kept_apart():
    source = "-a   show the files that are in the\nfolder"
    assert (
        Masked(single(source)).text == '-a\t<m1/>\tshow the files that are in the<br id="2"/>folder'
    )
    message = "{a_long_name_for_the_number, plural,\none {a}  other {b}}"
    assert Masked(single(message)).text == message
