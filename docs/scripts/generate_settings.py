"""Writes docs/settings.md from the flags of `livebeam serve`, under the folder that it is given."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from livebeam_server.service.flags import add_flags

INTRODUCTION = """\
<!-- Generated from the server's flags by `make stubs`. Do not edit. -->
# Server settings

To change how [a server](serving.md) runs, give it flags or environment variables:

```sh
LIVEBEAM_MAX_ROWS=128 livebeam serve --default preset=live
```

Every flag has such a variable, and the flag wins. In a variable, a switch is `true` or `false`, and
several values are separated as in a shell. Private servers ignore these variables."""


def page() -> Iterator[str]:
    parser = argparse.ArgumentParser(add_help=False)
    add_flags(parser)
    yield INTRODUCTION
    for group in parser._action_groups:
        if flags := [flag for flag in group._group_actions if flag.help != argparse.SUPPRESS]:
            yield f"\n## {group.title[0].upper()}{group.title[1:]}\n"
            yield "| flag | default | meaning |\n|---|---|---|"
            yield from map(row, flags)


def row(flag: argparse.Action) -> str:
    meaning, default = re.fullmatch(
        r"(.*?) ?(?:\(default: (.*)\))?", flag.help % vars(flag)
    ).groups("")
    value = "|".join(flag.choices) if flag.choices else flag.metavar
    # A number's default says enough of its form.
    usage = flag.option_strings[0] + (f" {value}" if value and not default.isdecimal() else "")
    cells = f"`{usage}`", default, meaning.replace("*", "`*`")
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


if __name__ == "__main__":
    path = Path(sys.argv[1]) / "docs/settings.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(page()) + "\n", "utf-8")
