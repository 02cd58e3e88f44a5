import subprocess
import sys

import pytest

from keyspan import __version__
from keyspan.system.programs import executable

BRIDGE = executable("keyspan-bridge")


def test_help_and_version_go_to_stdout_and_start_no_hub(keyspan):
    assert keyspan.run("--help", program=BRIDGE).stdout.startswith("Usage: keyspan-bridge")
    assert keyspan.run("--version", program=BRIDGE).stdout == f"keyspan-bridge {__version__}\n"
    assert keyspan.hub_pid() is None


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["a", "b"],
        ["--unknown"],
        ["a", "--space"],
        ["a", "--space="],
        ["--all", "a"],
        ["a", "--as"],
        ["--as", "zed"],
        ["a", "--as", "--all"],
        ["a", "--as=x", "--as=y"],
        ["--all", "--space", "a"],
    ],
    ids=str,
)
def test_wrong_usage_exits_2_and_keeps_stdout_clean(keyspan, arguments):
    done = keyspan.run(*arguments, program=BRIDGE, code=2)
    assert done.stderr.startswith("Usage: keyspan-bridge")
    assert done.stdout == ""


def test_the_bridge_imports_only_the_standard_library():
    program = "import sys; before = set(sys.modules); import keyspan.bridge.relay; print(*set(sys.modules) - before)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {"keyspan"}
