"""Lists what programs may rely on, as one fact a line. `make surface` records the new ones.

An optional addition only adds lines. Anything that would break a caller changes or removes one,
in a way that `broken` finds.
"""

import argparse
import ast
import asyncio
import dataclasses
import inspect
import re
from importlib import import_module
from pathlib import Path
from typing import is_typeddict

from starlette.routing import Route, WebSocketRoute

import livebeam
from livebeam.cli import COMMANDS
from livebeam.commands.reporting import ExitCode
from livebeam.load.statistics import Distribution, SessionSummary, Summary
from livebeam.web.app import create_app
from livebeam.web.settings import Settings
from livebeam_server.models import export
from livebeam_server.service.calls import Calls
from livebeam_server.service.flags import add_flags
from livebeam_server.service.metrics import Metrics

RECORD = Path(__file__).with_name("released.txt")
_PROTOCOLS = {"__enter__", "__aenter__", "__iter__", "__aiter__", "__getitem__", "__init__"}


def parsers():
    """Each command's, by its name."""
    commands = argparse.ArgumentParser().add_subparsers()
    for name in COMMANDS:
        import_module(f"livebeam.commands.{name}").add_parser(commands)
    # These two hand their arguments on to the server's package.
    add_flags(commands.choices["serve"])
    return commands.choices | {"export": export.new_parser()}


def facts():
    return {*_sdk(), *_commands(), *_outputs()}


def released():
    return set(RECORD.read_text().splitlines())


def broken(before, now):
    """The facts of `before` that no longer hold. An argument that was needed may be optional."""
    needs = dict(fact.split(" needs ") for fact in now if " needs " in fact)
    without_defaults = {fact.partition(" = ")[0] for fact in now}

    def still_holds(fact):
        name, _, needed = fact.partition(" needs ")
        if needed and name in needs:
            return set(ast.literal_eval(needs[name])) <= set(ast.literal_eval(needed))
        return fact in without_defaults

    return sorted(fact for fact in before - now if not still_holds(fact))


def _sdk():
    for name in livebeam.__all__:
        kind = getattr(livebeam, name)
        yield f"sdk {name}"
        if is_typeddict(kind):
            yield from (f"sdk {name}[{key}]" for key in kind.__optional_keys__)
            yield f"sdk {name} needs {sorted(kind.__required_keys__)}"
            continue
        for base in kind.__mro__[1:-1]:
            if base.__name__ in livebeam.__all__ or base.__module__ == "builtins":
                yield f"sdk {name} is a {base.__name__}"
        own = [base for base in kind.__mro__ if base.__module__.startswith("livebeam")]
        members = {member for base in own for member in (*vars(base), *base.__annotations__)}
        for base in own:
            members.update(re.findall(r"self\.(\w+)(?::.*)? = ", inspect.getsource(base)))
        for member in members:
            if member in _PROTOCOLS or not member.startswith("_"):
                yield from member_facts(f"sdk {name}.{member}", getattr(kind, member, None))


def member_facts(name, value):
    if re.search(r"(Stream|Session|Update|Scores)\.__init__$", name):
        return  # only the clients make these
    yield name
    if not inspect.isfunction(value):
        return
    parameters = list(inspect.signature(value).parameters.values())[1:]
    needed = [p.name for p in parameters if p.default is p.empty and "VAR" not in p.kind.name]
    yield f"{name} {'is awaited' if inspect.iscoroutinefunction(value) else 'is called'}"
    yield f"{name} needs {needed}"
    for place, parameter in enumerate(parameters):
        where = f"at {place}" if "POSITIONAL" in parameter.kind.name else "by name"
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        yield f"{name} takes {parameter.name} {where}{default}"


def _commands():
    for command, parser in parsers().items():
        actions = [a for a in parser._actions if a.help != argparse.SUPPRESS and a.dest != "help"]
        yield f"command {command} needs {[a.dest for a in actions if a.required]}"
        for action in actions:
            for flag in action.option_strings or [action.dest]:
                name = f"command {command} {flag}"
                yield f"{name} takes {1 if action.nargs is None else action.nargs}"
                # A list would swallow a positional argument that followed its one value.
                if action.nargs == "+" and all(other.option_strings for other in actions):
                    yield f"{name} takes 1"
                yield from (f"{name} allows {choice}" for choice in action.choices or ())
                # The default number of threads is the machine's.
                if action.default and flag != "--threads":
                    yield f"{name} defaults to {action.default}"
    yield from (f"exit code {code.name} is {code.value}" for code in ExitCode)


def _outputs():
    for kind in (Summary, SessionSummary, Distribution):
        yield from (f"load report {kind.__name__}.{f.name}" for f in dataclasses.fields(kind))
    exposition = Metrics([], Calls(float, log_text=False)).exposition().decode()
    for line in exposition.splitlines():
        if line.startswith("# TYPE"):
            yield line.replace("# TYPE", "metric")
    app = create_app(None, Settings(frozenset(), frozenset(), 1, None), asyncio.Event(), None)
    while not hasattr(app, "routes"):
        app = getattr(app, "app", None) or app._app
    for route in app.routes:
        if isinstance(route, Route):
            yield from (f"route {method} {route.path}" for method in route.methods)
        elif isinstance(route, WebSocketRoute):
            yield f"route WebSocket {route.path}"


if __name__ == "__main__":
    RECORD.write_text("".join(f"{fact}\n" for fact in sorted(released() | facts())))
