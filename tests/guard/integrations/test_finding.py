from keyspan.ipc.requests import Remove, Revoke, SetRules
from keyspan.model import Rule
from tests.guard.people import found, refusal, wrapped
from tests.guard.server import READS, scoped, tool
from tests.support.assistant import text_of
from tests.support.waiting import wait_until


def names(result):
    return [f"{each['integration']}/{each['name']}" for each in result["tools"]]


def test_two_tools_stand_for_every_connection(keyspan, servers):
    servers([tool("list_issues", READS, "List the issues.", scoped("team"))], "tracker")
    servers([tool("list_pages", READS), tool("list_hidden_issues", READS)], "wiki")
    keyspan.ask(SetRules("wiki", {"*hidden*": Rule.DENY}))
    assistant = keyspan.bridge("--all")

    assert "tracker, wiki" in assistant.handshake()["instructions"]
    assert list(assistant.tools()) == ["list_integration_tools", "call_integration_tool"]
    wait_until(lambda: names(found(assistant)) == ["tracker/list_issues", "wiki/list_pages"], "both first lists")
    assert found(assistant, query="issues")["tools"] == [
        {"integration": "tracker", **tool("list_issues", READS, "List the issues.", scoped("team"))}
    ]
    assert names(found(assistant, integration="wiki")) == ["wiki/list_pages"]
    assert "No tool matches" in found(assistant, query="zebra")["note"]
    assert "Did you mean 'wiki'?" in refusal(assistant.call("list_integration_tools", {"integration": "wikis"}))


def test_a_result_suits_a_models_context_however_many_tools_there_are(keyspan, servers):
    servers([tool(f"report_{number}", READS, "words " * 1000) for number in range(600)])
    assistant = keyspan.assistant("--all")

    for search in ({"integration": "demo"}, {"query": "report"}):
        assert len(text_of(assistant.call("list_integration_tools", search))) < 40_000
    result = found(assistant)
    assert result["more"]["demo"][0] == f"report_{len(result['tools'])}"
    assert result["note"].startswith(f"{600 - len(result['tools'])} more")
    assert names(found(assistant, query="report_599"))[0] == "demo/report_599"


def test_connections_come_and_go_while_the_assistant_runs(keyspan, servers):
    assistant = keyspan.assistant("--all")
    assert found(assistant) == {"tools": [], "integrations": []}

    servers([tool("first", READS)])
    wait_until(lambda: names(found(assistant)) == ["demo/first"])
    keyspan.ask(Remove("demo"))
    assert "no integration" in refusal(assistant.call(*wrapped("first")))
    servers([tool("second", READS)])

    wait_until(lambda: names(found(assistant)) == ["demo/second"])
    assert text_of(assistant.call(*wrapped("second"))) == "ran"


def test_dead_servers_hold_up_neither_a_search_nor_anothers_call(keyspan, servers):
    _, silent, stopped = (servers([tool("read", READS)], name) for name in ("demo", "silent", "stopped"))
    silent.is_silent = True
    stopped.stop()
    assistant = keyspan.assistant("--all")
    stuck = assistant.start_call(*wrapped("read", integration="silent"))

    assert text_of(assistant.call(*wrapped("read"))) == "ran"
    result = found(assistant, query="read")

    assert names(result) == ["demo/read"]
    assert [each["name"] for each in result["integrations"] if "problem" in each] == ["silent", "stopped"]
    assert not stuck.done()


def test_a_dead_servers_last_list_stands_in(keyspan, server):
    found(keyspan.assistant("--all"), integration="demo")
    server.stop()

    assistant = keyspan.assistant("--all", capabilities={"roots": {}})

    assert names(found(assistant, query="destroy")) == ["demo/destroy"]
    assert "Keyspan (demo)" in str(assistant.start_call(*wrapped("read")).result(30)["error"])


def test_a_search_opens_no_sign_in_and_shows_nothing_of_a_revoked_connection(keyspan, provider):
    keyspan.run("add", provider.url, "--name", "unused")
    keyspan.connect(provider)
    keyspan.ask(Revoke("demo"))
    visits = len(provider.seen("/authorize"))

    result = found(keyspan.assistant("--all"))

    assert (result["tools"], [each["state"] for each in result["integrations"]]) == ([], ["not signed in", "revoked"])
    assert len(provider.seen("/authorize")) == visits > 0
