"""Chromium on the real server. A test fails if any of its pages logs an error, which a CSP violation does."""

import os
import re
import shutil
from pathlib import Path

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from django.db import connections
from playwright.sync_api import expect, sync_playwright

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 780}
WAIT_MILLISECONDS = 20_000
# The first has no windows or toolbars to draw, and so takes less than half the processor time.
BROWSERS = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
# axe's whole report is large, and slow to bring over.
# Its preloading of style sheets gets the address of an @import wrong.
SERIOUS_FINDINGS = """async (options) => {
  const { violations } = await axe.run({ preload: false, resultTypes: ["violations"], ...options });
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  return serious.map(({ id, nodes }) => [id, nodes.map(({ html }) => html)]);
}"""


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.browser)


@pytest.fixture(scope="package")
def browser(thread_server):
    """Playwright keeps an event loop running in this thread, so it must not outlast this package's tests."""
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("No chromium is on PATH.")
    expect.set_options(timeout=WAIT_MILLISECONDS)
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        launched = playwright.chromium.launch(executable_path=path)
        yield launched
        launched.close()
        connections.close_all()


class Console:
    def __init__(self):
        self.errors, self._expected = [], []

    def expect(self, pattern):
        """Chromium logs every refused or failed request. A test that causes one says so."""
        self._expected.append(pattern)

    def watch(self, context):
        context.on("console", self._note)
        context.on("weberror", lambda error: self.errors.append(f"{error.error}\n{error.error.stack}"))

    def _note(self, message):
        if message.type == "error":
            self.errors.append(f"{message.text} at {message.location['url']}")

    @property
    def unexpected(self):
        return [error for error in self.errors if not any(re.search(pattern, error) for pattern in self._expected)]


@pytest.fixture
def console():
    watched = Console()
    yield watched
    assert not watched.unexpected, "\n".join(watched.unexpected)


@pytest.fixture
def new_page(browser, server, console):
    """Opens a browser of its own, with nobody logged in. Takes the options of Playwright's `new_context`."""
    contexts = []

    def open_page(**options):
        # With no graphics card, a running reply's pulsing dot would keep a core busy.
        usual = {"base_url": server.url, "viewport": DESKTOP, "reduced_motion": "reduce"}
        contexts.append(browser.new_context(**usual | options))
        contexts[-1].set_default_timeout(WAIT_MILLISECONDS)
        console.watch(contexts[-1])
        return contexts[-1].new_page()

    yield open_page
    for context in contexts:
        context.close()


@pytest.fixture
def log_in(client, server):
    """Gives a page's browser a user's login cookie."""

    def give_cookie(page, user):
        client.cookies.clear()
        client.force_login(user)
        page.context.add_cookies([{"name": "sessionid", "value": client.cookies["sessionid"].value, "url": server.url}])
        return page

    return give_cookie


@pytest.fixture
def page(new_page, log_in, owner, agent):
    """The owner's, not yet at any address."""
    return log_in(new_page(), owner)


@pytest.fixture
def axe():
    """Asserts that axe-core finds nothing serious in what a page shows now, in either theme."""

    def check(page):
        if not page.evaluate("'axe' in window"):
            page.evaluate(AXE_SCRIPT)
        # Only colours differ between the themes.
        for theme, options in [("dark", {"runOnly": ["color-contrast", "link-in-text-block"]}), ("light", {})]:
            page.emulate_media(color_scheme=theme)
            assert page.evaluate(SERIOUS_FINDINGS, options) == [], theme

    return check
