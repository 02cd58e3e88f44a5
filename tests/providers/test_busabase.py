import time

import pytest
from starlette.responses import Response

from keyspan.errors import Problem
from keyspan.ipc.requests import Answer, CancelSignIn, Connect, Role, Status
from keyspan.ipc.views import State
from keyspan.model import Choice, Secrets
from tests.auth.faults import lose_reply
from tests.providers.hosted import oauth_error
from tests.support.assistant import text_of
from tests.support.server import text_result, tool
from tests.support.waiting import wait_until


@pytest.fixture
def assistant(keyspan, busabase):
    keyspan.connect("busabase", "busabase", space="spc_work")
    return keyspan.assistant("busabase")


def abandon_sign_in(keyspan, browser):
    """Return the tab, which never came back."""
    browser.action, count = "stall", len(browser.tabs)
    connecting = keyspan.control().submit(Connect("busabase"))
    tab = browser.tab(count)
    keyspan.ask(CancelSignIn("busabase"))
    assert "cancelled" in str(connecting.exception(30))
    browser.action = "consent"
    return tab


def test_connect_follows_discovery_verifies_the_token_and_labels_the_account(keyspan, busabase, browser):
    control = keyspan.control(Role.OBSERVER)
    browser.action = "stall"
    connecting = control.submit(Connect("busabase"))
    tab = browser.tab()
    assert tab.url.startswith(f"{busabase.origin}/api/oauth/authorize?")
    assert (tab.query["scope"], tab.query["resource"]) == ("mcp", busabase.url)
    assert control.connection("busabase").sign_in.deadline > time.time()
    tab.finish()
    assert connecting.result(30).account == "ann@example.com"
    assert [request.status for request in busabase.seen("tools/list")] == [200]


@pytest.mark.parametrize("issuer", ["https://elsewhere.example", None])
def test_a_token_from_another_issuer_or_none_is_never_used(keyspan, busabase, browser, issuer):
    busabase.auth_server.named_issuer = issuer
    with pytest.raises(Problem, match="mismatch"):
        keyspan.connect("busabase", "busabase")
    assert not busabase.seen(lambda request: "authorization" in request.headers)
    assert "Not connected" in browser.tab().page().text
    assert keyspan.connection("busabase").state is State.NEW


def test_a_refreshed_token_from_another_issuer_is_never_used(keyspan, busabase, assistant, browser):
    busabase.auth_server.named_issuer, browser.action = "https://elsewhere.example", "deny"
    busabase.store.expire_access_tokens()
    assert assistant.call("bases_list")["isError"]
    _, untrusted = busabase.store.by_access_token
    assert not busabase.seen(lambda request: untrusted in request.headers.get("authorization", ""))


def test_a_token_that_cannot_list_tools_fails_the_connection_and_is_revoked(keyspan, busabase, browser):
    busabase.fail("tools/list", Response(status_code=403))
    with pytest.raises(Problem, match="could not list"):
        keyspan.connect("busabase", "busabase")
    assert "Not connected" in browser.tab().page().text
    assert keyspan.connection("busabase").state is State.NEW
    wait_until(lambda: busabase.store.families[0].revoked, "the grant to be revoked")


def test_one_registration_serves_retries_accounts_and_restarts(keyspan, busabase, browser):
    abandon_sign_in(keyspan, browser)
    browser.action = "deny"
    with pytest.raises(Problem, match="denied"):
        keyspan.connect("busabase", "busabase")
    browser.action = "consent"
    keyspan.connect("busabase", "busabase", space="spc_work")
    keyspan.stop_hub()
    browser.account = "bob"
    keyspan.connect("busabase", "second")

    assert len(busabase.seen("/register")) == 1
    accounts = {view.name: view.account for view in keyspan.ask(Status()).connections}
    assert accounts == {"busabase": "ann@example.com", "second": "bob@example.com"}
    for name in accounts:
        keyspan.assistant(name).call("bases_list")
    assert busabase.spaces_used == ["spc_work", "spc_bob"]


def test_a_forgotten_client_is_registered_anew_at_the_next_attempt(keyspan, busabase, assistant, browser):
    busabase.store.clients.clear()
    assert abandon_sign_in(keyspan, browser).finish().status == 400
    assert keyspan.connect("busabase", "busabase").state is State.CONNECTED
    assert len(busabase.seen("/register")) == 2


def test_abandoned_sign_ins_stay_far_below_the_registration_limit(keyspan, busabase, browser):
    for _ in range(10):
        abandon_sign_in(keyspan, browser)
    assert len(busabase.seen("/register")) <= 3


def test_a_refused_refresh_is_final(keyspan, busabase, assistant, browser):
    browser.action = "deny"
    busabase.fail("refresh_token", oauth_error("invalid_grant"), 1)
    busabase.store.expire_access_tokens()
    for _ in range(2):
        assert "has ended" in text_of(assistant.call("bases_list"))
    assert keyspan.connection("busabase").state is State.EXPIRED
    assert len(busabase.seen("refresh_token")) == 1


