import pytest

from tests.support.waiting import PATIENCE

CONFIRM = r"\[y\] Confirm.*>"


@pytest.fixture
def unlabelled(provider):
    provider.mcp.add_tool(lambda: "sunny", name="get_weather", description="Get the weather.")
    provider.mcp.add_tool(lambda: "pong", name="ping")
    return provider


@pytest.fixture
def connected(unlabelled, demo):
    return demo


def reads(keyspan):
    return {tool["name"] for tool in keyspan.json("tools", "demo") if tool["labelled_by"] == "your review"}


def test_with_no_terminal_a_proposal_is_saved_only_with_accept(keyspan, connected):
    assert "--accept" in keyspan.run("review", "demo", stdin="y\n").stderr
    assert [tool["name"] for tool in keyspan.json("review", "demo") if tool["is_read"]] == ["get_weather"]
    keyspan.run("call", "demo", "get_weather", code=1)

    keyspan.run("review", "demo", "--accept")

    assert keyspan.run("call", "demo", "get_weather").stdout == "sunny\n"
    assert "read-only (your review)" in keyspan.run("tools", "demo").stdout


def test_options_amend_it_and_a_mistyped_tool_saves_nothing(keyspan, connected):
    assert "Did you mean 'ping'?" in keyspan.run("review", "demo", "--accept", "--read", "pnig", code=1).stderr
    assert reads(keyspan) == set()

    keyspan.run("review", "demo", "--accept", "--read", "ping", "--not-read", "get_weather")

    assert reads(keyspan) == {"ping"}


@pytest.mark.parametrize(("last", "code", "saved"), [("y", 0, {"ping"}), ("n", 1, set())])
def test_at_a_terminal_it_is_amended_and_then_confirmed_or_cancelled(keyspan, connected, terminal, last, code, saved):
    screen = terminal("review", "demo")
    screen.expect(r"1 \[x\] get_weather")

    screen.answer(CONFIRM, "")
    screen.answer(CONFIRM, "sort_notes 99")
    screen.expect("No mark was switched")
    screen.answer(CONFIRM, "1, ping")
    screen.answer(CONFIRM, last)

    screen.finish(code)
    assert reads(keyspan) == saved


def test_connect_offers_it(keyspan, unlabelled, terminal):
    keyspan.add_to_catalog(unlabelled)
    screen = terminal("connect", "demo", "--space", "team")

    screen.answer("Review which are reads now", "y")
    screen.answer(CONFIRM, "y")

    screen.finish()
    assert reads(keyspan) == {"get_weather"}


def test_a_prompt_offers_it_and_the_waiting_read_then_runs(connected, terminal):
    screen = terminal("call", "demo", "get_weather")

    screen.answer(r"get_weather \[.*/r\] >", "r")
    screen.answer(CONFIRM, "n")
    screen.answer(r"get_weather \[.*/r\] >", "r")
    screen.answer(CONFIRM, "y")

    assert "sunny" in screen.finish()


def test_a_write_is_asked_about_again_after_a_review(keyspan, connected, terminal):
    screen = terminal("approve")
    screen.expect("appear here")
    call = keyspan.assistant("demo").start_call("sort_notes")

    screen.answer(r"sort_notes \[.*\] >", "r")
    screen.answer(CONFIRM, "y")
    screen.answer(r"sort_notes \[.*\] >", "d")

    assert call.result(PATIENCE)["result"]["isError"]
