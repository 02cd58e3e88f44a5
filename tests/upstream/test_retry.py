"""A call that may change something is sent again only on proof that it did not run."""

import pytest
from starlette.responses import Response

from keyspan.ipc.requests import Add, ReadActivity, Role, SetRules
from keyspan.model import Choice, Options, Rule, Secrets
from tests.support.assistant import LEGACY, MODERN, error_of, text_from
from tests.support.server import DESTROYS, READS, WRITES, text_result, tool
from tests.support.waiting import PATIENCE

NOTE = {"space_id": "team", "title": "a"}
BEARER = {"WWW-Authenticate": 'Bearer error="invalid_token"'}
FAILURES_OF_A_TOOL = {
    "404": lambda exchange: exchange.reply(404, {"detail": "No such receipt"}),
    "400 that mentions a session": lambda exchange: exchange.reply(400, {"detail": "The checkout session is closed"}),
    "429": lambda exchange: exchange.reply(429, headers={"Retry-After": "0"}),
    "401 with no challenge": lambda exchange: exchange.reply(401, {"detail": "The bank refused our key"}),
    "401 with another scheme": lambda exchange: exchange.reply(401, headers={"WWW-Authenticate": 'Basic realm="b"'}),
    "a dropped connection": lambda exchange: exchange.drop(),
}


@pytest.mark.parametrize("version", [LEGACY, MODERN])
@pytest.mark.parametrize("failure", FAILURES_OF_A_TOOL)
def test_one_approval_runs_a_tool_once_whatever_the_server_then_answers(keyspan, guarded, failure, version):
    guarded.on["destroy"] = FAILURES_OF_A_TOOL[failure]
    approver, assistant = keyspan.control(Role.TRAY), keyspan.assistant("demo", version=version)

    call = assistant.start_call("destroy")
    approver.answer(Choice.ONCE)

    assert "may have run" in error_of(call)["message"]
    assert len(guarded.calls("destroy")) == 1
    [row] = [row for row in keyspan.ask(ReadActivity()) if row.tool]
    assert row.outcome != "did not run"


def test_a_translated_call_runs_once_too(relay, servers):
    server = servers("modern")
    assistant = relay.assistant(server)
    for runs, failure in enumerate(FAILURES_OF_A_TOOL.values(), 1):
        server.on["work"] = failure
        assert "may have run" in error_of(assistant.start_call("work"))["message"]
        assert len(server.seen("work")) == runs


@pytest.mark.parametrize("probe", [lambda each: each.reply(503), lambda each: each.drop()], ids=["503", "dropped"])
def test_an_inconclusive_probe_means_that_the_call_may_have_run(relay, server, probe):
    assistant = relay.assistant(server)
    server.on = {"work": FAILURES_OF_A_TOOL["404"], "tools/list": probe}
    assert "may have run" in error_of(assistant.start_call("work"))["message"]
    assert len(server.seen("work")) == 1


def test_a_write_is_sent_again_once_a_probe_shows_that_the_session_was_lost(relay, server):
    assistant = relay.assistant(server)
    server.sessions.clear()
    assert text_from(assistant.start_call("work")) == "ran"
    assert (len(server.seen("initialize")), len(server.seen("work"))) == (2, 1)


@pytest.mark.parametrize("failure", ["429", "a dropped connection"])
def test_a_read_is_simply_sent_again(relay, server, version, failure):
    server.on["echo"] = lambda each: (
        text_result("again") if server.seen("echo")[1:] else FAILURES_OF_A_TOOL[failure](each)
    )
    assert text_from(relay.assistant(server, version).start_call("echo")) == "again"


def test_a_tool_that_has_only_just_claimed_to_be_read_only_is_not_sent_again(relay, server):
    relay.assistant(server).call("work")
    server.define(tool("work", READS))
    server.on["work"] = FAILURES_OF_A_TOOL["429"]
    server.stream().notify("notifications/tools/list_changed")
    assistant = relay.assistant(server, capabilities={"roots": {}})
    assert "may have run" in error_of(assistant.start_call("work"))["message"]
    assert len(server.seen("work")) == 2


def test_a_tools_own_401_is_not_taken_for_a_refused_key(keyspan, servers):
    server = servers(tools=[tool("pay", DESTROYS), tool("note", WRITES)])
    keyspan.ask(Add(server.url, Options(name="demo"), Secrets(api_key="a-key-that-works")))
    keyspan.ask(SetRules("demo", {"*": Rule.ALLOW}))
    server.on["pay"] = FAILURES_OF_A_TOOL["401 with no challenge"]
    assert "may have run" in error_of(keyspan.assistant("demo").start_call("pay"))["message"]
    assert keyspan.connection().state == "connected"


class TestWithOAuth:
    """The demo provider's `add_note` is a write."""

    @pytest.fixture
    def assistant(self, keyspan, provider):
        keyspan.connect(provider)
        keyspan.ask(SetRules("demo", {"*": Rule.ALLOW}))
        assistant = keyspan.assistant("demo")
        assert not assistant.call("add_note", NOTE | {"title": "first"}).get("isError")
        return assistant

    @staticmethod
    def refuse(provider, headers, applies):
        """Answer with a 401 wherever `applies`. Return the calls that arrive from now on."""
        calls = []

        def respond(request):
            calls.extend([request] * (b"add_note" in request.body))
            return Response(status_code=401, headers=headers) if applies(request) else None

        provider.fail("/mcp", respond, times=100)
        return calls

    def test_a_bearer_challenge_lets_a_write_go_again_only_once(self, provider, assistant):
        calls = self.refuse(provider, BEARER, lambda request: b"add_note" in request.body)
        assert assistant.start_call("add_note", NOTE).result(PATIENCE)["result"]["isError"]
        assert (len(calls), provider.store.refreshes) == (2, 1)

    def test_a_bare_401_that_a_tool_passes_on_costs_no_second_run_and_no_refresh(self, provider, assistant):
        calls = self.refuse(provider, {}, lambda request: b"add_note" in request.body)
        assert "may have run" in error_of(assistant.start_call("add_note", NOTE))["message"]
        assert (len(calls), provider.store.refreshes) == (1, 0)

    def test_a_bare_401_for_every_request_on_a_token_leads_to_a_refresh(self, provider, assistant):
        calls = self.refuse(provider, {}, lambda _: not provider.store.refreshes)
        assert not assistant.call("add_note", NOTE).get("isError")
        assert (len(calls), provider.store.refreshes) == (2, 1)

    def test_a_token_that_expires_between_a_tools_own_401_and_the_probe_is_no_proof(self, provider, assistant):
        calls = self.refuse(provider, {}, lambda request: b"add_note" in request.body)
        provider.fail("tools/list", lambda _: provider.store.expire_access_tokens(), times=1)
        assert "may have run" in error_of(assistant.start_call("add_note", NOTE))["message"]
        assert len(calls) == 1
