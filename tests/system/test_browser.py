import os
import shutil

import pytest

from keyspan.system.browser import open_browser
from tests.support.programs import linux_only

LINK = "http://127.0.0.1:1/authorize?a=1&b=$(echo);'%s\""


@pytest.fixture(autouse=True)
def nothing_is_visited(browser):
    browser.action = "stall"


@pytest.mark.parametrize("url", ["file:///nothing", "javascript:0", "--option"])
def test_only_a_secure_link_is_opened(url):
    assert not open_browser(url)


@pytest.mark.parametrize("setting", ["{}", "{} %s", f"no-such-browser{os.pathsep}{{}}"])
def test_the_link_reaches_the_browser_unchanged(browser, monkeypatch, setting):
    monkeypatch.setenv("BROWSER", setting.format(browser.command))
    assert open_browser(LINK)
    assert browser.tab().url == LINK


def test_the_browsers_path_may_hold_spaces(browser, monkeypatch):
    monkeypatch.setenv("BROWSER", str(shutil.copy(browser.command, browser.folder / "my browser")))
    assert open_browser(LINK)
    assert browser.tab().url == LINK


@linux_only
def test_with_no_browser_and_no_display_nothing_opens(monkeypatch):
    monkeypatch.delenv("BROWSER")
    assert not open_browser(LINK)
