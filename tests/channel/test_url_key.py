import pytest

from keyspan.errors import Problem
from keyspan.urls import split_key, with_key

URL = "https://example.com/mcp"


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
