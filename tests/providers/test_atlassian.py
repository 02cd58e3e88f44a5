"""Atlassian's catalog entry, on a scripted server that lists sites as others report of each version."""

import pytest

from keyspan.config.catalog import Catalog
from keyspan.config.file import ConnectionConfig
from keyspan.config.resolve import resolve
from keyspan.ipc.requests import Connect
from keyspan.model import Options, Secrets
from tests.support.assistant import refusal
from tests.support.server import READS, requiring, text_result, tool

SITES = {"id-1": "https://one.example.com", "id-2": "https://two.example.com"}
LISTINGS = {
    "v1": [{"id": id, "url": url, "name": id.title()} for id, url in SITES.items()],
    "v2": {"data": {"resources": [{"cloudId": id, "url": url} for id, url in SITES.items()]}},
}


def test_a_connection_saved_with_the_v1_url_is_still_atlassians(tmp_path):
    providers = Catalog(tmp_path).read()
    saved = {"jira": ConnectionConfig(url="https://mcp.atlassian.com/v1/mcp/authv2")}
    found = resolve("atlassian", Options(), saved, providers)
    assert (found.name, found.entry, found.provider_id) == ("jira", saved["jira"], "atlassian")
    assert resolve("atlassian", Options(), {}, providers).entry.url == "https://mcp.atlassian.com/v2/mcp"


@pytest.mark.parametrize("listing", LISTINGS)
def test_a_site_can_be_named_by_its_url(keyspan, servers, listing):
    lister = "getAccessibleAtlassianResources"
    server = servers(tools=[tool(lister), tool("executeRead", READS, schema=requiring("cloudId"))])
    server.on[lister] = text_result(LISTINGS[listing])
    options = Options(name="atlassian", provider="atlassian")
    keyspan.ask(Connect(server.url, options, Secrets(api_key="any-token"), space="id-1"))
    assistant = keyspan.assistant("atlassian")

    read = {"name": "listJiraProjects", "inputs": {}}
    assistant.call("executeRead", read | {"cloudId": SITES["id-1"]})
    for another in ({"cloudId": SITES["id-2"]}, {"inputs": {"cloudId": "id-2"}}):
        assert "names another space" in refusal(assistant.call("executeRead", read | another))
    assert server.calls("executeRead") == [read | {"cloudId": "id-1"}]
