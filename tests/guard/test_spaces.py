import pytest

from keyspan.errors import Problem
from keyspan.guard.spaces import space_called
from keyspan.ipc.requests import ChooseSpace, Connect
from keyspan.ipc.views import PickSpace, State
from keyspan.model import Choice, Options, Secrets, Space
from tests.support.assistant import refusal, text_from
from tests.support.server import READS, requiring, text_result, tool
from tests.support.waiting import wait_until

CATALOG = {
    "busabase": (
        "auth_verify",
        "targetSpaceId",
        lambda ids: text_result({"space": {"id": ids[0]}, "spaces": [{"id": id, "name": id.title()} for id in ids]}),
    ),
    "atlassian": (
        "getAccessibleAtlassianResources",
        "cloudId",
        lambda ids: text_result(
            [{"id": id, "name": id.title(), "scopes": [app]} for app in ("jira", "wiki") for id in ids]
        ),
    ),
    "sentry": (
        "find_organizations",
        "organizationSlug",
        lambda ids: text_result("# Organizations", structuredContent={"organizations": [{"slug": id} for id in ids]}),
    ),
    "supabase": (
        "list_projects",
        "project_id",
        lambda ids: text_result({"projects": [{"id": id, "name": id.title()} for id in ids]}),
    ),
}


def picker_came_up(approver):
    return wait_until(lambda: approver.received(PickSpace), "the picker")[0].connection == "demo"


def test_each_catalog_entry_reads_its_providers_spaces_and_chooses_only_a_lone_one(keyspan, servers):
    for provider, (lister, argument, result) in CATALOG.items():
        server = servers(tools=[tool(lister), tool("read", READS, schema=requiring(argument))])
        views = {}
        for name, ids in ((f"{provider}-1", ["acme"]), (f"{provider}-2", ["acme", "beta"])):
            server.on[lister] = result(ids)
            views[len(ids)] = keyspan.ask(
                Connect(server.url, Options(name=name, provider=provider), Secrets(api_key="k"))
            )

        assert (views[1].state, views[1].space.id) == (State.CONNECTED, "acme"), provider
        assert (views[2].state, views[2].space) == (State.NEEDS_SPACE, None), provider
        assert [(space.id, space.name.lower()) for space in views[2].spaces] == [("acme", "acme"), ("beta", "beta")]
        keyspan.assistant(f"{provider}-1").call("read")
        assert server.calls("read") == [{argument: "acme"}]


def test_until_a_space_is_chosen_a_scoped_call_is_refused_and_others_run(keyspan, spaced, approver):
    assistant = keyspan.assistant("demo")

    assert "Home (s1), Work (s2)" in refusal(assistant.call("read", {"space": "s1"}))
    assert picker_came_up(approver)
    assistant.call("status")

    assert (spaced.calls("read"), spaced.calls("status"), approver.pending()) == ([], [{}], [])


def test_the_space_is_filled_in_and_no_other_can_be_named(keyspan, spaced):
    keyspan.ask(ChooseSpace("demo", "Work"))
    assistant = keyspan.assistant("demo")

    assert assistant.tools()["read"]["inputSchema"]["required"] == []
    for harmless in ({}, {"space": "s2"}, {"space": None}, {"space": ""}):
        assistant.call("read", {"n": 1} | harmless)
    for name, other in (("read", {"space": "s1"}), ("read", {"SPACE": "s1"}), ("status", {"space": ["s2", "s1"]})):
        assert "names another space" in refusal(assistant.call(name, other))
    assert "not a JSON object" in refusal(assistant.call("read", '{"space": "s1"}'))

    assert (spaced.calls("read"), spaced.calls("status")) == ([{"n": 1, "space": "s2"}] * 4, [])


def test_composed_schemas_are_filled_and_no_longer_require_the_space(keyspan, spaced):
    branch = requiring("space")
    schemas = {word: {word: [{"type": "object"}, branch]} for word in ("anyOf", "oneOf", "allOf")}
    schemas["nested"] = {"allOf": [{"oneOf": [{"$ref": "#/$defs/branch"}]}], "$defs": {"branch": branch}}
    for name, schema in schemas.items():
        spaced.define(tool(name, READS, schema=schema))
    keyspan.ask(ChooseSpace("demo", "s1"))
    assistant = keyspan.assistant("demo")

    for name in schemas:
        assert "'required': ['space']" not in str(assistant.tools()[name])
        assistant.call(name)
        assert spaced.calls(name) == [{"space": "s1"}]


def test_a_numeric_id_is_sent_as_the_schema_wants_it(keyspan, spaced):
    spaced.spaces = {"7": "Only"}
    spaced.define(tool("count", READS, schema={"properties": {"space": {"type": "integer"}}}))
    assistant = keyspan.assistant("demo")

    assistant.call("count", {"space": 7})
    assistant.call("read")

    assert (spaced.calls("count"), spaced.calls("read")) == ([{"space": 7}], [{"space": "7"}])


