"""Drives the viewer in the Chromium that is on the PATH."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

import pytest
from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

from ponder.testing.stack import Stack

BROWSERS = ("chromium-headless-shell", "chromium", "google-chrome")
CHROMIUM = next(filter(None, map(shutil.which, BROWSERS)), None)
NEEDS_BROWSER = pytest.mark.skipif(not CHROMIUM, reason=f"none of {BROWSERS} is on the PATH")
_PATIENCE_MS = 90_000
"""It only ends a hung test."""

expect.set_options(timeout=_PATIENCE_MS)


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


def new_page(browser: Browser, width: int = 1000, height: int = 700) -> Page:
    # Frames are drawn in software here, so an animation would take time from other tests.
    page = browser.new_page(reduced_motion="reduce", viewport={"width": width, "height": height})
    page.set_default_timeout(_PATIENCE_MS)
    return page


@contextmanager
def guarded_page(browser: Browser, site: Stack) -> Iterator[Page]:
    """No visit may raise an error, break the policy, reach another site or put a key in a URL."""
    faults: list[object] = []
    asked: list[str] = []
    with new_page(browser) as page:
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: faults.append(said.text) if "Policy" in said.text else None)
        page.on("request", lambda request: asked.append(request.url))
        yield page
    assert faults == []
    assert [url for url in asked if site.api_url not in url or "ponder_" in url] == []


def press(within: Page | Locator, name: str) -> None:
    within.get_by_role("button", name=name, exact=True).click()


def card(page: Page, title: str) -> Locator:
    return page.locator(".card", has=page.locator(f"> header > h2:text-is('{title}')"))


def visit(page: Page, path: str) -> None:
    page.evaluate("path => location.hash = `#/${path}`", path)


def sign_in(page: Page, key: str) -> None:
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Sign out").wait_for()
