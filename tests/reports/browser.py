"""Opens a report in Chromium."""

import shutil
from concurrent.futures import ThreadPoolExecutor

from tests.needs import need

# Chromium calls home without these.
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def in_browser(look):
    """Calls `look` with a page, and a list that collects its requests, messages and errors."""
    chromium = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    need(chromium, "chromium on the PATH")
    from playwright.sync_api import sync_playwright

    def run():
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
            page, heard = browser.new_page(offline=True), []
            page.on("request", lambda request: heard.append(request.url))
            page.on("console", lambda message: heard.append(message.text))
            page.on("pageerror", heard.append)
            look(page, heard)
            browser.close()

    # Playwright wants an event loop of its own, and other tests leave one running on this thread.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(run).result()
