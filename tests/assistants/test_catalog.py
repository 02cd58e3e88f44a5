import sys
from pathlib import Path

import pytest

from keyspan.assistants import find, known, read_setups
from tests.assistants.files import SAMPLES, place

APP = {"linux": ".config", "darwin": "Library/Application Support", "win32": "AppData/Roaming"}
PLACES = {
    "claude-desktop": "{app}/Claude/claude_desktop_config.json",
    "claude-code": ".claude.json",
    "cursor": ".cursor/mcp.json",
    "vscode": "{app}/Code/User/mcp.json",
    "windsurf": ".codeium/windsurf/mcp_config.json",
    "codex": ".codex/config.toml",
    "gemini": ".gemini/settings.json",
    "zed": ".config/zed/settings.json",
    "cline": ".cline/data/settings/cline_mcp_settings.json",
    "opencode": ".config/opencode/opencode.json",
    "goose": ".config/goose/config.yaml",
    "lmstudio": ".lmstudio/mcp.json",
}
ON_WINDOWS = {"zed": "{app}/Zed/settings.json", "goose": "{app}/Block/goose/config/config.yaml"}


def paths_on(system, monkeypatch):
    assistants = known()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", system)
        patch.setenv("APPDATA", str(Path.home() / APP["win32"]))
        return {assistant.id: assistant.path for assistant in assistants}


def detected():
    return {setup.assistant.id for setup in read_setups() if setup.detected}


@pytest.mark.parametrize("system", APP)
def test_each_file_is_where_its_assistant_looks(keyspan, monkeypatch, system):
    places = PLACES | (ON_WINDOWS if system == "win32" else {})

    assert paths_on(system, monkeypatch) == {
        assistant: keyspan.user_home / path.format(app=APP[system]) for assistant, path in places.items()
    }


def test_the_store_build_of_claude_desktop_is_preferred(keyspan, monkeypatch):
    local = keyspan.user_home / "[local]"
    package = local / "Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude"
    for folder in (package, keyspan.user_home / "AppData/Roaming/Claude"):
        folder.mkdir(parents=True)
    monkeypatch.setenv("LOCALAPPDATA", str(local))

    assert paths_on("win32", monkeypatch)["claude-desktop"].parent == package


def test_an_assistants_own_variable_moves_its_file(keyspan, monkeypatch):
    place("codex")
    monkeypatch.setenv("CODEX_HOME", "~/elsewhere")

    assert find("codex").path == keyspan.user_home / "elsewhere/config.toml"


def test_the_file_that_exists_is_the_one_used(keyspan):
    path = place("opencode")

    assert path.rename(path.with_suffix(".jsonc")) == find("opencode").path


def test_an_assistant_is_detected_by_its_folder_or_its_file(keyspan):
    assert detected() == set()
    for folder in (".cursor", ".claude"):
        (keyspan.user_home / folder).mkdir()
    assert detected() == {"cursor", "claude-code"}
    for assistant in SAMPLES:
        place(assistant)
    assert detected() == set(PLACES)
