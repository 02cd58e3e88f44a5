"""A $BROWSER that counts its tabs and plays the user. It visits nothing but loopback."""

import json
import shlex
import subprocess
import sys
import threading
from concurrent.futures import Future
from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.parse import parse_qsl, urlsplit

import httpx2

from keyspan.urls import is_loopback
from tests.support.programs import REAL_ENVIRONMENT, needs, node
from tests.support.waiting import PATIENCE, wait_until


@dataclass
class Page:
    url: str
    status: int
    html: str
    text: str


class Browser:
    def __init__(self, folder):
        self.action = "consent"
        """What the user does in a new tab: "consent", "deny" or "stall"."""
        self.account = None
        """The id of the account to choose, if not the first."""
        self.engine = over_http
        self.folder = folder
        """Chromium's screenshots go here."""
        folder.mkdir()
        self._links = folder / "links"
        self._links.touch()
        self.command = _appender(folder / "browser", self._links)
        self.pages = []
        """The HTML on which each tab ended up."""
        self._tabs = []
        self._reading = threading.Lock()
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def tabs(self):
        with self._reading:
            for url in self._links.read_text().split("\n")[len(self._tabs) : -1]:
                self._tabs.append(Tab(self, url))
                if self.action != "stall":
                    self._tabs[-1].start(self.action)
            return list(self._tabs)

    def tab(self, index=0):
        """Wait for that tab to open."""
        return wait_until(lambda: self.tabs[index:], f"tab {index} to open")[0]

    def open(self, url):
        with self._links.open("a") as links:
            links.write(url + "\n")

    def close(self):
        self._closed.set()

    def _watch(self):
        while not self._closed.wait(0.01):
            _ = self.tabs


def _appender(script, links):
    """A command that adds its argument to `links`."""
    if sys.platform == "win32":
        script.write_text(f"import sys\nwith open({str(links)!r}, 'a') as links: print(sys.argv[1], file=links)")
        return f'"{sys.executable}" "{script}"'
    script.write_text(f'#!/bin/sh\nprintf "%s\\n" "$1" >>{shlex.quote(str(links))}\n')
    script.chmod(0o755)
    return script


class Tab:
    def __init__(self, browser, url):
        self.url = url
        self.query = dict(parse_qsl(urlsplit(url).query))
        self._browser = browser
        self._landed = Future()

    def finish(self, action="consent"):
        """Come back to a stalled tab."""
        self.start(action)
        return self.page()

    def page(self):
        """Wait for the page on which the tab ends up."""
        return self._landed.result(2 * PATIENCE)

    def start(self, action):
        def visit():
            try:
                page = self._browser.engine(self._browser, self.url, action)
                self._browser.pages.append(page.html)
                self._landed.set_result(page)
            except Exception as error:
                self._landed.set_exception(error)

        threading.Thread(target=visit, daemon=True).start()


def over_http(browser, url, action):
    """Submit each form, until a page has none."""
    answers = {"decision": "allow" if action == "consent" else "deny", "login": "you", "password": "any"}
    answers |= {"account": browser.account} if browser.account else {}
    hooks = {"request": [_stay_on_loopback]}
    with httpx2.Client(follow_redirects=True, trust_env=False, verify=False, timeout=60, event_hooks=hooks) as client:
        response = client.get(url)
        for _ in range(5):
            parsed = _Parsed(response.text)
            if parsed.action is None:
                return Page(str(response.url), response.status_code, response.text, " ".join(parsed.words))
            if action == "deny" and parsed.cancel:
                response = client.get(response.url.join(parsed.cancel))
            else:
                fields = {name: answers.get(name, value) for name, value in parsed.fields.items()}
                response = client.post(response.url.join(parsed.action), data=fields)
    raise AssertionError(f"The forms at {response.url} never end")


def in_chromium(browser, url, action):
    command = node("chromium.js", needs("chromium"), url, action, browser.account or "", browser.folder)
    done = subprocess.run(command, env=REAL_ENVIRONMENT, capture_output=True, text=True, timeout=2 * PATIENCE)
    assert done.returncode == 0, done.stderr
    return Page(**json.loads(done.stdout))


def _stay_on_loopback(request):
    assert is_loopback(request.url.host), f"A test opened {request.url}"


class _Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.action = self.cancel = self._select = None
        self.fields = {}
        self.words = []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        if tag == "form":
            self.action = attributes.get("action", "")
        elif tag == "select":
            self._select = attributes["name"]
        elif tag == "option":
            self.fields.setdefault(self._select, attributes["value"])
        elif tag in ("input", "button") and "name" in attributes:
            self.fields[attributes["name"]] = attributes.get("value", "")
        elif tag == "a" and attributes.get("href", "").endswith("/abort"):
            self.cancel = attributes["href"]

    def handle_data(self, data):
        if not self.cdata_elem or self.cdata_elem == "title":
            self.words += data.split()
