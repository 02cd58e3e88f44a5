import pytest

from keyspan.assistant_names import assistant_id


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("gemini-cli-mcp-client", "gemini"),
        ("Visual Studio Code - Insiders", "vscode"),
        ("claude-ai", "claude-desktop"),
        ("Claude Code", "claude-code"),
        ("My Script", "my script"),
        ("*", "*"),
    ],
)
def test_an_assistant_is_known_by_the_name_that_it_gives(given, expected):
    assert assistant_id(given) == expected
