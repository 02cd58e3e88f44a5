import pytest
from msgspec import Raw, json

from keyspan.guard.reads import looks_like_a_read
from keyspan.mcp.tools import Tool


def proposed(name, description="", parameters=None, **more):
    definition = {"name": name, "description": description, "inputSchema": {"properties": parameters or {}}, **more}
    return looks_like_a_read(Tool(Raw(json.encode(definition))))


@pytest.mark.parametrize(
    ("name", "description"),
    [
        ("list_invoices", ""),
        ("getHTTPRoute", ""),
        ("crm.contacts-search", ""),
        ("get_release", "Get a release. To change it, use update_release."),
        ("list_refs", "List branches, commits and releases."),
        ("printer_status", ""),
        ("forecast", "Returns tomorrow's weather."),
        ("forecast", "Use this tool to retrieve tomorrow's weather."),
        ("order_lines", "Order lines, oldest first.\n\nGET /orders/{id}/lines"),
    ],
)
def test_a_read_is_proposed(name, description):
    assert proposed(name, description)


@pytest.mark.parametrize(
    ("name", "description"),
    [
        ("frobnicate", ""),
        ("delete_list", ""),
        ("get_or_create_user", ""),
        ("find_and_merge", ""),
        ("setStatus", ""),
        ("shuffle_list", "Shuffles a playlist."),
        ("get_ticket", "Creates a ticket for the queue."),
        ("read_message", "Read a message and mark it as seen."),
        ("fetch_branch", "Fetch a branch, then merge it."),
        ("get_token", "A new token.\n\nPOST /tokens"),
        ("delete_row", "GET /rows/delete"),
        ("query", "Query the database with SQL."),
    ],
)
def test_a_write_or_an_unknown_tool_is_not_proposed(name, description):
    assert not proposed(name, description, {"query": {"type": "string"}})


@pytest.mark.parametrize(
    "parameters",
    [{"sql": {}}, {"dry_run": {}}, {"action": {"enum": ["list", "revoke"]}}, {"op": {"anyOf": [{"const": "close"}]}}],
    ids=str,
)
def test_a_parameter_can_show_a_write(parameters):
    assert proposed("list_keys", parameters={"action": {"enum": ["list", "get"]}})
    assert not proposed("list_keys", parameters=parameters)


def test_the_title_counts_and_annotations_do_not():
    assert not proposed("list_keys", title="Rotate keys")
    assert not proposed("frobnicate", annotations={"readOnlyHint": True})
    assert proposed("list_keys", annotations={"destructiveHint": True})


def test_a_malformed_definition_is_judged_by_what_can_be_read():
    assert proposed("list_keys", 7, {"action": {"enum": [None, 1]}, "mode": True}, title=[])
    assert not proposed("")
