"""The fixtures that tests share. Each is described fully in its module under tests/support.

keyspan      An isolated home with a key file, also set in os.environ. Runs the CLI, control clients and bridges.
browser      The scripted $BROWSER of that home: counts tabs, and consents, denies or stalls.
chromium     The same browser, with real Chromium opening each tab.
provider     The demo provider, with counters and switches for faults. `providers(**options)` starts more.
everything   oidc-provider in front of server-everything. `everythings(**options)` starts more.
keychain     A real gnome-keyring, which `keyspan` then uses in place of its key file.
display      A real X display, set as $DISPLAY.

To import: `needs` and `node` from tests.support.programs, `wait_until` from tests.support.waiting, and `text_of`
from tests.support.assistant.
"""

import signal
from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.browser import in_chromium
from tests.support.display import xvfb
from tests.support.everything import Everything
from tests.support.installation import Installation
from tests.support.keychain import Keychain
from tests.support.programs import needs

_CAPTURED = pytest.StashKey()


def pytest_configure():
    """A script's background job ignores Ctrl-C, and the programs under test would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Keep what the test and its child processes printed or logged, for the search for secrets."""
    report = yield
    item.stash[_CAPTURED] = [text for _, text in report.sections]
    return report


@pytest.fixture
def surroundings():
    """Holds what must outlive the hub: servers, the keychain and the display."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def issuers():
    """Whatever has a `secrets` attribute. `keyspan` fails the test if it leaks one."""
    return []


@pytest.fixture
def keyspan(request, tmp_path_factory, monkeypatch, surroundings, issuers):
    installation = Installation(tmp_path_factory.mktemp("user"), monkeypatch)
    yield installation
    installation.close()
    installation.outputs += request.node.stash.get(_CAPTURED, [])
    installation.assert_clean(secret for issuer in issuers for secret in issuer.secrets)


@pytest.fixture
def browser(keyspan):
    return keyspan.browser


@pytest.fixture
def chromium(browser):
    needs("chromium", "node")
    browser.engine = in_chromium
    return browser


@pytest.fixture
def providers(surroundings, issuers):
    """Takes a subclass of WatchedProvider, if any, and its options."""
    from tests.support.provider import WatchedProvider  # The SDK takes a second to import.

    def start(kind=WatchedProvider, **options):
        issuers.append(surroundings.enter_context(kind(**options)))
        return issuers[-1]

    return start


@pytest.fixture
def provider(providers):
    return providers()


@pytest.fixture
def everythings(surroundings, issuers):
    def start(**options):
        issuers.append(surroundings.enter_context(Everything(**options)))
        return issuers[-1]

    return start


@pytest.fixture
def everything(everythings):
    return everythings()


@pytest.fixture
def keychain(keyspan, surroundings, monkeypatch):
    started = surroundings.enter_context(Keychain())
    keyspan.forget_key_file()
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", started.address)
    return started


@pytest.fixture
def display(keyspan, surroundings, monkeypatch):
    name = surroundings.enter_context(xvfb())
    monkeypatch.setenv("DISPLAY", name)
    return name
