import subprocess
import sys

from keyspan import __version__
from keyspan.system.programs import executable
from tests.support.programs import linux_only

TRAY = executable("keyspan-tray")


def test_importing_the_package_does_not_import_qt():
    code = "import sys, keyspan.tray; sys.exit('PySide6' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_version_and_help_need_no_display(keyspan):
    assert __version__ in keyspan.run("--version", program=TRAY).stdout
    assert "--background" in keyspan.run("--help", program=TRAY).stdout
    keyspan.run("--no-such-flag", program=TRAY, code=2)


@linux_only
def test_with_no_display_it_says_so_and_starts_nothing(keyspan):
    assert "needs a desktop" in keyspan.run(program=TRAY, code=1).stderr
    assert keyspan.hub_pid() is None


@linux_only
def test_a_display_that_is_gone_gets_a_message_rather_than_an_abort(keyspan):
    gone = {"DISPLAY": str(keyspan.folder / "no-display:0"), "QT_QPA_PLATFORM": "xcb"}
    assert "cannot reach the desktop" in keyspan.run(program=TRAY, code=1, env=gone).stderr


def test_a_home_that_cannot_be_made_is_named(keyspan):
    unusable = {"KEYSPAN_HOME": str(keyspan.key_file / "home"), "DISPLAY": str(keyspan.folder / "no-display:0")}
    assert "cannot write in" in keyspan.run(program=TRAY, code=1, env=unusable).stderr
