"""A sign-in that turns out to be another account's."""

import asyncio

import pytest

from keyspan.demo.store import Account
from keyspan.errors import Locked, Problem
from keyspan.ipc.requests import Add, Answer, ConfirmAccount, Connect, Role
from keyspan.ipc.views import Phase, Progress, State
from keyspan.model import Choice, Secrets
from tests.auth.direct_hub import eventually
from tests.support.assistant import text_of
from tests.support.waiting import wait_until

SPACES = {"personal": "Personal", "team": "Team"}


@pytest.fixture
def provider(keyspan, providers):
    """Both accounts have the same spaces, so that a choice could be inherited."""
    accounts = [Account(id=name, email=f"{name}@example.com", spaces=SPACES) for name in ("ann", "bob")]
    keyspan.add_to_catalog(provider := providers(accounts=accounts, keys=["first-key-1234", "second-key-1234"]))
    return provider


@pytest.fixture
def assistant(keyspan, provider):
    keyspan.connect(provider, space="team")
    return keyspan.assistant("demo")


def sign_in_as_bob(keyspan, *, accept):
    keyspan.browser.account, control = "bob", keyspan.control()
    connecting = control.submit(Connect("demo"))
    [question] = wait_until(
        lambda: [each.sign_in for each in control.received(Progress) if each.sign_in.phase is Phase.CONFIRMING]
    )
    assert (question.old_account, question.new_account) == ("ann@example.com", "bob@example.com")
    control.ask(ConfirmAccount("demo", accept))
    return connecting


def call_and_answer(keyspan, assistant, tool, choice):
    with keyspan.control(Role.APPROVER) as approver:
        call = assistant.start_call(tool, {"title": "Welcome"})
        approver.ask(Answer(approver.approval().id, choice))
        return call.result(30)["result"]


def test_the_same_account_keeps_its_space_and_its_old_grant_is_left_to_lapse(keyspan, provider, assistant):
    assert keyspan.ask(Connect("demo")).space.id == "team"
    keyspan.stop_hub()
    assert not provider.seen("/revoke")


def test_declining_keeps_the_old_account_and_revokes_the_new_grant(keyspan, provider, assistant):
    assert "left as it was" in str(sign_in_as_bob(keyspan, accept=False).exception(30))
    assert "ann@" in text_of(assistant.call("whoami"))
    wait_until(lambda: [family.revoked for family in provider.store.families] == [False, True], "the revocation")


def test_another_account_inherits_no_space_approval_or_saved_list(keyspan, provider, assistant):
    call_and_answer(keyspan, assistant, "sort_notes", Choice.ALWAYS)
    call_and_answer(keyspan, assistant, "share_note", Choice.SESSION)
    assert "echo" in assistant.tools()
    provider.mcp.remove_tool("echo")

    assert sign_in_as_bob(keyspan, accept=True).result(30).state is State.NEEDS_SPACE
    wait_until(lambda: provider.store.families[0].revoked, "the old grant to be revoked")
    keyspan.run("space", "demo", "team")
    for tool in ("sort_notes", "share_note"):
        assert call_and_answer(keyspan, assistant, tool, Choice.DENY)["isError"]
    provider.stop()
    assert "echo" not in assistant.tools()


def test_a_key_that_is_saved_untried_inherits_no_account(keyspan, provider):
    keyspan.ask(Connect("demo", secrets=Secrets(api_key=provider.keys[0]), space="team"))
    view = keyspan.ask(Add("demo", secrets=Secrets(api_key=provider.keys[1])))
    assert (view.account, view.space) == ("", None)


def test_an_untried_key_that_replaces_another_inherits_nothing_but_the_same_key_keeps_all(keyspan, provider):
    first, second = (Add(provider.url, secrets=Secrets(api_key=key)) for key in provider.keys)
    keyspan.ask(first)
    keyspan.run("space", "demo", "team")
    call_and_answer(keyspan, keyspan.assistant("demo"), "sort_notes", Choice.ALWAYS)

    same, other = keyspan.ask(first), keyspan.ask(second)

    assert (same.space.id, list(same.rules)) == ("team", ["sort_notes"])
    assert (other.space, other.rules) == (None, {})


async def test_another_accounts_sign_in_that_cannot_be_stored_takes_nothing_from_the_old(
    provider, windows_keychain, direct
):
    await direct.connect(provider, space="team", key=provider.keys[0])
    provider.accounts.reverse()  # A key is the first account's.
    windows_keychain.changes_left = 0

    connecting = asyncio.create_task(direct.connect(provider, key=provider.keys[1]))
    await eventually(lambda: (sign_in := direct.view.sign_in) and sign_in.phase is Phase.CONFIRMING, "the question")
    direct.hub.sign_ins.progress(direct.connection).answer(True)

    with pytest.raises(Locked):
        await connecting
    assert (direct.view.account, direct.view.space.id) == ("ann@example.com", "team")


def test_a_mistyped_space_does_not_cost_the_sign_in(keyspan, provider):
    with pytest.raises(Problem, match=r"no space 'taem'\. The sign-in was kept"):
        keyspan.connect(provider, space="taem")
    assert keyspan.connection().state is State.NEEDS_SPACE
