"""A real server, and a driver that uses the app in Chromium as an analyst would."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from playwright.sync_api import expect

ROOT = Path(__file__).parents[1]
TIMEOUT_SECONDS = int(os.environ.get("TEST_TIMEOUT_SECONDS", "180"))
expect.set_options(timeout=TIMEOUT_SECONDS * 1000)


def find_free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_until(condition, timeout_seconds=TIMEOUT_SECONDS):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"The condition was not met within {timeout_seconds} s."
        time.sleep(0.05)
    return result


def is_healthy(url):
    with suppress(OSError):
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=2).status == 200
    return False


@contextmanager
def run_server(directory, port=None, options=(), environment=None):
    port = port or find_free_port()
    command = [sys.executable, "-m", "verbalize", "serve", "--no-browser", "--port", str(port), *options]
    with (directory / "server.log").open("ab") as log:
        variables = os.environ | {"PYTHONPATH": str(ROOT)} | (environment or {})
        server = subprocess.Popen(command, cwd=directory, env=variables, stdout=log, stderr=log)
    try:
        wait_until(lambda: server.poll() is not None or is_healthy(f"http://127.0.0.1:{port}/_stcore/health"))
        assert server.poll() is None, (directory / "server.log").read_text()
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()


def launch_chromium(playwright):
    """Launch the system's Chromium, or else the one that `playwright install chromium` downloads."""
    return playwright.chromium.launch(executable_path=shutil.which("chromium") or shutil.which("chromium-browser"))


class AppDriver:
    def __init__(self, browser, url, width=1400):
        self.page = browser.new_context(viewport={"width": width, "height": 1000}).new_page()
        self.page.set_default_timeout(TIMEOUT_SECONDS * 1000)
        self.requested_urls = []
        self.page.on("request", lambda request: self.requested_urls.append(request.url))
        self.main = self.page.get_by_test_id("stMain")
        self.dialog = self.page.get_by_role("dialog")
        self.page.goto(url)
        self.main.get_by_role("heading").or_(self.main.get_by_role("alert")).first.wait_for()
        self.wait_for_idle()

    def wait_for_idle(self):
        self.page.wait_for_timeout(300)
        expect(self.page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
        expect(self.page.locator("[data-stale=true]")).to_have_count(0)
        assert not self.page.get_by_test_id("stException").count(), self.main.inner_text()

    def get_navigation_link(self, title):
        return self.page.locator(".st-key-navigation").get_by_role("link", name=title)

    def open_page(self, title):
        self.get_navigation_link(title).click()
        self.page.get_by_role("heading", name="Verbalize" if title == "Start" else title, exact=True).wait_for()
        self.wait_for_idle()

    def press_button(self, name, index=0):
        self.page.get_by_role("button", name=name).nth(index).click()
        self.wait_for_idle()

    def confirm_dialog(self, name):
        self.dialog.get_by_role("button", name=name).click()
        expect(self.dialog).to_have_count(0)
        self.wait_for_idle()

    def open_tab(self, name):
        self.page.get_by_role("tab", name=name).click()
        self.wait_for_idle()

    def click_text(self, text):
        self.main.get_by_text(text, exact=True).first.click()
        self.wait_for_idle()

    def fill_field(self, label, text):
        field = self.page.get_by_role("textbox", name=label)
        field.fill(text)
        field.blur()
        self.wait_for_idle()

    def select_option(self, label, option):
        field = self.page.get_by_role("combobox", name=label).first
        field.click()
        field.fill(option)
        self.page.get_by_role("option", name=option).first.click()
        self.wait_for_idle()

    def upload_file(self, path):
        self.main.locator("input[type=file]").first.set_input_files(path)
        self.page.wait_for_timeout(500)
        self.main.get_by_test_id("stDataFrame").or_(self.main.get_by_role("alert")).first.wait_for()
        self.wait_for_idle()

    def add_articles(self, role, path):
        self.open_tab("Files")
        self.click_text(f"{role} articles")
        self.upload_file(path)
        self.press_button(re.compile(r"Add [\d,]+ article"))
        self.expect_text(f"rows, {role.lower()}")

    def create_project(self, classes, model=None, language=None):
        self.fill_field("Class names", "\n".join(classes))
        if language:
            self.select_option("Language", language)
        if model:
            self.select_option("Language model", model)
        self.press_button("Create project")
        self.page.get_by_role("heading", name="Label words", exact=True).wait_for()
        self.wait_for_idle()

    def download_file(self, name, path, index=0):
        control = self.page.get_by_role("link", name=name).or_(self.page.get_by_role("button", name=name)).nth(index)
        with self.page.expect_download() as download:
            control.click()
        download.value.save_as(path)
        return path

    def expect_text(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def expect_no_text(self, text):
        expect(self.page.get_by_text(text)).to_have_count(0)
