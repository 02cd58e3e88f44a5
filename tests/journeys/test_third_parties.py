"""The whole path, with every other part written by someone else."""

import json
import subprocess

import pytest
from mcp import Client, StdioServerParameters

from keyspan.ipc.views import State
from keyspan.system.programs import executable
from tests.support.assistant import LEGACY, MODERN, text_of
from tests.support.programs import node
from tests.support.waiting import PATIENCE, wait_until

BRIDGE = executable("keyspan-bridge")


def typescript_echo(keyspan, kind, name):
    command = node("client.js", kind, BRIDGE, name)
    done = subprocess.run(command, env=keyspan.bare_environment(), capture_output=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


async def python_echo(mode, name):
    async with Client(StdioServerParameters(command=BRIDGE, args=[name]), mode=mode) as client:
        [echo] = [tool for tool in (await client.list_tools()).tools if tool.name == "echo"]
        result = await client.call_tool("echo", dict.fromkeys(echo.input_schema["required"], "héllo 世界"))
        return {"text": result.content[0].text, "version": client.protocol_version}


async def test_sign_in_once_then_every_official_client_works_until_revoke(keyspan, everything, chromium, keychain):
    keyspan.run("connect", everything.url, "--name", "everything")
    assert "Connected to everything" in chromium.tab().page().text
    assert [scope.name for scope in keyspan.connection("everything").scopes] == ["mcp"]
    assert keychain.holding(everything.secrets) == everything.secrets != []

    keyspan.stop_hub()
    answers = [typescript_echo(keyspan, kind, "everything") for kind in ("v1", "v2", "v2-auto")]
    answers += [await python_echo(mode, "everything") for mode in ("legacy", "auto")]
    assert [answer["text"] for answer in answers] == ["Echo: héllo 世界"] * 5

    keyspan.run("revoke", "everything")
    assert (len(chromium.tabs), everything.facts.registrations, everything.facts.revoked_grants) == (1, 1, 1)
    assert not keychain.holding(everything.secrets)


async def test_official_clients_get_the_modern_era_from_a_server_that_has_it(keyspan, provider):
    keyspan.connect(provider)
    expected = {"text": "héllo 世界", "version": MODERN}
    assert typescript_echo(keyspan, "v2-auto", "demo") == expected
    assert await python_echo("auto", "demo") == expected
    assert await python_echo("legacy", "demo") == expected | {"version": LEGACY}


@pytest.mark.parametrize("transport", ["streamable", "json"])
def test_replies_may_be_event_streams_or_json(keyspan, everythings, transport):
    keyspan.connect(everythings(transport=transport))
    assert text_of(keyspan.assistant("demo").call("echo", {"message": "hi"})) == "Echo: hi"


@pytest.mark.parametrize("needs_offline_access", [False, True])
def test_oidc_providers_tokens_are_rotated_while_assistants_call(keyspan, everythings, browser, needs_offline_access):
    everything = everythings(lifetime=3, needs_offline_access=needs_offline_access)
    keyspan.connect(everything)
    assistants = [keyspan.assistant("demo") for _ in range(3)]

    def all_call_until_two_refreshes():
        for assistant in assistants:
            assert text_of(assistant.call("echo", {"message": "hi"})) == "Echo: hi"
        return everything.facts.refreshes >= 2

    wait_until(all_call_until_two_refreshes)
    assert (everything.facts.refused_grants, len(browser.tabs)) == (0, 1)


def test_denying_in_chromium_is_told_in_the_tab_and_the_terminal(keyspan, provider, chromium):
    chromium.action = "deny"
    told = keyspan.run("connect", provider.url, "--name", "demo", code=1).stderr
    assert "denied" in told
    assert "not connected" in chromium.tab().page().text.lower()
    assert keyspan.connection().state is State.NEW
