import pytest

from tests.compatibility import surface


def test_all_that_was_released_still_holds():
    assert surface.broken(surface.released(), surface.facts()) == []


@pytest.mark.parametrize(
    ("changed", "breaks"),
    [
        (lambda self, text, width=4: None, False),
        (lambda self, text=None, width=4, *, audio=None: None, False),
        (lambda self, text, width: None, True),
        (lambda self, text, width=5: None, True),
        (lambda self, text, width=4, *, audio: None, True),
        (lambda self, source=None, width=4: None, True),
        (lambda self, width=4, text=None: None, True),
        (lambda self, *, text=None, width=4: None, True),
        (lambda self, text: None, True),
    ],
)
def test_only_a_change_that_would_break_a_caller_counts(changed, breaks):
    before = set(surface.member_facts("sdk call", lambda self, text, width=4: None))
    assert bool(surface.broken(before, set(surface.member_facts("sdk call", changed)))) == breaks


def test_an_argument_that_became_optional_cannot_be_needed_again():
    needed = set(surface.member_facts("sdk call", lambda self, text: None))
    optional = set(surface.member_facts("sdk call", lambda self, text=None: None))
    assert surface.broken(needed | optional, optional) == []
    assert surface.broken(needed | optional, needed) != []


def test_all_that_is_new_is_recorded():
    assert sorted(surface.facts() - surface.released()) == [], "run `make surface`"


def test_every_command_shows_examples():
    for name, parser in surface.parsers().items():
        assert name == "serve" or f"livebeam {name}" in parser.epilog
