"""The fixtures that tests share. Each is described fully in its module under tests/support.

keyspan      An isolated home with a key file, also set in os.environ. Runs the CLI, control clients and bridges.
             Its hub is a thread in the quick folders below, unless the test is marked `process`.
browser      The scripted $BROWSER of that home: counts tabs, and consents, denies or stalls.
chromium     The same browser, with real Chromium opening each tab.
server       A scripted MCP server with the tools `echo` and `work`. `servers(*eras, tools=…)` starts more.
relay        Connections that allow every tool, and assistants on them, on a hub that a module's tests share.
guarded      A scripted server that `keyspan` has as `demo`, under the default rules. `add_server(…)` adds others.
approver     A control client that is asked for approvals, as the tray app is.
provider     The demo provider, with counters and switches for faults. `providers(**options)` starts more.
everything   oidc-provider in front of server-everything. `everythings(**options)` starts more.
keychain     A real gnome-keyring, which `keyspan` then uses in place of its key file.
display      A real X display, set as $DISPLAY.

To import: `needs` and `node` from tests.support.programs, `wait_until` from tests.support.waiting, `text_of` and its
kin from tests.support.assistant, and `tool` and `text_result` from tests.support.server.
"""

import logging
import signal
from contextlib import ExitStack
from pathlib import Path

import pytest
import tomlkit

pytest.register_assert_rewrite("tests.support")

from keyspan.ipc.requests import Add, Role
from keyspan.model import Options
from tests.support.assistant import LEGACY, MODERN
from tests.support.browser import in_chromium
from tests.support.everything import Everything
from tests.support.installation import Installation, shared_installation
from tests.support.keychain import Keychain
from tests.support.programs import needs, xvfb
from tests.support.relay import Relay
from tests.support.server import DESTROYS, READS, WRITES, Server, requiring, text_result, tool

_CAPTURED = pytest.StashKey()
_QUICK_FOLDERS = [Path(__file__).with_name(name) for name in ("auth", "config", "guard", "hub", "mcp", "upstream")]
_DESKTOP_FIXTURES = {"keychain", "display"}
_SLOW_FIXTURES = {"chromium", "everythings"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the tests whose hub is a thread, less the slow ones")
    parser.addoption("--sequences", default="4", help="for tests/journeys/test_fault_sequences.py: COUNT or FIRST:END")


def pytest_configure():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job, and its children, would ignore Ctrl-C.
    logging.root.setLevel(logging.INFO)  # As a hub thread does, but pytest would undo that after each phase.


def pytest_ignore_collect(collection_path, config):
    return (config.option.quick and not _in_quick_folder(collection_path)) or None


def pytest_collection_modifyitems(config, items):
    if config.option.quick:
        config.hook.pytest_deselected(items=[item for item in items if not _is_quick(item)])
        items[:] = filter(_is_quick, items)


def _in_quick_folder(path):
    return any(path.is_relative_to(folder) or folder.is_relative_to(path) for folder in _QUICK_FOLDERS)


def _has_hub_thread(node):
    """Whether the hub of a test, or the one that a module shares, runs in this process."""
    needs_process = node.get_closest_marker("process") or _DESKTOP_FIXTURES & {*getattr(node, "fixturenames", ())}
    return _in_quick_folder(node.path) and not needs_process


def _is_quick(item):
    return _has_hub_thread(item) and not (item.get_closest_marker("slow") or _SLOW_FIXTURES & {*item.fixturenames})


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Keep what the test and its child processes printed or logged, for the search for secrets."""
    report = yield
    item.stash[_CAPTURED] = [text for _, text in report.sections]
    return report


@pytest.fixture
def exit_stack():
    """Holds what must outlive the hub: servers, the keychain and the display."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def issuers():
    """Whatever has a `secrets` attribute. `keyspan` fails the test if it leaks one."""
    return []


@pytest.fixture
def keyspan(request, tmp_path_factory, monkeypatch, exit_stack, issuers):
    installation = Installation(tmp_path_factory.mktemp("user"), monkeypatch, _has_hub_thread(request.node))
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


@pytest.fixture(scope="module")
def installation(request, tmp_path_factory):
    with shared_installation(tmp_path_factory.mktemp("user"), _has_hub_thread(request.node)) as installation:
        yield installation


@pytest.fixture
def relay(installation, exit_stack):
    relay = Relay(installation)
    if not (installation.threaded or installation.hub_pid()):
        relay.keyspan.restart_hub()
    yield relay
    relay.close()


@pytest.fixture
def servers(exit_stack):
    def start(*eras, tools=None):
        server = Server(*eras, tools=tools)
        exit_stack.callback(server.stop)
        return server

    return start


@pytest.fixture
def server(servers):
    return servers()


@pytest.fixture(params=[LEGACY, MODERN], ids=["legacy", "modern"])
def version(request):
    """Runs a test with an assistant of each era."""
    return request.param


@pytest.fixture
def add_server(keyspan, servers):
    """Starts a scripted server, by default with a tool of each kind, and adds it to `keyspan` as a connection."""

    def add(tools=None, name="demo", provider=None, eras=()):
        each_kind = [tool("read", READS), tool("write", WRITES), tool("destroy", DESTROYS), tool("unlabelled")]
        server = servers(*eras, tools=tools or each_kind)
        keyspan.ask(Add(server.url, Options(name=name, provider=provider)))
        return server

    return add


@pytest.fixture
def guarded(add_server):
    return add_server()


@pytest.fixture
def spaced(keyspan, add_server):
    """A server whose `read` and `write` take `space`, which is one of its `spaces`. None is chosen yet."""
    source = {"tool": "spaces", "argument": "space", "ambiguity": "which space"}
    (keyspan.home / "providers").mkdir()
    (keyspan.home / "providers" / "spaced.toml").write_text(
        tomlkit.dumps({"url": "http://127.0.0.1/unused", "ways": [], "spaces": source})
    )
    tools = [tool("read", READS, schema=requiring("space")), tool("write", WRITES, schema=requiring("space"))]
    server = add_server([*tools, tool("spaces"), tool("status", READS)], provider="spaced")
    server.spaces = {"s1": "Home", "s2": "Work"}
    server.on["spaces"] = lambda _: text_result([{"id": id, "name": name} for id, name in server.spaces.items()])
    return server


@pytest.fixture
def approver(keyspan):
    return keyspan.control(Role.TRAY)


@pytest.fixture
def providers(exit_stack, issuers):
    """Takes a subclass of WatchedProvider, if any, and its options."""
    from tests.support.provider import WatchedProvider  # The SDK takes a second to import.

    def start(kind=WatchedProvider, **options):
        issuers.append(exit_stack.enter_context(kind(**options)))
        return issuers[-1]

    return start


@pytest.fixture
def provider(providers):
    return providers()


@pytest.fixture
def everythings(exit_stack, issuers):
    def start(**options):
        issuers.append(exit_stack.enter_context(Everything(**options)))
        return issuers[-1]

    return start


@pytest.fixture
def everything(everythings):
    return everythings()


@pytest.fixture
def keychain(keyspan, exit_stack, monkeypatch):
    started = exit_stack.enter_context(Keychain())
    keyspan.forget_key_file()
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", started.address)
    return started


@pytest.fixture
def display(keyspan, exit_stack, monkeypatch):
    name = exit_stack.enter_context(xvfb())
    monkeypatch.setenv("DISPLAY", name)
    return name
