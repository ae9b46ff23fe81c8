"""A custom model that is busy for as long as a test likes."""

import os
from pathlib import Path

from examples.custom_model import Dictionary


class Gated(Dictionary):
    """Its first step lasts until the test has opened and closed a named pipe."""

    languages = ("la", "de")
    waited = False

    def next_logits(self, source, outputs):
        if not self.waited:
            self.waited = True
            Path(os.environ["GATE"]).read_bytes()
        return super().next_logits(source, outputs)
