"""VS Code's profiles, each of which reads a file of its own."""

import json

import pytest

from keyspan.assistants import find
from tests.assistants.files import SAMPLE_URL, place, servers


def list_profiles(content):
    index = find("vscode").path.parent / "globalStorage" / "storage.json"
    index.parent.mkdir(parents=True)
    index.write_text(content if isinstance(content, str) else json.dumps({"userDataProfiles": content}))


def test_a_profile_is_set_up_and_imported_from_like_an_assistant(keyspan):
    list_profiles([{"name": "Data Science", "location": "-5552b383"}])
    default = place("vscode", {})
    own = place("vscode-data-science", {"wiki": {"type": "http", "url": SAMPLE_URL}})
    assert own == default.parent / "profiles/-5552b383/mcp.json"

    assert "VS Code (Data Science)" in keyspan.run("import", "--yes").stdout
    keyspan.run("install", "vscode-data-science", "--all", "--yes")

    assert [entry["args"] for entry in servers("vscode-data-science").values()] == [
        ["wiki", "--as", "vscode"],
        ["--all", "--as", "vscode"],
    ]
    assert servers("vscode") == {}
    assert "vscode-data-science" in keyspan.run("install", "vscode", "--all", "--yes").stderr


def test_only_those_with_a_file_of_their_own_count_and_each_has_an_id(keyspan):
    list_profiles(
        [
            {"name": "Borrows", "location": "1", "useDefaultFlags": {"mcp": True}},
            {"name": "C++", "location": "2", "useDefaultFlags": {"settings": True}},
            {"name": "C#", "location": "3"},
            {"name": "🐍", "location": "4"},
        ]
    )

    assert [each.id for each in find("vscode").other_profiles()] == ["vscode-c", "vscode-c-2", "vscode-profile"]


@pytest.mark.parametrize("content", ["", "{}", "[]", None, [None], [{"name": "Old", "location": {"path": "/a"}}]])
def test_an_index_of_another_shape_lists_none(keyspan, content):
    list_profiles(content)

    assert find("vscode").other_profiles() == []
