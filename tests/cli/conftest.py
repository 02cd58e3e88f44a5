"""A real terminal around the real CLI."""

import os
import re
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress

import pytest

from keyspan.system.programs import executable
from tests.support.waiting import PATIENCE, wait_until

_IN_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
_ESCAPES = re.compile(r"\x1b\[[?\d;]*[A-Za-z]")


class Terminal:
    """The CLI running in a pseudo-terminal."""

    def __init__(self, arguments, variables):
        self._keyboard, device = os.openpty()
        self._received = bytearray()
        self._read_to = 0
        command = [sys.executable, "-c", _IN_TERMINAL, executable("keyspan"), *arguments]
        self._process = subprocess.Popen(command, stdin=device, env=os.environ | variables)
        os.close(device)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def raw(self):
        """Everything that it has printed."""
        return bytes(self._received).decode(errors="replace")

    @property
    def text(self):
        """The same, without colours and cursor movements."""
        return _ESCAPES.sub("", self.raw).replace("\r\n", "\n")

    def expect(self, pattern):
        """Wait for new output that matches, and return the match."""
        __tracebackhide__ = True
        try:
            found = wait_until(lambda: re.compile(pattern).search(self.text, self._read_to))
        except AssertionError:
            pytest.fail(f"The terminal never showed {pattern!r}:\n{self.text}")
        self._read_to = found.end()
        return found

    def press(self, keys):
        """Type keys."""
        os.write(self._keyboard, keys.encode())

    def answer(self, question, line):
        """Wait for a question, then type a line."""
        __tracebackhide__ = True
        self.expect(question)
        self.press(line + "\n")

    def finish(self, code=0):
        """Wait for it to exit with this code, and return its text."""
        __tracebackhide__ = True
        self._process.wait(PATIENCE)
        self._reader.join(PATIENCE)
        assert "Traceback" not in self.text
        assert self._process.returncode == code, self.text
        return self.text

    def close(self):
        self._process.kill()
        self._process.wait()
        self._reader.join(PATIENCE)
        os.close(self._keyboard)

    def _read(self):
        with suppress(OSError):
            while chunk := os.read(self._keyboard, 65536):
                self._received += chunk


@pytest.fixture
def terminal(keyspan, monkeypatch):
    """Start the CLI in a Terminal. Call it with the CLI's arguments, and any variables."""
    if sys.platform == "win32":
        pytest.skip("Needs a POSIX terminal")
    monkeypatch.delenv("NO_COLOR", raising=False)
    with ExitStack() as stack:

        def start(*arguments, **variables):
            started = Terminal(arguments, {"TERM": "xterm", "COLUMNS": "120"} | variables)
            stack.callback(lambda: keyspan.outputs.append(started.text))
            stack.callback(started.close)
            return started

        yield start


@pytest.fixture
def demo(keyspan, provider):
    """The provider, connected as `demo` in the space `team`."""
    keyspan.add_to_catalog(provider)
    keyspan.connect(provider, space="team")
    return provider
