"""Fixtures for tests in a real browser: `from browsing import browser, page` and `with served(app) as address`."""

import shutil
import socket
import threading
import time
from contextlib import contextmanager

import pytest
import uvicorn

PHONE = {"width": 375, "height": 700}
_OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    """Per module, because Playwright keeps an event loop running on this thread for as long as it lives."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=_OFFLINE)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A fresh tab. The test fails if a script throws, the content policy blocks something, or it asks another host."""
    context = browser.new_context()
    tab = context.new_page()
    faults = []
    tab.on("pageerror", lambda error: faults.append(str(error)))
    tab.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    tab.on("request", lambda asked: asked.url.startswith("http://127.0.0.1:") or faults.append(asked.url))
    yield tab
    context.close()
    assert not faults


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")


@contextmanager
def served(app):
    """Run an application on a free loopback port, in a thread, and yield its address."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while not server.started:
            assert thread.is_alive(), "the server did not start"
            time.sleep(0.01)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
