import pytest

from keyspan.errors import Problem
from keyspan.net.route import Route, split_password


@pytest.mark.parametrize(
    ("proxy", "no_proxy", "url", "is_used"),
    [
        ("http://proxy:3128", "", "https://example.com/mcp", True),
        ("http://proxy:3128", "", "http://localhost:8000/mcp", False),
        ("http://127.0.0.1:3128", "", "http://localhost:8000/mcp", True),
        ("http://proxy:3128", "other.org, .example.com", "https://mcp.example.com:8443/", False),
        ("http://proxy:3128", "example.com", "https://notexample.com/", True),
        ("http://proxy:3128", "*", "https://example.com/", False),
    ],
)
def test_which_requests_use_the_proxy(proxy, no_proxy, url, is_used):
    assert Route(proxy=proxy, no_proxy=no_proxy).proxy_for(url) == (proxy if is_used else None)


@pytest.mark.parametrize(
    ("typed", "parts"),
    [
        (" proxy:3128\n", ("http://proxy:3128", None)),
        ("http://ann:p%40ss@proxy:3128/", ("http://ann@proxy:3128", "p@ss")),
        ("https://ann@corp.example:p@ss@proxy", ("https://ann@corp.example@proxy", "p@ss")),
    ],
)
def test_a_proxys_password_is_taken_out_of_its_address(typed, parts):
    assert split_password(typed) == parts


@pytest.mark.parametrize("typed", ["socks5://proxy:1080", "http://ann:se#cret@proxy", "http://ann:12/cret@proxy", ""])
def test_what_is_not_an_http_proxy_is_refused_without_being_quoted(typed):
    with pytest.raises(Problem, match="not an HTTP proxy") as refusal:
        split_password(typed)
    assert "cret" not in str(refusal.value)
