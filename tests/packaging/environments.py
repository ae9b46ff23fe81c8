"""New environments, away from the checkout. uv fills one in a moment, from a shared cache."""

import os
import re
import subprocess
import sys
import tomllib
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
UV = [sys.executable, "-m", "uv", "--quiet"]
HOUSE, HAUS = "The house is small.", "Das Haus ist klein."
# Or this checkout could stand in for what is installed.
APART = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
# Of the releases that have a wheel for this Python.
AT_THE_FLOORS = ("--resolution=lowest-direct", "--only-binary=:all:")


def checked(*command, code=0, cwd=None, **variables):
    settings = {"cwd": cwd, "env": APART | variables, "capture_output": True, "text": True}
    done = subprocess.run(command, **settings)
    assert done.returncode == code, done.stderr
    return done


def requirements(folder, *extras):
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    optional = project["optional-dependencies"]
    return [*project["dependencies"], *(one for extra in extras for one in optional[extra])]


class Environment:
    def __init__(self, folder):
        self.folder, self.python = folder, folder / "venv/bin/python"
        checked(*UV, "venv", "--python", sys.executable, folder / "venv")

    def install(self, *arguments, **variables):
        checked(*UV, "pip", "install", "--python", self.python, *arguments, **variables)
        checked(*UV, "pip", "check", "--python", self.python)

    def versions(self):
        listed = checked(*UV[:-1], "pip", "list", "--format=freeze", "--python", self.python)
        return dict(line.split("==") for line in listed.stdout.split())

    def run(self, program, *arguments, code=0):
        return checked(self.python.with_name(program), *arguments, code=code, cwd=self.folder)

    @contextmanager
    def web(self, *arguments):
        """Gives its URL."""
        command = [self.python.with_name("livebeam"), "web", "--listen=127.0.0.1:0", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(command, cwd=self.folder, env=APART, **pipes) as web:
            try:
                yield next(found[0] for line in web.stdout if (found := re.match(r"http\S+", line)))
            finally:
                web.terminate()
