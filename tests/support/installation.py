"""Keyspan as one user has it, cut off from the real user's home, keychain, display and proxy."""

import json
import os
import secrets
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import tomlkit

from keyspan.errors import HubDown
from keyspan.ipc.client import Client
from keyspan.ipc.requests import About, Connect, Stop
from keyspan.ipc.stream import DESKTOP_VARIABLES
from keyspan.limits import Limits
from keyspan.model import Options
from keyspan.system.programs import executable
from tests.support.assistant import Assistant
from tests.support.browser import Browser
from tests.support.control import Control
from tests.support.hub_thread import HubThread
from tests.support.waiting import PATIENCE, wait_until

_FOREIGN = (*DESKTOP_VARIABLES, "XDG_", "SSH_", "PYTHON_KEYRING", "GNOME_KEYRING", "CODEX_", "CLAUDE_", "CLINE_")
"""Prefixes of the variables that lead to the real user's desktop and assistants."""

_LAUNCHER = Path(__file__).with_name("launcher.py")
ISSUED = set()
"""The tokens of every provider that has stopped, since a shared installation outlives its providers."""


class Installation:
    """Its clients start a hub process, as a user's do. With `threaded`, it first starts a HubThread for them."""

    def __init__(self, folder, monkeypatch, threaded=False):
        self.folder = folder
        self.user_home = folder / "home"
        self.home = self.user_home / ".keyspan"
        self.config = self.home / "config.toml"
        self.key_file = folder / "key"
        self.browser = Browser(folder / "browser")
        self.secrets = set()
        """Add any that the test types, and they are looked for along with the providers' own."""
        self.outputs = []
        """Add what any other program of Keyspan's printed, and it is searched for those."""
        self._assistants = []
        self._controls = []
        self._monkeypatch, self.threaded, self._hub_thread = monkeypatch, threaded, None

        self.home.mkdir(mode=0o700, parents=True)
        self.key_file.touch(mode=0o600)
        self.key_file.write_text(secrets.token_urlsafe(32))
        self.config.write_text(tomlkit.dumps({"version": 1, "settings": {"key-file": str(self.key_file)}}))

        for name in [name for name in os.environ if name.upper().startswith(_FOREIGN)]:
            monkeypatch.delenv(name)
        for name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"):
            monkeypatch.setenv(name, str(self.user_home))
        monkeypatch.setenv("KEYSPAN_HOME", str(self.home))
        monkeypatch.setenv("BROWSER", str(self.browser.command))
        (folder / "no-bus").touch()  # Unless it is named and exists, the hub looks for the real user's bus.
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", f"unix:path={folder}/no-bus")

    def forget_key_file(self):
        self.config.unlink()

    def run(self, *arguments, stdin="", code=0, env=None, program=None):
        """Run the real CLI, check its exit code (unless that is None), and return the CompletedProcess."""
        __tracebackhide__ = True
        self._start_hub_thread()
        done = subprocess.run(
            [program or executable("keyspan"), *map(str, arguments)],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            env=os.environ | (env or {}),
            cwd=self.user_home,
            timeout=3 * PATIENCE,
        )
        output = done.stdout + done.stderr
        self.outputs.append(output)
        assert "Traceback (most recent call last)" not in output
        assert code in (None, done.returncode), output
        return done

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def control(self, role=None):
        """A new control client, which starts the hub if need be. With a role, it watches."""
        self._start_hub_thread()
        self._controls.append(Control(self.browser, role))
        return self._controls[-1]

    def ask(self, request):
        with self.control() as control:
            return control.ask(request)

    def connect(self, target, name="demo", *, space=None, **options):
        """Sign in to a URL, or to a provider's. Its catalog entry applies only after `add_to_catalog`."""
        return self.ask(Connect(getattr(target, "url", target), Options(name=name, **options), space=space))

    def add_to_catalog(self, provider):
        provider.add_to_catalog(self.home)

    def connection(self, name="demo"):
        with self.control() as control:
            return control.connection(name)

    def bare_environment(self):
        """What assistants leave their servers."""
        names = "HOME", "PATH", "KEYSPAN_HOME", *(("SYSTEMROOT", "USERPROFILE") if os.name == "nt" else ())
        return {name: os.environ[name] for name in names}

    def bridge(self, *arguments, env=None, **options):
        """An Assistant on a new bridge, before any handshake. In `env`, None removes a variable."""
        self._start_hub_thread()
        variables = {name: str(value) for name, value in (self.bare_environment() | (env or {})).items() if value}
        stderr = self.folder / f"bridge-{secrets.token_hex(4)}.log"
        assistant = Assistant([executable("keyspan-bridge"), *arguments], variables, stderr, **options)
        self._assistants.append(assistant)
        return assistant

    def assistant(self, *arguments, **options):
        """The same, after its handshake."""
        assistant = self.bridge(*arguments, **options)
        assistant.handshake()
        return assistant

    def hub_pid(self):
        """None if no hub is running."""
        assert not self.threaded, "A test that is about the hub's process needs @pytest.mark.process"
        return self._serving_pid()

    def _serving_pid(self):
        with suppress(HubDown), Client(start=False) as client:
            return client.submit(About()).result(PATIENCE).pid
        return None

    def restart_hub(self, **limits):
        """Start a new hub, with these fields of `Limits`."""
        self.stop_hub()
        self._start_hub_thread(**limits)
        if not self.threaded:
            assert subprocess.check_output([sys.executable, "-P", _LAUNCHER, json.dumps(limits)]) == b"ready\n"

    def _start_hub_thread(self, **limits):
        if self.threaded and not (self._hub_thread and self._hub_thread.is_alive()):
            self._hub_thread = HubThread(self.home, Limits(**limits), self._monkeypatch)

    def stop_hub(self):
        if pid := self._serving_pid():
            with suppress(HubDown), Client(start=False) as client:
                client.submit(Stop(force=True))
                client.closed.result(PATIENCE)
            wait_until(lambda: pid == os.getpid() or has_ended(pid), "the hub to stop")
        if self._hub_thread:
            self._hub_thread.join(PATIENCE)
            assert not self._hub_thread.is_alive(), "The hub did not stop"

    def kill_hub(self):
        pid = self.hub_pid()
        assert pid, "No hub is running"
        psutil.Process(pid).kill()
        wait_until(lambda: has_ended(pid), "the hub to die")

    def fill_disk(self, full=True):
        """Let the hub's process write nothing to any file, or else anything again. Linux only."""
        psutil.Process(self.hub_pid()).rlimit(psutil.RLIMIT_FSIZE, (0 if full else -1, -1))

    def log(self):
        return "".join(path.read_text() for path in sorted(self.home.glob("logs/hub.log*")))

    def close(self):
        self.browser.close()
        for process in self._stragglers():
            with suppress(psutil.Error):
                self.outputs += process.cmdline()
        try:
            for control in self._controls:
                control.close()
            for assistant in self._assistants:
                assistant.close()
            self.stop_hub()
        finally:
            for process in self._stragglers():
                with suppress(psutil.NoSuchProcess):
                    process.kill()

    def assert_clean(self, issued):
        assert "Traceback" not in self.log(), self.log()
        for assistant in self._assistants:
            assert "Traceback" not in assistant.stderr, assistant.stderr
        wanted = [secret.encode() for secret in (*issued, *self.secrets)]
        leaks = [place for place, content in self._places() if any(secret in content for secret in wanted)]
        assert not leaks, f"A secret is in {leaks}"

    def _places(self):
        """Everywhere that a secret must not be. The folder also holds the bridges' stderr and the browser's links."""
        yield from ((str(path), path.read_bytes()) for path in self.folder.rglob("*") if path.is_file())
        yield "a program's output or command line", "\n".join(self.outputs).encode()
        yield "a browser's page", "".join(self.browser.pages).encode()
        yield "what the hub told a front end", "".join(control.transcript for control in self._controls).encode()
        yield from (("a bridge's output", b"".join(assistant.lines)) for assistant in self._assistants)

    def _stragglers(self):
        """The hub detaches, so this test's processes are known by its home, which nothing else has."""
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.pid != os.getpid() and process.environ().get("KEYSPAN_HOME") == str(self.home):
                    yield process


@contextmanager
def shared_installation(folder, threaded=False):
    """An installation for several tests, where a hub's start for each would be most of their time."""
    earlier = set(ISSUED)  # It never saw them, and each would cost a search of outputs that can be huge.
    with pytest.MonkeyPatch.context() as monkeypatch:
        installation = Installation(folder, monkeypatch, threaded)
        try:
            yield installation
        finally:
            installation.close()
        installation.assert_clean(ISSUED - earlier)


def has_ended(pid):
    try:
        process = psutil.Process(pid)
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1  # The last closes its sockets.
    except psutil.NoSuchProcess:
        return True
