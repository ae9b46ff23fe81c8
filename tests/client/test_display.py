"""The display's two threads, in the order that a busy machine can give them."""

import io
import threading
from types import SimpleNamespace

import pyte

from livebeam.commands.terminal import StdoutConsole
from livebeam.commands.translate.display import _Display
from livebeam.v1.decoding_pb2 import Hypothesis


class Overtaken(StdoutConsole):
    """Lets another thread run after this one has rendered, and before it writes."""

    rival = None

    def __exit__(self, *error):
        if self._buffer_index == 1 and (rival := self.rival):
            self.rival = None
            rival.start()
            rival.join(0.2)  # it ends by then only if nothing holds it back
        super().__exit__(*error)


def test_a_redraw_cannot_come_between_rendering_rows_and_writing_them():
    console = Overtaken(
        file=io.StringIO(), width=12, height=9, force_terminal=True, _environ={"TERM": "xterm"}
    )
    display = _Display(console)
    beam = [Hypothesis(tail=" y")] * 4
    with display.live:
        display.add(SimpleNamespace(settled="eins", hypotheses=[Hypothesis(tail=" x")]))
        display.redraw()
        console.rival = rival = threading.Thread(target=display.redraw)
        display.add(SimpleNamespace(settled=" zwei drei vier", hypotheses=beam))
        rival.join()
    display.finish()

    screen = pyte.Screen(12, 9)
    pyte.Stream(screen).feed(console.file.getvalue().replace("\n", "\r\n"))
    assert " ".join(screen.display).split() == ["eins", "zwei", "drei", "vier"]
