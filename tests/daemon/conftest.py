import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture
def page():
    """It fails the test on a console error, a dialog, or a request to anywhere else."""
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is needed to look at the pages")
    faults, hosts = [], set()
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=program, args=OFFLINE).new_page()
        tab.on("console", lambda message: faults.append(message.text))
        tab.on("pageerror", faults.append)
        tab.on("dialog", faults.append)
        tab.on("request", lambda request: hosts.add(urlsplit(request.url).netloc))
        yield tab
    assert faults == []
    assert len(hosts) == 1
