"""Drives the viewer in the Chromium that is on the PATH."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, expect, sync_playwright

BROWSERS = ("chromium-headless-shell", "chromium", "google-chrome")
CHROMIUM = next(filter(None, map(shutil.which, BROWSERS)), None)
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


def sign_in(page: Page, key: str) -> None:
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Sign out").wait_for()
