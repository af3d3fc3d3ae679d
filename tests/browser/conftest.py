import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.stack import StackShop

PHONE_OPTIONS = {"viewport": {"width": 360, "height": 740}}
expect.set_options(timeout=60_000)


@pytest.fixture
def stack_shop(stack):
    return StackShop(stack)


# Module scope, because Django rejects synchronous queries while Playwright's event loop is running.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--test-third-party-cookie-phaseout"]
        )


@pytest.fixture
def new_page(browser):
    """A page factory. The test fails on a JavaScript error, or a CSP violation other than frame-ancestors."""
    pages, errors = [], []

    def record_csp_violation(message):
        if "Content Security Policy" in message.text and "frame-ancestors" not in message.text:
            errors.append(message.text)

    def create_page(**options):
        pages.append(browser.new_page(**PHONE_OPTIONS | options))
        pages[-1].on("pageerror", errors.append)
        pages[-1].on("console", record_csp_violation)
        return pages[-1]

    yield create_page
    for page in pages:
        page.close()
    assert errors == []


@pytest.fixture
def page(new_page):
    return new_page()
