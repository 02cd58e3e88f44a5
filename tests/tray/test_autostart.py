import plistlib
import subprocess
import sys

import pytest

from keyspan.errors import Problem
from keyspan.tray.autostart import DesktopEntry, LaunchAgent
from tests.support.programs import linux_only, needs
from tests.support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("keyspan")


@pytest.mark.parametrize("kind", [LaunchAgent, pytest.param(DesktopEntry, marks=linux_only)])
def test_it_turns_on_and_off_any_number_of_times(kind):
    login = kind(["keyspan-tray"])
    for on in False, True, True, False, False:
        login.set_enabled(on)
        assert login.is_enabled() is on
    assert not login.path.exists()


def test_the_launch_agent_runs_the_command_at_login():
    login = LaunchAgent(["/Applications/Keyspan & Co.app/keyspan-tray", "--background"])
    login.set_enabled(True)
    agent = plistlib.loads(login.path.read_bytes())
    assert (agent["ProgramArguments"], agent["RunAtLoad"]) == (login.command, True)


@linux_only
def test_a_real_launcher_runs_the_desktop_entry_whatever_its_words_hold(tmp_path):
    word, written = 'a "b" $HOME `c` 100%f \\ é', tmp_path / "written"
    script = "import sys; open(sys.argv[1], 'w').write(sys.argv[2])"
    login = DesktopEntry([sys.executable, "-c", script, str(written), word])
    login.set_enabled(True)
    subprocess.run([needs("gio"), "launch", login.path], check=True)
    assert wait_until(lambda: written.exists() and written.read_text()) == word


@linux_only
def test_an_entry_that_the_desktop_has_turned_off_reads_as_off():
    login = DesktopEntry(["keyspan-tray"])
    login.set_enabled(True)
    login.path.write_text(login.path.read_text() + "Hidden=true\n")
    assert not login.is_enabled()
    login.set_enabled(True)
    assert login.is_enabled()


def test_a_folder_that_cannot_be_made_is_a_problem(keyspan):
    (keyspan.user_home / "Library").touch()
    with pytest.raises(Problem, match="starts at login"):
        LaunchAgent(["keyspan-tray"]).set_enabled(True)
