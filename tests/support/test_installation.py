"""Every other test relies on these checks being able to fail."""

import pytest


def test_a_secret_in_any_file_of_the_home_is_noticed(keyspan):
    (keyspan.home / "state").write_bytes(b"\0a-token\xff")
    with pytest.raises(AssertionError, match="state"):
        keyspan.assert_clean(["a-token"])


def test_a_secret_in_a_commands_output_is_noticed(keyspan):
    keyspan.run("a-token", program="echo")
    with pytest.raises(AssertionError, match="output"):
        keyspan.assert_clean(["a-token"])


def test_a_traceback_in_the_hubs_log_is_noticed(keyspan):
    log = keyspan.home / "logs" / "hub.log"
    log.parent.mkdir()
    log.write_text("Traceback (most recent call last):")
    with pytest.raises(AssertionError, match="Traceback"):
        keyspan.assert_clean([])
    log.unlink()
