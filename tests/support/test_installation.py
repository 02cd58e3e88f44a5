"""Every other test relies on these checks being able to fail."""

import subprocess
import sys

import pytest

from tests.support.programs import CHECKOUT


def test_a_secret_in_any_file_of_the_home_is_noticed(keyspan):
    (keyspan.home / "state").write_bytes(b"\0a-token\xff")
    with pytest.raises(AssertionError, match="state"):
        keyspan.assert_clean(["a-token"])


def test_a_secret_in_a_commands_output_is_noticed(keyspan):
    keyspan.run("a-token", program="echo")
    with pytest.raises(AssertionError, match="output"):
        keyspan.assert_clean(["a-token"])


def test_a_secret_is_noticed_in_what_bridges_front_ends_and_the_browser_are_told(keyspan, provider, browser):
    keyspan.connect(provider, "a-token")
    keyspan.assistant("a-token").call("echo", {"text": "a-token"})
    browser.tab().page()
    with pytest.raises(AssertionError, match=r"config\.toml.*page.*front end.*bridge's output"):
        keyspan.assert_clean(["a-token"])


def test_a_token_that_a_child_process_prints_fails_the_test_that_ran_it(tmp_path):
    (tmp_path / "test_leak.py").write_text(
        "import os\n"
        "def test_leak(keyspan, provider):\n"
        "    keyspan.connect(provider)\n"
        "    os.system(f'echo {provider.secrets[0]}')\n"
    )
    command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", "--basetemp", tmp_path / "temp", tmp_path]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert "A secret is in" in done.stdout
    assert "1 passed, 1 error" in done.stdout


def test_a_traceback_in_the_hubs_log_is_noticed_even_from_a_thread(keyspan, monkeypatch):
    keyspan.threaded = True
    monkeypatch.setattr("keyspan.hub.control.connections.providers", None)
    assert "failed inside Keyspan" in keyspan.run("providers", code=1).stderr
    keyspan.stop_hub()
    with pytest.raises(AssertionError, match="Traceback"):
        keyspan.assert_clean([])
    (keyspan.home / "logs" / "hub.log").unlink()
