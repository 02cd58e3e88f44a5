"""The MSI in dist/, which the workflow has installed. This removes it, and then puts it back."""

import subprocess
from pathlib import Path

import pytest

from keyspan.system.programs import executable
from tests.support.programs import CHECKOUT, REAL_ENVIRONMENT


def msiexec(action, *options):
    [msi] = (CHECKOUT / "dist").glob("*.msi")
    subprocess.run(["msiexec", action, msi, "/qn", *options], check=True, env=REAL_ENVIRONMENT)


@pytest.mark.timeout(600)
def test_removal_stops_the_hub_before_it_looks_for_files_in_use(tmp_path, exit_stack):
    def hub(command):  # In the user's real home, which is the only one that the installer knows of.
        return subprocess.run([executable("keyspan"), "hub", command], env=REAL_ENVIRONMENT).returncode

    assert hub("start") == 0
    exit_stack.callback(msiexec, "/i")

    msiexec("/x", "/l*v", tmp_path / "log")

    log = (tmp_path / "log").read_text(encoding="utf-16")
    assert log.index("The hub has stopped") < log.index("Doing action: InstallValidate")
    assert not Path(executable("keyspan-hub")).exists()
