import pytest

from keyspan.errors import Problem
from keyspan.urls import is_secure, same_server, split_key, with_key

URL = "https://example.com/mcp"


@pytest.mark.parametrize("url", ["https://example.test/", "http://localhost:1/", "http://127.0.0.2/", "http://[::1]/"])
def test_https_and_loopback_are_secure(url):
    assert is_secure(url)


@pytest.mark.parametrize(
    "url",
    [
        "http://example.test/",
        "http://localhost.example.test/",
        "http://localhost@example.test/",
        "https://",
        "http://[",
    ],
)
def test_other_addresses_are_not(url):
    assert not is_secure(url)


@pytest.mark.parametrize(
    ("other", "same"),
    [
        (f"{URL}/", True),
        ("https://EXAMPLE.com:443/mcp", True),
        ("https://example.com:8443/mcp", False),
        ("https://example.com/MCP", False),
        (f"{URL}?team=a", False),
    ],
)
def test_one_server_can_be_spelled_in_several_ways(other, same):
    assert same_server(URL, other) == same


@pytest.mark.parametrize(
    ("query", "kept", "key"),
    [
        ("api_key=short", "api_key={key}", "short"),
        ("tools=a,b&exaApiKey=a%2Bb%3D&x", "tools=a,b&exaApiKey={key}&x", "a+b="),
        ("ACCESS_TOKEN=abc", "ACCESS_TOKEN={key}", "abc"),
        ("key=0123456789ab", "key={key}", "0123456789ab"),
    ],
)
def test_a_key_leaves_the_url_and_goes_back_as_it_was(query, kept, key):
    assert split_key(f"{URL}?{query}") == (f"{URL}?{kept}", key)
    assert with_key(f"{URL}?{kept}", key) == f"{URL}?{query}"


@pytest.mark.parametrize(
    "query",
    ["auth=oauth", "project_key=ENGINEERING_TEAM", "key=P1", "max_tokens=1000", "author=someone12345", "token={key}"],
)
def test_a_setting_stays(query):
    assert split_key(f"{URL}?{query}") == (f"{URL}?{query}", None)


@pytest.mark.parametrize("query", ["token=a&secret=b", "token={key}&secret=b"])
def test_two_keys_are_refused(query):
    with pytest.raises(Problem, match="more than one key"):
        split_key(f"{URL}?{query}")
