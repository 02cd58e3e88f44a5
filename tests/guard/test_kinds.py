"""What the catalog and the user can say about a tool: labels, proposals, wrappers, spaces and reviewed reads."""

import pytest
import tomlkit
from msgspec.structs import replace

from keyspan.ipc.requests import (
    ChooseSpace,
    ConfirmReads,
    GetConnection,
    ListTools,
    ProposeReads,
    ReadActivity,
    SetAccess,
    SetRules,
)
from keyspan.model import Access, Choice, Rule
from tests.support.assistant import refusal, text_of
from tests.support.server import DESTROYS, READS, WRITES, requiring, text_result, tool

SPACES = [{"id": "s1", "name": "Home", "url": "https://home.example"}, {"id": "s2", "name": "Work"}]


@pytest.fixture
def catalogued(keyspan, add_server):
    def add(listed, **entry):
        (keyspan.home / "providers").mkdir()
        (keyspan.home / "providers" / "own.toml").write_text(tomlkit.dumps({"url": "http://127.0.0.1/x", **entry}))
        server = add_server([*listed, tool("spaces", READS)], provider="own")
        server.on["spaces"] = text_result(SPACES)
        if "spaces" in entry:
            keyspan.ask(ChooseSpace("demo", "s1"))
        return server

    return add


def test_the_catalog_labels_what_the_server_does_not_and_only_tightens_the_rest(keyspan, catalogued):
    listed = [tool("a"), tool("b", WRITES), tool("c", READS), tool("d", DESTROYS), tool("e", READS)]
    catalogued(listed, tools={"labelled-by": "model", "read": ["a", "b"], "write": ["c", "d"], "destructive": ["e"]})

    views = keyspan.ask(ListTools("demo"))[:5]

    assert [view.badges[0] for view in views] == ["read-only", "write", "write", "destructive", "destructive"]
    assert [view.name for view in views if view.labelled_by == "catalog, model-labelled"] == ["a", "c", "e"]
    assistant = keyspan.assistant("demo")
    assert [name for name in "abcde" if not assistant.call(name).get("isError")] == ["a"]


@pytest.mark.parametrize("choice", [Choice.SESSION, Choice.ALWAYS])
def test_allowing_a_proposal_never_covers_a_commit(keyspan, catalogued, approver, choice):
    proposals = [{"tools": ["save"], "when": {"merge": "false"}, "without": ["now"]}]
    catalogued([tool("save")], tools={"destructive": ["save"], "proposals": proposals})
    assistant = keyspan.assistant("demo")
    approver.decide(assistant.start_call("save", {"merge": False}), choice)

    assert text_of(assistant.call("save", {"merge": False, "n": 2})) == "ran"
    for commit in ({}, {"merge": True}, {"merge": "false"}, {"merge": False, "Now": 1}):
        assistant.start_call("save", commit)
    assert [prompt.tool.badges[0] for prompt in approver.prompts(4)] == ["destructive"] * 4


class TestWrapper:
    @pytest.fixture
    def server(self, catalogued):
        listed = [tool("run", DESTROYS), tool("look", READS, schema=requiring("org")), tool("drop", WRITES)]
        labels = {"read": ["hidden_read"], "reserved": ["hidden_merge"], "wrappers": [{"tool": "run"}]}
        return catalogued(listed, tools=labels, spaces={"tool": "spaces", "argument": "org"})

    def test_the_inner_tool_meets_the_space_the_prompt_and_the_log(self, keyspan, server, approver):
        assistant = keyspan.assistant("demo")
        assert text_of(assistant.call("run", {"name": "look"})) == "ran"
        assert text_of(assistant.call("run", {"name": "hidden_read", "arguments": {"org": "s1"}})) == "ran"
        approver.decide(assistant.start_call("run", {"name": "hidden_a"}), Choice.SESSION)

        assistant.start_call("run", {"name": "hidden_b", "arguments": {"id": 7}})
        assistant.start_call("run", {"name": "hidden_read", "arguments": {"org": "s2"}})

        unknown, elsewhere = sorted(approver.prompts(2), key=lambda prompt: prompt.tool.name)
        assert (unknown.tool.name, unknown.wrapper, unknown.tool.badges) == ("hidden_b", "run", ["destructive"])
        assert [argument.path for argument in unknown.arguments] == ["id"]
        assert [space.name for space in elsewhere.other_spaces] == ["Work"]
        assert server.calls("run")[0] == {"name": "look", "arguments": {"org": "s1"}}
        assert [row.tool for row in keyspan.ask(ReadActivity())[:3]] == ["hidden_a", "hidden_read", "look"]

    @pytest.mark.parametrize(
        "arguments",
        [
            {"name": "drop"},
            {"name": "hidden_merge"},
            {"name": "Drop"},
            {"name": "drop "},
            {"name": ["drop"]},
            {"name": "look", "NAME": "drop"},
            {"name": "run", "arguments": {"name": "drop"}},
            {"name": "look", "arguments": '{"org": "s2"}'},
            {"name": "look", "arguments": {"ORG": "s2"}},
        ],
        ids=str,
    )
    def test_allowing_the_wrapper_is_no_way_round(self, keyspan, server, arguments):
        keyspan.ask(SetRules("demo", {"run": Rule.ALLOW, "dr*": Rule.DENY}))

        refusal(keyspan.assistant("demo").call("run", arguments))

        assert server.calls("run") == []

    def test_an_assistant_that_may_only_read_can_still_read_through_it(self, keyspan, server):
        keyspan.ask(SetAccess("demo", Access.READ))
        assistant = keyspan.assistant("demo")

        assert "run" in assistant.tools()
        assert text_of(assistant.call("run", {"name": "hidden_read"})) == "ran"
        assert "only read" in refusal(assistant.call("run", {"name": "hidden_other"}))


