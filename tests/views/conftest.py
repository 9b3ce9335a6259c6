import os

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import require
from tests.views.samples import Source, serving


@pytest.fixture
def source():
    return Source()


@pytest.fixture
def address(source):
    with serving(source) as address:
        yield address


# Playwright holds an event loop in this thread, so it must not outlive the module.
@pytest.fixture(scope="module")
def browser():
    chromium = require("chromium", package="chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium,
            chromium_sandbox=os.geteuid() != 0,  # Chromium has no sandbox for root
            args=["--disable-gpu", "--disable-quic"],
        )


@pytest.fixture
def page(browser):
    """Fails the test if a script fails, or if the page asks anything of another server."""
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.set_default_timeout(60_000)
    faults, origins = [], set()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    page.on("request", lambda request: origins.add(request.url.split("/")[2]))
    yield page
    assert page.evaluate("window.hacked") is None
    page.close()
    assert not faults
    assert len(origins) <= 1
