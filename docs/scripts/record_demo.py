"""Records the README's animation from `livebeam web`, with t5-small and the page's slow motion.

python docs/scripts/record_demo.py

It needs Chromium on PATH, and Playwright and Pillow, which `make test-programs` installs.
"""

import io
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

ANIMATION = Path(__file__).resolve().parents[1] / "images/demo.gif"
SOURCE = "Many people in the city would like to see more trees and fewer cars."
WINDOW = {"width": 900, "height": 620}
FRAME_MS, LAST_FRAME_MS = 400, 2500
TICK_MS = 50  # less than slow motion's step, so that no update is missed
COLOURS = 64


@contextmanager
def web_page() -> Iterator[Page]:
    command = [sys.executable, "-m", "livebeam", "web", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as bridge:
        try:
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport=WINDOW, reduced_motion="reduce")
                page.clock.install(time=0)
                page.goto(bridge.stdout.readline().strip())
                expect(page.locator("#controls")).to_be_visible(timeout=120_000)
                yield page
        finally:
            bridge.terminate()


def screenshots(page: Page) -> Iterator[bytes]:
    """One for each change. The page's clock moves only between them, whatever the machine."""
    page.clock.pause_at(3600)
    page.get_by_label("Slow motion").check()
    page.get_by_label("Source text").fill(SOURCE)
    shown = None
    while page.locator("#translation").get_attribute("data-state") != "done":
        if shown != (shown := page.locator("main").inner_text()):
            yield page.screenshot()
        page.clock.run_for(TICK_MS)
    yield page.screenshot()


def save(frames: list[Image.Image]) -> None:
    # One palette for all frames, so that each stores only what has changed.
    palette = frames[len(frames) // 2].quantize(COLOURS, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    durations = [FRAME_MS] * len(rest) + [LAST_FRAME_MS]
    first.save(ANIMATION, save_all=True, append_images=rest, duration=durations, loop=0)


if __name__ == "__main__":
    with web_page() as page:
        save([Image.open(io.BytesIO(shot)).convert("RGB") for shot in screenshots(page)])
    print(f"{ANIMATION}: {ANIMATION.stat().st_size // 1000} KB")
