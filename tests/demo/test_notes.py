"""The demo's MCP server, through the SDK's own client with no Keyspan in between."""

from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.assistant import LEGACY, MODERN


@pytest.fixture
def provider(providers):
    return providers(keys=["the-test-key"])


@asynccontextmanager
async def connected(provider, mode="auto"):
    async with (
        httpx2.AsyncClient(headers={"Authorization": "Bearer the-test-key"}, trust_env=False, verify=False) as http,
        Client(streamable_http_client(provider.url, http_client=http), mode=mode) as client,
    ):
        yield client


@pytest.mark.parametrize(("mode", "version"), [("legacy", LEGACY), ("auto", MODERN)])
async def test_both_eras_see_the_account_and_its_two_spaces(provider, mode, version):
    async with connected(provider, mode) as client:
        me = (await client.call_tool("whoami", {})).structured_content
        assert client.protocol_version == version
    assert me["user"]["email"] == "you@example.com"
    assert [space["id"] for space in me["spaces"]] == ["personal", "team"]


async def test_there_is_a_tool_of_each_kind(provider):
    async with connected(provider) as client:
        hints = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
    assert hints["list_notes"].read_only_hint
    assert (hints["add_note"].read_only_hint, hints["add_note"].destructive_hint) == (False, False)
    assert hints["delete_note"].destructive_hint
    assert hints["sort_notes"] is None


async def test_changes_stay_in_their_space(provider):
    async with connected(provider) as client:
        for title in ("B", "A"):
            await client.call_tool("add_note", {"space_id": "team", "title": title})
        await client.call_tool("delete_note", {"space_id": "team", "title": "Welcome"})
        await client.call_tool("sort_notes", {"space_id": "team"})
        for space, titles in [("team", ["A", "B"]), ("personal", ["Welcome"])]:
            listed = (await client.call_tool("list_notes", {"space_id": space})).structured_content
            assert [note["title"] for note in listed["notes"]] == titles


async def test_an_unknown_space_is_refused_with_the_candidates(provider):
    async with connected(provider) as client:
        result = await client.call_tool("list_notes", {"space_id": "other"})
    assert result.is_error
    assert "personal, team" in result.content[0].text


async def test_a_shared_link_shows_the_note_as_text(provider):
    async with connected(provider) as client, httpx2.AsyncClient(trust_env=False, verify=False) as http:
        await client.call_tool("add_note", {"space_id": "team", "title": "Plan", "text": "<b>"})
        link = (await client.call_tool("share_note", {"space_id": "team", "title": "Plan"})).structured_content
        assert "&lt;b&gt;" in (await http.get(link["url"])).text
        assert (await http.get(link["url"] + "x")).status_code == 404
