"""Real pages in Chromium, served from this process. Set UCAP_SCREENSHOTS to a folder to keep pictures."""

import os
import re
import shutil
import threading
from contextlib import contextmanager
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from django.conf import settings
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.test import override_settings
from playwright.sync_api import sync_playwright

WIDTHS = {"light": 1280, "dark": 390}
AXE = Axe().axe_script
VIOLATIONS = """async () => {
    const { violations } = await axe.run({ resultTypes: ["violations"], preload: false });
    return violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
}"""
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class QuietHandler(WSGIRequestHandler):
    def log_message(self, *arguments):
        pass


class Chromium:
    def __init__(self, browser, url):
        self._browser, self.url = browser, url
        self.complaints = []

    def tab(self, visitor=None, **options):
        """A Playwright page in a browser of its own, signed in as `visitor` is."""
        context = self._browser.new_context(base_url=self.url + (visitor.home if visitor else "/"), **options)
        if visitor and visitor.user:
            cookie = {"name": settings.SESSION_COOKIE_NAME, "value": visitor.session_key, "url": self.url}
            context.add_cookies([cookie])
        tab = context.new_page()
        tab.on("pageerror", lambda error: self.complaints.append(str(error)))
        tab.on("console", lambda line: "Content Security" in line.text and self.complaints.append(line.text))
        return tab


def inspect(tab, name=None):
    """Wide and light, then narrow and dark: axe finds nothing, and the page does not scroll sideways."""
    tab.evaluate(AXE)
    for scheme, width in WIDTHS.items():
        tab.emulate_media(color_scheme=scheme)
        tab.set_viewport_size({"width": width, "height": 800})
        if folder := os.environ.get("UCAP_SCREENSHOTS"):
            stem = re.sub(r"\W+", "-", name or tab.title()).strip("-").lower()
            tab.screenshot(path=Path(folder) / f"{stem}-{width}.png", full_page=True)
        assert tab.evaluate(VIOLATIONS) == [], f"{tab.url} at {width}"
        assert tab.evaluate("document.documentElement.scrollWidth") <= width, f"{tab.url} is too wide"
    tab.emulate_media(color_scheme="light")
    tab.set_viewport_size({"width": WIDTHS["light"], "height": 800})


@contextmanager
def launched():
    # The shell is the same engine without the windows, which take longer to draw than most pages.
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield browser
        browser.close()


@contextmanager
def serving():
    server = ThreadedWSGIServer(("127.0.0.1", 0), QuietHandler)
    # Imported here because it needs Django set up, which the process tests do without.
    from tests.portal import world

    server.set_app(world.application())
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    plain_http = override_settings(
        SESSION_COOKIE_NAME="session",
        SESSION_COOKIE_SECURE=False,
        BROWSER_COOKIE_NAME="browser",
        CSRF_COOKIE_NAME="csrf",
        CSRF_COOKIE_SECURE=False,
    )
    with server, plain_http:
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
