import pytest
from msgspec.structs import replace

from keyspan.tray.dialogs.pickers import custom_provider, search_providers

CATALOG = [
    replace(custom_provider("https://mcp.wiki.example/mcp/"), title="Wiki", summary="Pages and notes"),
    replace(custom_provider("https://notes.example/mcp"), title="Notes"),
]


@pytest.mark.parametrize(
    ("typed", "titles"),
    [
        ("", ["Notes", "Wiki"]),
        (" NOTES ", ["Notes", "Wiki"]),
        ("pages", ["Wiki"]),
        ("nothing like it", []),
        ("https://mcp.wiki.example/mcp", ["Wiki"]),
        ("https://MCP.wiki.example:443/mcp", ["Wiki"]),
        ("https://notes.example/MCP", ["notes.example", "Notes"]),
        ("https://[", ["["]),
        ("https://notes.example/", ["notes.example", "Notes"]),
        ("https://me:secret@other.example/mcp", ["other.example"]),
    ],
)
def test_the_best_match_comes_first(typed, titles):
    assert [entry.title for entry in search_providers(CATALOG, typed)] == titles


def test_an_address_typed_without_its_scheme_means_https():
    assert [entry.url for entry in search_providers(CATALOG, "other.example/mcp")] == ["https://other.example/mcp"]


def test_a_provider_is_found_by_its_id():
    assert [entry.title for entry in search_providers([replace(CATALOG[0], id="kb"), CATALOG[1]], "KB")] == ["Wiki"]
