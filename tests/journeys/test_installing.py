"""The standard install, outside the checkout: a file left out of the package shows only here."""

import shutil
import subprocess
import sys

import pytest

from tests.support.programs import CHECKOUT, REAL_ENVIRONMENT, linux_only, needs


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def as_wheel(source):
    run(needs("uv"), "build", "--quiet", source, env=REAL_ENVIRONMENT)  # By way of the sdist.
    [wheel] = source.glob("dist/*.whl")
    return wheel


def as_git_url(source):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "--quiet"], ["add", "."], [*identity, "commit", "--message=Test"]):
        run("git", *command, cwd=source)
    return f"git+{source.as_uri()}"


@linux_only
@pytest.mark.timeout(600)
@pytest.mark.parametrize("packaged", [as_wheel, as_git_url])
def test_the_demo_runs_once_installed(keyspan, tmp_path, packaged):
    source = tmp_path / "source"
    for name in ("desktop", "resources"):
        shutil.copytree(CHECKOUT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, source)
    folders = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    pins = ["--python", sys.executable, "--constraints", CHECKOUT / "scripts" / "constraints.txt"]
    run(needs("uv"), "tool", "install", "--quiet", *pins, packaged(source), env=REAL_ENVIRONMENT | folders)
    shutil.rmtree(source)

    assert "6. Revoke" in keyspan.run("demo", program=tmp_path / "bin" / "keyspan").stdout
    assert {path.name for path in (tmp_path / "bin").iterdir()} == {"keyspan", "keyspan-bridge", "keyspan-tray"}