def test_a_refresh_token_whose_reply_was_lost_is_never_sent_again(keyspan, busabase, assistant, browser):
    browser.action = "deny"
    busabase.fail("refresh_token", lose_reply(busabase), 1)
    busabase.store.expire_access_tokens()
    assistant.start_call("bases_list").result(30)
    keyspan.stop_hub()
    assert "has ended" in text_of(keyspan.assistant("busabase").call("bases_list"))
    assert len(busabase.seen("refresh_token")) == 1


def test_a_refresh_token_is_sent_again_once_the_server_has_said_it_was_unavailable(busabase, assistant, browser):
    busabase.fail("refresh_token", oauth_error("temporarily_unavailable", 503), 1)
    busabase.store.expire_access_tokens()
    assistant.start_call("bases_list").result(30)
    assert text_of(assistant.call("bases_list")) == "Done in spc_work."
    assert (len(busabase.seen("refresh_token")), len(browser.tabs)) == (2, 1)


def test_an_api_key_is_a_bearer_token_and_is_labelled_too(keyspan, busabase):
    keyspan.run("connect", "busabase", "--api-key", stdin=busabase.new_key("bob") + "\n")
    assert keyspan.connection("busabase").account == "bob@example.com"
    assert text_of(keyspan.assistant("busabase").call("bases_list")) == "Done in spc_bob."


def test_an_account_with_no_email_is_labelled_with_its_name(keyspan, add_server):
    server = add_server([tool("auth_verify")], provider="busabase")
    server.on["auth_verify"] = text_result({"user": {"id": "local", "name": "Ann", "email": None}, "spaces": []})
    assert keyspan.ask(Connect("demo", secrets=Secrets(api_key="any-token"))).account == "Ann"


def test_with_two_spaces_none_is_guessed(keyspan, busabase):
    view = keyspan.connect("busabase", "busabase")
    assert (view.state, view.space) == (State.NEEDS_SPACE, None)
    refusal = text_of(keyspan.assistant("busabase").call("bases_list"))
    assert "spc_home" in refusal
    assert "spc_work" in refusal
    assert not busabase.calls("bases_list")


def test_a_tool_that_is_no_longer_listed_is_not_called(busabase, assistant):
    assert "bases_list" in assistant.tools()
    busabase.mcp.remove_tool("bases_list")
    answer = assistant.start_call("bases_list").result(30)
    assert "error" in answer or answer["result"]["isError"]
    assert not busabase.calls("bases_list")


def test_only_read_only_tools_run_unasked(keyspan, busabase, assistant):
    assistant.call("bases_list")
    for name in ("nodes_purge", "change_request_merge", "records_delete"):
        with keyspan.control(Role.APPROVER) as approver:
            call = assistant.start_call(name)
            approval = approver.approval()
            assert approval.tool.name == name
            approver.ask(Answer(approval.id, Choice.DENY))
            assert call.result(30)["result"]["isError"]
    assert busabase.spaces_used == ["spc_work"]


def test_a_task_of_17_calls_costs_one_prompt_for_its_changes_and_one_for_each_decision(busabase, assistant, approver):
    reads = "busabase_guide", "auth_verify", "nodes_list", "bases_list", "bases_get", "search", "records_get"
    calls = [
        *((name, {}) for name in (*reads, "change_requests_get")),
        ("node_create", {"type": "doc", "requireReview": True}),
        *(("bases_create_change_request", {"fields": {"n": n}, "autoMerge": False}) for n in range(3)),
        ("record_change_request", {"operation": "update"}),
        ("view_change_request", {"action": "create"}),
        ("comments_create", {"body": "Ready for review"}),
    ]
    _, prompts = approver.oversee(assistant, calls, Choice.CONNECTION)
    _, decisions = approver.oversee(assistant, [("change_request_review",), ("change_request_merge",)], Choice.ONCE)

    asked = [prompt.tool.name for prompt in prompts + decisions]
    assert (len(calls) + 2, asked) == (17, ["node_create", "change_request_review", "change_request_merge"])
    assert set(busabase.spaces_used) == {"spc_work"}


def test_always_allowing_a_proposal_never_allows_a_commit(assistant, approver):
    for name, proposal, commits in [
        ("bases_create_change_request", {"autoMerge": False}, [{}, {"autoMerge": "false"}, {"requireReview": True}]),
        ("record_change_request", {"requireReview": True}, [{}, {"autoMerge": False}, {"requireReview": False}]),
        ("view_change_request", {"requireReview": True}, [{"requireReview": True, "patch": {"autoMerge": True}}]),
        ("node_archive", {}, [{"autoMerge": True}]),
    ]:
        _, prompts = approver.oversee(assistant, [(name, proposal)] * 2, Choice.ALWAYS)
        assert len(prompts) == 1, name
        _, prompts = approver.oversee(assistant, [(name, commit) for commit in commits], Choice.ONCE)
        assert len(prompts) == len(commits), name


def test_an_embed_link_becomes_a_card(keyspan, assistant):
    approver = keyspan.control(Role.APPROVER)
    call = assistant.start_call("embed_links_create")
    approver.ask(Answer(approver.approval().id, Choice.ONCE))
    result = call.result(30)["result"]
    [card] = approver.ask(Status()).links
    assert card.name == "Roadmap"
    assert card.url in text_of(result)
