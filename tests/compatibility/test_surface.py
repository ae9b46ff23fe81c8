from tests.compatibility import surface


def test_all_that_was_released_still_holds():
    assert sorted(surface.released() - surface.facts()) == []


def test_all_that_is_new_is_recorded():
    assert sorted(surface.facts() - surface.released()) == [], "run `make surface`"


def test_every_command_shows_examples():
    for name, parser in surface.parsers().items():
        assert name == "serve" or f"livebeam {name}" in parser.epilog
