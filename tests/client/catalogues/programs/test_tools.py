"""gettext's and Android's own tools accept what we write."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.client.catalogues import generated


def run(*command, text=None):
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def check_po(text):
    """msgfmt checks no fuzzy entry, so this takes them as reviewed."""
    run("msgfmt", "-c", "-o", "out.mo", "-", text=run("msgattrib", "--clear-fuzzy", text=text))


def compiled(text):
    """Each string as the app gets it, with its styles."""
    (path := Path("values/strings.xml")).parent.mkdir(exist_ok=True)
    path.write_text(text)
    run("aapt2", "compile", "-o", ".", path)
    return re.sub(r" src=.*", "", run("aapt2", "dump", "apc", "values_strings.arsc.flat"))


@pytest.mark.parametrize("seed", range(6))
def test_msgfmt_accepts_a_first_run_and_a_second(shout, seed):
    check_po(shout("in.pot", generated.po(seed)).out)
    check_po(shout("in.pot", generated.po(seed + 10)).out)


@pytest.mark.parametrize("seed", range(6))
def test_aapt2_finds_the_same_strings_in_capitals(shout, seed):
    source = generated.android(seed)
    output = re.sub(r'<item quantity="few">.*?</item>', "", shout("in.xml", source).out)
    assert compiled(output).lower() == compiled(source).lower()
    assert compiled(output).count("apple") == 1  # which is not translatable


@pytest.mark.parametrize("language", ["fr", "ro"])
def test_they_accept_a_real_models_output(command, server_address, tmp_path, monkeypatch, language):
    monkeypatch.chdir(tmp_path)
    Path("in.xml").write_text(
        r"""<resources><string name="a">We can\'t open the \"%1$s\" of the author.</string>
        <string name="b">The update is %1$d percent done for %2$s.</string></resources>"""
    )
    Path("in.pot").write_text(
        '#, c-format\nmsgid "%s lost one file.\\n"\nmsgid_plural "%s lost %d files.\\n"\n'
        'msgstr[0] ""\nmsgstr[1] ""\n\n#, c-format\nmsgid "the %s of %d percent"\nmsgstr ""\n'
    )
    for name, check in (("in.xml", compiled), ("in.pot", check_po)):
        ran = command("translate", "--server", server_address, "--to", language, "-i", name)
        assert ran.code == 0 and 'msgstr[1] ""\n"' not in ran.out and ran.out.count("%") >= 3
        check(ran.out)
