"""Headless Chromium and Firefox for tests of pages.

Import the fixtures into a test module, `from browser_support import browser, visit`, then
`tab = visit(path)`. Drive `tab.page` with Playwright, and finish with `tab.assert_clean()`.
"""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pytest

PHONE = (375, 740)
DESKTOP = (1280, 900)
_NAMES = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
# The channel drives a stock Firefox by WebDriver BiDi, in place of Playwright's patched build.
_OPTIONS = {"chromium": {"args": ["--disable-gpu"]}, "firefox": {"channel": "moz-firefox"}}
_LOCAL = ("file:", "data:", "blob:", "about:")


@dataclass
class Tab:
    """An open page, with what it logged as errors and every address that it asked for."""

    page: object
    errors: list = field(default_factory=list)
    requests: list = field(default_factory=list)

    @property
    def network_requests(self):
        return [url for url in self.requests if not url.startswith(_LOCAL)]

    def overflows(self):
        """Whether the reader would have to scroll the whole page sideways."""
        return self.page.evaluate(
            "document.documentElement.scrollWidth > document.documentElement.clientWidth"
        )

    def assert_clean(self):
        assert self.errors == [], self.errors
        assert self.network_requests == [], self.network_requests


@pytest.fixture(
    scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)]
)
def browser(request):
    # Module scope: Playwright's event loop must end before other tests start their own.
    executable = next(filter(None, map(shutil.which, _NAMES[request.param])), None)
    if executable is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no {request.param} on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        kind = getattr(playwright, request.param)
        launched = kind.launch(executable_path=executable, **_OPTIONS[request.param])
        yield launched
        launched.close()


@pytest.fixture
def visit(browser):
    """Open a file in a fresh, offline tab. Other keywords go to Playwright's `new_context`."""
    contexts = []

    def open_file(path, size=DESKTOP, **options):
        if browser.browser_type.name == "firefox" and "java_script_enabled" in options:
            pytest.skip("Playwright can neither switch off Firefox's scripts nor emulate its print")
        viewport = {"width": size[0], "height": size[1]}
        contexts.append(browser.new_context(viewport=viewport, offline=True, **options))
        tab = Tab(contexts[-1].new_page())
        tab.page.on("console", lambda m: tab.errors.append(m.text) if m.type == "error" else None)
        tab.page.on("pageerror", lambda error: tab.errors.append(str(error)))
        tab.page.on("request", lambda request: tab.requests.append(request.url))
        tab.page.goto(Path(path).resolve().as_uri())
        return tab

    yield open_file
    for context in contexts:
        context.close()
