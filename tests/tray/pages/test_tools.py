import pytest
from PySide6.QtCore import Qt

from keyspan.demo.notes import READ_ONLY
from keyspan.ipc.requests import SetRules
from keyspan.model import Rule


@pytest.fixture
def table(demo, app, user):
    user.control("Views of this connection").setCurrentIndex(1)
    user.sees("list_notes")
    return user.control("Tools")


def test_each_tool_has_its_badges_rule_description_and_parameters(table, user):
    user.sees("list_notes | read-only", "destructive", "sort_notes | not labelled | Ask")
    user.pick("Tools", "add_note")
    user.sees("Add a note to a space.", "title  string, required")


def test_search_matches_names_descriptions_and_badges(table, user):
    for words, names in ("SHARE_", ["share_note"]), ("good for", ["delete_note"]), ("labelled", ["sort_notes"]):
        user.type("Search tools", words)
        assert [row[0] for row in user.rows("Tools")] == names
    user.type("Search tools", "no such thing")
    user.sees("No tool matches.")


def test_a_rule_changes_in_place_and_goes_back_to_the_default(keyspan, table, user):
    user.pick("Tools", "echo", column=2)
    assert table.rule_menu.isVisible()
    user.choose(table.rule_menu, "Deny")
    user.sees("echo | read-only | Deny")
    assert "echo" not in keyspan.assistant("demo").tools()
    user.choose(table.rule_menu, "Use the default")
    user.sees("echo | read-only | Allow")


def test_rules_change_in_bulk_for_what_the_search_shows(keyspan, table, user):
    user.type("Search tools", "_notes")
    table.setFocus()
    user.press(Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
    user.sees("2 selected")
    user.choose(user.button("Set rule").menu(), "Deny")
    user.wait(lambda: keyspan.connection().rules == {"list_notes": Rule.DENY, "sort_notes": Rule.DENY})


def test_allowing_a_tool_named_like_a_glob_allows_no_other(keyspan, provider, app, user):
    provider.mcp.add_tool(lambda: "", name="*")
    keyspan.connect(provider)
    user.control("Views of this connection").setCurrentIndex(1)
    user.pick("Tools", "*")
    user.choose(user.control("Tools").rule_menu, "Allow")
    user.sees("* | not labelled | Allow", "sort_notes | not labelled | Ask")


def test_a_tool_that_newly_claims_to_be_read_only_is_reviewed(keyspan, demo, app, user):
    keyspan.assistant("demo").tools()
    demo.mcp.remove_tool("sort_notes")
    demo.mcp.add_tool(demo.notes.sort_notes, description="Quite harmless.", annotations=READ_ONLY)
    keyspan.run("tools", "demo")
    user.click("Review")
    user.sees("sort_notes (changed) | write | Ask", "Before\tPut the notes", "Now\tQuite harmless.")
    user.click("Accept the change")
    user.no_longer_sees("to review")
    user.sees("sort_notes | read-only | Allow")


def test_a_rule_set_elsewhere_shows_at_once_and_keeps_the_selection(keyspan, table, user):
    user.pick("Tools", "add_note")
    keyspan.ask(SetRules("demo", {"add_*": Rule.ALLOW}))
    user.sees("add_note | write | Allow")
    assert [tool.name for tool in table.selected_items()] == ["add_note"]


def test_the_arrow_keys_move_through_the_matches_while_searching(table, user):
    user.type("Search tools", "_notes")
    user.control("Search tools").setFocus()
    user.press(Qt.Key.Key_Down)
    assert [tool.name for tool in table.selected_items()] == ["list_notes"]
