import os
import signal
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE, STDOUT

import psutil
import pytest

from keyspan import demo
from keyspan.ipc.requests import Answer, Connect, Role, Status
from keyspan.ipc.views import State
from keyspan.model import Choice
from keyspan.system.programs import executable
from tests.support.installation import has_ended
from tests.support.programs import linux_only, running
from tests.support.waiting import PATIENCE, wait_until

HOLD_THE_HUB = """
import sys, threading
if "keyspan.hub" in sys.orig_argv:
    open({fifo!r}).read()
join = threading.Thread.join
threading.Thread.join = lambda *arguments: (open({joining!r}, "w").close(), join(*arguments))
"""
"""A sitecustomize: the hub starts only once a FIFO closes, and a process that waits for a thread leaves a file."""


@linux_only
def test_the_walkthrough_goes_the_whole_way_unattended_and_leaves_nothing(keyspan, tmp_path):
    before = set(keyspan.user_home.rglob("*"))
    shown = keyspan.run("demo", env={"TMPDIR": str(tmp_path)}).stdout
    for outcome in ("you@example.com", "Welcome", "Added 'Hello' to personal", "refreshes: 1", "revoked"):
        assert outcome in shown
    assert set(keyspan.user_home.rglob("*")) == before
    assert not list(tmp_path.iterdir())
    assert not keyspan.browser.tabs


@linux_only
def test_a_display_that_cannot_be_reached_leaves_nothing(keyspan, tmp_path):
    variables = {"TMPDIR": str(tmp_path), "DISPLAY": str(keyspan.folder / "no-display"), "QT_QPA_PLATFORM": "xcb"}

    assert "cannot reach the desktop" in keyspan.run("demo", env=variables, code=1).stderr
    assert not list(tmp_path.iterdir())


@contextmanager
def demo_in_a_terminal(typed, folder):
    keyboard, terminal = os.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal) as stdin:
        keys.write(typed)
        environment = os.environ | {"TMPDIR": str(folder)}
        with running(
            [executable("keyspan"), "demo"], stdin=stdin, stdout=PIPE, stderr=STDOUT, env=environment
        ) as process:
            yield process


@linux_only
def test_in_a_terminal_the_user_chooses_the_space_and_may_deny(keyspan, tmp_path):
    with demo_in_a_terminal(b"2\n1\n", tmp_path) as process:
        shown, _ = process.communicate(timeout=2 * PATIENCE)
    assert process.returncode == 0, shown
    assert "space_id: team" in shown
    assert "denied" in shown
    assert "Added" not in shown


@linux_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_walkthrough_ended_at_a_prompt_leaves_nothing(keyspan, tmp_path, name):
    with demo_in_a_terminal(b"1\n", tmp_path) as process:
        assert any("Allow once" in line for line in process.stdout)
        # Python misses a signal that comes just before a blocking read, so wait until it is reading descriptor 0.
        wait_until(lambda: Path(f"/proc/{process.pid}/syscall").read_text().split()[1:2] == ["0x0"], "the prompt")
        process.send_signal(signal.Signals[name])
        assert "Traceback" not in process.communicate(timeout=PATIENCE)[0]
    assert not list(tmp_path.iterdir())


@linux_only
def test_a_demo_ended_while_its_hub_starts_leaves_nothing(keyspan, tmp_path, monkeypatch):
    fifo, joining = keyspan.folder / "fifo", keyspan.folder / "joining"
    os.mkfifo(fifo)
    (keyspan.folder / "sitecustomize.py").write_text(HOLD_THE_HUB.format(fifo=str(fifo), joining=str(joining)))
    monkeypatch.setenv("PYTHONPATH", str(keyspan.folder), prepend=os.pathsep)

    with demo_in_a_terminal(b"", tmp_path) as process:
        with fifo.open("w"):
            [launcher] = psutil.Process(process.pid).children()
            process.terminate()
            wait_until(lambda: joining.exists() or process.poll() is not None, "the demo to wait for its hub, or end")
        assert "Traceback" not in process.communicate(timeout=PATIENCE)[0]
    wait_until(lambda: has_ended(launcher.pid), "the hub to have started")
    assert not list(tmp_path.iterdir())


def test_the_tray_gets_a_throwaway_home_that_goes_even_after_a_failure(keyspan):
    seen = {}

    def open_tray(provider_id):
        seen.update(
            state=keyspan.ask(Connect(provider_id)).state, home=os.environ["KEYSPAN_HOME"], hub=keyspan.hub_pid()
        )
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        demo.run(open_tray)
    assert seen["state"] is State.NEEDS_SPACE
    assert not Path(seen["home"]).exists()
    assert os.environ["KEYSPAN_HOME"] == str(keyspan.home)
    wait_until(lambda: has_ended(seen["hub"]))


def test_in_the_tray_an_assistant_asks_to_write_and_to_share_once_connected(keyspan):
    def open_tray(provider_id):
        tray = keyspan.control(Role.TRAY)
        tray.ask(Connect(provider_id, space="team"))
        for tool in ("add_note", "share_note"):
            [approval] = wait_until(lambda: tray.ask(Status()).approvals)
            assert (approval.assistant, approval.tool.name) == ("Demo assistant", tool)
            tray.ask(Answer(approval.id, Choice.ONCE))
        [link] = wait_until(lambda: tray.ask(Status()).links)
        assert link.name == "Hello"
        return 7

    assert demo.run(open_tray) == 7


@linux_only
def test_quitting_the_tray_at_a_prompt_ends_the_assistant(keyspan):
    bridges = []

    def open_tray(provider_id):
        tray = keyspan.control(Role.TRAY)
        tray.ask(Connect(provider_id, space="team"))
        tray.approval()
        children = [child.as_dict(["pid", "cmdline"], ad_value=[]) for child in psutil.Process().children()]
        bridges.extend(child["pid"] for child in children if executable("keyspan-bridge") in child["cmdline"])
        return 0

    demo.run(open_tray)
    [bridge] = bridges
    assert has_ended(bridge)
