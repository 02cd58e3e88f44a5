"""Only tools that the server offers run."""

from keyspan.ipc.requests import SetRules
from keyspan.model import Rule
from tests.support.assistant import refusal, text_of
from tests.support.server import READS, WRITES, tool
from tests.support.waiting import wait_until


def test_a_tool_on_the_last_page_runs(keyspan, add_server):
    add_server([tool(f"read_{number}", READS) for number in range(7)]).page_size = 2

    assert text_of(keyspan.assistant("demo").call("read_6")) == "ran"


def test_an_unknown_name_causes_one_fresh_listing_and_then_a_refusal(keyspan, guarded):
    assistant = keyspan.assistant("demo")
    assistant.call("read")
    before = len(guarded.seen("tools/list"))

    assert "Did you mean 'read'?" in refusal(assistant.call("reads"))
    assert (len(guarded.seen("tools/list")), guarded.calls("reads")) == (before + 1, [])

    guarded.define(tool("reads", READS))
    assert text_of(assistant.call("reads")) == "ran"


def test_a_write_needs_a_newer_list_than_a_read(keyspan, add_server):
    keyspan.restart_hub(write_list_age=0)
    server = add_server([tool("read", READS), tool("write", WRITES)])
    keyspan.ask(SetRules("demo", {"*": Rule.ALLOW}))
    assistant = keyspan.assistant("demo")
    assistant.call("write")
    server.tools = []

    assert text_of(assistant.call("read")) == "ran"
    assert "offers no tool" in refusal(assistant.call("write"))
    assert len(server.calls("write")) == 1


def test_calls_in_quick_succession_share_one_listing(keyspan, guarded):
    keyspan.ask(SetRules("demo", {"*": Rule.ALLOW}))
    assistant = keyspan.assistant("demo")

    assert {text_of(assistant.call(name)) for name in ("read", "write") * 5} == {"ran"}
    assert len(guarded.seen("tools/list")) == 1


def test_the_list_is_renewed_while_calls_flow(keyspan, add_server):
    keyspan.restart_hub(list_age=1)
    server = add_server()
    assistant = keyspan.assistant("demo")
    assistant.call("read")
    server.tools = []

    assert "offers no tool" in wait_until(lambda: (text := text_of(assistant.call("read"))) != "ran" and text)


def test_busabase_is_asked_for_its_list_before_every_call(keyspan, add_server):
    server = add_server(provider="busabase")
    assistant = keyspan.assistant("demo")
    assistant.call("read")
    server.tools = []

    assert "offers no tool" in refusal(assistant.call("read"))
    assert (len(server.seen("tools/list")), len(server.calls("read"))) == (2, 1)
