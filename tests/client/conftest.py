from typing import NamedTuple

import pytest

from livebeam.cli import main
from tests.client.terminal import Terminal


class Ran(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def command(capsys):
    """Runs `livebeam ARGUMENTS` in this process."""

    def run(*arguments) -> Ran:
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as ending:
            code = ending.code
        return Ran(code, *capsys.readouterr())

    return run


@pytest.fixture
def terminal():
    """Starts `livebeam ARGUMENTS` in a pseudo-terminal."""
    opened = []

    def start(*arguments, **settings) -> Terminal:
        opened.append(Terminal(*arguments, **settings))
        return opened[-1]

    yield start
    for each in opened:
        each.close()
