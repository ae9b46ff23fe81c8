import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.gateway.bridges import PATIENCE, running_bridge
from tests.servers import running_server


@pytest.fixture(scope="module")
def chromium_flags():
    return []


@pytest.fixture(scope="module")
def browser(chromium_flags):
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert path, "these tests need Chromium: put `chromium` on PATH, or its path in $CHROMIUM"
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", *chromium_flags]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def tab(browser):
    """An empty tab. A script's error, or a breach of the security policy, fails the test."""
    faults = []
    with browser.new_context(reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE * 1000)
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        yield tab
    assert not faults


@pytest.fixture
def page(tab, bridge):
    tab.goto(bridge.url)
    expect(tab.locator("#controls")).to_be_visible()
    return tab


@pytest.fixture(scope="session")
def capitals_server():
    with running_server("--model", "tests.gateway.browser.capitals:Capitals") as server:
        yield server.address


@pytest.fixture(scope="session")
def capitals_bridge(capitals_server):
    with running_bridge(capitals_server) as bridge:
        yield bridge


@pytest.fixture
def capitals(tab, capitals_bridge):
    """The page, in front of the model that writes its source in capitals."""
    tab.goto(capitals_bridge.url)
    expect(tab.locator("#controls")).to_be_visible()
    return tab