def test_running_assistants_follow_a_switch_but_a_pinned_one_stays(keyspan, spaced):
    keyspan.ask(ChooseSpace("demo", "s1"))
    follower, pinned = keyspan.assistant("demo"), keyspan.assistant("demo", "--space", "s1")
    follower.call("read")

    keyspan.run("space", "demo", "s2")
    follower.call("read")
    pinned.call("read")

    assert [call["space"] for call in spaced.calls("read")] == ["s1", "s2", "s1"]
    assert "--space" in refusal(pinned.call("read", {"space": "s2"}))


def test_a_space_that_the_account_lacks_can_be_neither_pinned_nor_chosen(keyspan, spaced):
    assert "correct --space" in refusal(keyspan.assistant("demo", "--space", "s9").call("read"))
    with pytest.raises(Problem, match=r"Home \(s1\)"):
        keyspan.ask(ChooseSpace("demo", "s9"))

    spaced.spaces["s9"] = "New"
    assert keyspan.ask(ChooseSpace("demo", "s9")).space == Space(id="s9", name="New")


def test_a_pinned_space_is_trusted_if_the_account_may_not_list_its_spaces(keyspan, spaced):
    spaced.on["spaces"] = text_result("Forbidden", isError=True)
    assistant = keyspan.assistant("demo", "--space", "s9")

    for _ in range(2):
        assistant.call("read")

    assert (spaced.calls("read"), len(spaced.calls("spaces"))) == ([{"space": "s9"}] * 2, 1)


def test_a_vanished_space_brings_up_the_picker_and_the_last_one_is_not_guessed(keyspan, spaced, approver):
    keyspan.ask(ChooseSpace("demo", "s2"))
    assistant = keyspan.assistant("demo")
    del spaced.spaces["s2"]
    spaced.on["read"] = text_result("Not found", isError=True)

    told = refusal(assistant.call("read"))

    assert "Not found\nKeyspan: This account has no space with the id 's2'. The spaces are: Home (s1)." in told
    assert picker_came_up(approver)
    assert "no space with the id" in refusal(assistant.call("read"))
    assert (spaced.calls("read"), keyspan.connection().space) == ([{"space": "s2"}], None)


def test_an_ambiguity_error_brings_up_the_picker_and_other_errors_pass_unchanged(keyspan, spaced, approver):
    keyspan.ask(ChooseSpace("demo", "s1"))
    assistant = keyspan.assistant("demo")
    spaced.on = spaced.on | {
        "read": text_result("No such row", isError=True),
        "status": text_result("Say which space", isError=True),
    }

    assert assistant.call("read") == spaced.on["read"]
    assert approver.received(PickSpace) == []
    assert "Home (s1), Work (s2)" in refusal(assistant.call("status"))

    assert picker_came_up(approver)
    assert len(spaced.calls("status")) == 1


def test_a_switch_ends_a_call_that_waits_for_approval_unless_it_is_pinned(keyspan, spaced, approver):
    keyspan.ask(ChooseSpace("demo", "s1"))
    follower = keyspan.assistant("demo").start_call("write")
    pinned = keyspan.assistant("demo", "--space", "s1").start_call("write")
    approver.prompts(2)

    keyspan.ask(ChooseSpace("demo", "s2"))

    assert "switched to Work (s2)" in text_from(follower)
    assert approver.decide(pinned, Choice.ALWAYS) == "ran"
    assert spaced.calls("write") == [{"space": "s1"}]


@pytest.mark.parametrize("choice", [Choice.ONCE, Choice.SESSION, Choice.ALWAYS])
def test_a_call_never_runs_in_another_space_than_its_question_showed(keyspan, spaced, choice):
    def switch_and_allow(_):
        keyspan.ask(ChooseSpace("demo", "s2"))
        return {"action": "accept", "content": {"choice": choice}}

    keyspan.ask(ChooseSpace("demo", "s1"))
    assistant = keyspan.assistant("demo", capabilities={"elicitation": {}})
    assistant.handlers["elicitation/create"] = switch_and_allow

    assert "switched to Work (s2)" in refusal(assistant.call("write"))
    assert spaced.calls("write") == []


@pytest.mark.parametrize(("typed", "meant"), [("1", "1"), ("work", "1"), ("OPS", "3"), ("ops", None), ("wor", None)])
def test_a_space_is_found_only_where_one_alone_can_be_meant(typed, meant):
    spaces = [Space(id=key, name=name) for key, name in {"1": "Work", "2": "Ops", "3": "OPS", "4": "1"}.items()]
    found = space_called(typed, spaces)
    assert (found and found.id) == meant
