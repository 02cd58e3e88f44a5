import pytest
from msgspec.structs import replace

from keyspan.tray.connect.catalog import matches, unlisted

CATALOG = [
    replace(unlisted("https://mcp.wiki.example/mcp/"), title="Wiki", summary="Pages and notes"),
    replace(unlisted("https://notes.example/mcp"), title="Notes"),
]


@pytest.mark.parametrize(
    ("typed", "titles"),
    [
        ("", ["Notes", "Wiki"]),
        (" NOTES ", ["Notes", "Wiki"]),
        ("pages", ["Wiki"]),
        ("nothing like it", []),
        ("https://mcp.wiki.example/mcp", ["Wiki"]),
        ("https://notes.example/", ["notes.example", "Notes"]),
        ("https://me:secret@other.example/mcp", ["other.example"]),
    ],
)
def test_the_best_match_comes_first(typed, titles):
    assert [entry.title for entry in matches(CATALOG, typed)] == titles


def test_an_address_typed_without_its_scheme_means_https():
    assert [entry.url for entry in matches(CATALOG, "other.example/mcp")] == ["https://other.example/mcp"]
