"""What the hub remembers of its clients' environments, which is where a proxy and certificates may come from."""

import os

import pytest

from keyspan.hub.desktop import Desktop

LOCAL = {"DISPLAY": ":0", "HTTPS_PROXY": "http://proxy:3128"}


@pytest.fixture
def desktop(tmp_path, monkeypatch):
    """Starts one, as a new hub would."""
    monkeypatch.setattr(os, "environ", {})
    return lambda: Desktop(tmp_path / "desktop.json")


def test_neither_a_bare_client_nor_an_ssh_login_replaces_the_desktops_values(desktop):
    desktop().remember(LOCAL, over_ssh=False)
    desktop().remember({}, over_ssh=False)
    desktop().remember({"DISPLAY": "localhost:10", "NO_PROXY": "*"}, over_ssh=True)
    assert desktop().variables == LOCAL
    assert os.environ["DISPLAY"] == ":0"


def test_with_no_desktop_an_ssh_logins_values_are_used(desktop):
    desktop().remember({"HTTPS_PROXY": "http://proxy:3128"}, over_ssh=True)
    assert desktop().variables == {"HTTPS_PROXY": "http://proxy:3128"}
