"""Chromium, for tests against a real daemon."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.runners import TOOLS
from tests.support.world import require

AXE = TOOLS / "js/node_modules/axe-core/axe.min.js"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    chromium = shutil.which("chromium")
    require("chromium", chromium)
    with sync_playwright() as playwright:
        env = {"HOME": str(tmp_path_factory.mktemp("browser")), "PATH": os.environ["PATH"]}
        yield playwright.chromium.launch(executable_path=chromium, env=env)


@pytest.fixture
def page(browser, served):
    """No test may meet a script's error, an alert, a breach of the policy or a request to another host."""
    context, faults, requests = browser.new_context(), [], []
    context.set_default_timeout(60_000)
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: requests.append(request.url))
    yield page
    context.close()
    assert faults == []
    assert [url for url in requests if not url.startswith(served.url)] == []


def sign_in(page, served, path=None):
    page.goto(served.entrance["sign_in_url"])
    page.wait_for_url(f"{served.url}/")
    if path:
        page.goto(served.url + path)


def answer(page, key, message=None):
    page.keyboard.press(key)
    expect(page.locator("#asking")).to_be_visible()
    if message:
        page.keyboard.type(message)
    page.keyboard.press("Control+Enter")


def check_access(page):
    """axe's default rules, on the page as it stands. The page's policy allows no script tag, so it is evaluated."""
    require("axe (make runners)", AXE.exists())
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    result = page.evaluate("axe.run({resultTypes: ['violations']})")
    assert result["passes"]
    faults = [f"{node['target']}: {node['failureSummary']}" for rule in result["violations"] for node in rule["nodes"]]
    assert not faults, "\n".join([page.url, *faults])
