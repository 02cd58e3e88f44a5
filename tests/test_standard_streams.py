"""No program shows a traceback because a standard stream is closed, or because Ctrl-C comes as it starts."""

import os
import subprocess
import sys

import pytest

from keyspan.system.programs import executable
from tests.support.waiting import PATIENCE

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="It uses signals and a POSIX shell")

COMMANDS = [
    "keyspan list",
    "keyspan providers",
    "keyspan call demo read -",
    "keyspan config set proxy-password",
    "keyspan-bridge demo",
    "keyspan-bridge --help",
    "keyspan-tray",
    "keyspan-tray --help",
]
INTERRUPT_AN_IMPORT = """
import os, signal, sys

def interrupt(event, arguments):
    if event == "import" and arguments[0] == os.environ["INTERRUPTED_IMPORT"]:
        print("Interrupted", file=sys.stderr)
        signal.raise_signal(signal.SIGINT)

sys.addaudithook(interrupt)
"""


def assert_quiet(command, script='exec "$@"', **options):
    program, *arguments = command.split()
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE} | options
    done = subprocess.run(["sh", "-c", script, "sh", executable(program), *arguments], timeout=PATIENCE, **options)
    said = done.stderr.decode()
    assert not any(sign in said for sign in ("Traceback", "Exception ignored", "KeyboardInterrupt")), (command, said)
    return done


@pytest.mark.parametrize("closing", ["<&-", ">&-", "<&- >&-"])
def test_a_closed_stream(guarded, closing):
    for command in COMMANDS:
        assert assert_quiet(command, f'exec "$@" {closing}').returncode in (0, 1)


def test_a_closed_stderr_changes_nothing(guarded):
    for command in ("keyspan list", "keyspan-bridge demo"):
        assert assert_quiet(command, 'exec "$@" 2>&-').returncode == 0


def test_a_reader_that_has_gone(guarded):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as stdout:
        for command in COMMANDS:
            assert_quiet(command, stdout=stdout)


@pytest.mark.parametrize(
    ("command", "module"),
    [
        ("keyspan list", "click"),
        ("keyspan list", "msgspec"),
        ("keyspan-bridge demo", "_socket"),
        ("keyspan-tray", "argparse"),
        ("keyspan-tray", "filelock"),
    ],
)
def test_ctrl_c_during_an_import(keyspan, tmp_path, command, module):
    (tmp_path / "sitecustomize.py").write_text(INTERRUPT_AN_IMPORT)
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path, "INTERRUPTED_IMPORT": module}
    assert b"Interrupted" in assert_quiet(command, env=environment).stderr
    assert keyspan.hub_pid() is None