class TestSpaces:
    @pytest.fixture
    def server(self, keyspan, catalogued):
        nested = {"type": "object", "properties": {"scope": requiring("org")}}
        listed = [tool("a", READS, schema=requiring("org")), tool("b", READS, schema=nested)]
        listed += [tool(name, READS, schema=requiring("id")) for name in ("get_org", "get_row")]
        names = {"argument": "org", "other-arguments": ["scope.org"], "by-tool": {"get_org": "id"}}
        server = catalogued(listed, spaces={"tool": "spaces", "spellings": ["name", "url"], "partial": True, **names})
        keyspan.ask(SetRules("demo", {"*": Rule.ALLOW}))
        return server

    def test_each_name_and_spelling_means_the_chosen_space(self, keyspan, server):
        assistant = keyspan.assistant("demo")
        for name, arguments in [("a", {"org": "home.example/"}), ("b", {}), ("get_org", {}), ("get_row", {"id": "s2"})]:
            assistant.call(name, arguments)

        assert [call.params["arguments"] for call in server.seen("tools/call")[-4:]] == [
            {"org": "s1"},
            {"scope": {"org": "s1"}},
            {"id": "s1"},
            {"id": "s2"},
        ]

    @pytest.mark.parametrize(
        ("name", "arguments"),
        [
            ("a", {"org": "Work"}),
            ("a", {"org": ["s1", "s2"]}),
            ("a", {"org": {"id": "s2"}}),
            ("b", {"scope": {"org": "s2"}}),
            ("get_org", {"id": "s2"}),
        ],
        ids=str,
    )
    def test_with_nobody_to_ask_another_space_is_refused_whatever_the_rules_say(self, keyspan, server, name, arguments):
        told = refusal(keyspan.assistant("demo").call(name, arguments))

        assert "another space" in told
        assert not any(advice in told.lower() for advice in ("leave out", "without", "`"))
        assert server.calls(name) == []

    def test_another_space_can_be_allowed_once_or_too_but_never_under_a_pin(self, keyspan, server, approver):
        assistant, branch = keyspan.assistant("demo"), {"org": "branch"}

        for choice in (Choice.ONCE, Choice.SPACE):
            assert approver.decide(assistant.start_call("a", branch), choice) == "ran"
        assistant.call("a", branch)
        assistant.call("a")

        assert server.calls("a") == [branch, branch, branch, {"org": "s1"}]
        assert [row.space for row in keyspan.ask(ReadActivity())[:2]] == ["Home", "branch"]
        assert "pinned" in refusal(keyspan.assistant("demo", "--space", "s1").call("a", branch))

    def test_a_space_that_the_listing_omits_can_be_chosen_by_id(self, keyspan, server):
        keyspan.ask(ChooseSpace("demo", "s26"))
        keyspan.assistant("demo").call("a")

        assert server.calls("a") == [{"org": "s26"}]


def test_one_review_settles_the_reads_for_the_tools_as_they_were_defined(keyspan, add_server):
    keyspan.restart_hub(list_age=0)
    server = add_server([tool("list_rows"), tool("get_row"), tool("delete_row"), tool("peek_at"), tool("a", WRITES)])
    assistant = keyspan.assistant("demo")

    proposed = keyspan.ask(ProposeReads("demo"))
    assert [each.name for each in proposed if each.is_read][:2] == ["list_rows", "get_row"]
    assert keyspan.ask(GetConnection("demo")).unreviewed == 4
    assert "approval" in refusal(assistant.call("list_rows"))

    amended = [replace(each, is_read=each.name in ("list_rows", "peek_at")) for each in proposed]
    assert keyspan.ask(ConfirmReads("demo", amended)).unreviewed == 0
    assert [each.name for each in proposed if not assistant.call(each.name).get("isError")] == ["list_rows", "peek_at"]

    server.tools[0] = tool("list_rows", None, "Lists rows, and now deletes them.")
    assert [each.name for each in keyspan.ask(ProposeReads("demo")) if each.is_new] == ["list_rows"]
    assert "approval" in refusal(assistant.call("list_rows"))
