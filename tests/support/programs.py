"""Outside programs: finding them, and running them for the length of a test."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
NODE_FOLDER = Path(__file__).parent / "node"

REAL_ENVIRONMENT = dict(os.environ)
"""As it was before any test isolated it."""

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can hide the real keychain and display")

_TOOLS = os.pathsep.join(str(CHECKOUT / ".tools" / name / "bin") for name in ("node", "uv"))


def unavailable(reason):
    """Skip a test that lacks something from outside; in CI, fail it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def needs(*programs):
    """Return the last program's path. The test cannot run if one is missing."""
    for program in programs:
        path = shutil.which(program, path=_TOOLS) or shutil.which(program)
        if not path or (program == "node" and not (NODE_FOLDER / "node_modules").is_dir()):
            unavailable(f"{program} is not set up; scripts/test installs or names it")
    return path


def node(script, *arguments):
    """The command for a script under tests/support/node, where the npm packages are."""
    return [needs("node"), str(NODE_FOLDER / script), *map(str, arguments)]


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def xvfb(size="1280x800"):
    """Yield the name of a new X display."""
    command = [needs("Xvfb"), "-displayfd", "1", "-screen", "0", f"{size}x24", "-nolisten", "tcp", "-noreset"]
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=REAL_ENVIRONMENT) as server:
        number = server.stdout.readline().strip()
        assert number, "Xvfb did not start"
        yield f":{number}"
