import re

import pytest

from keyspan.config.catalog import Catalog, provider_id
from keyspan.errors import Problem
from keyspan.ipc.requests import Connect
from keyspan.model import Options

URL = 'url = "https://example.com/mcp"\n'


def read(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.toml").write_bytes(text.encode())
    return Catalog(folder).read()


def test_every_shipped_entry_is_described_and_found_by_its_url(tmp_path):
    providers = read(tmp_path)
    assert {"bucky", "buzzabout", "busabase", "github", "deepwiki"} <= providers.keys()
    for name, provider in providers.items():
        assert provider.summary
        assert provider.url.startswith("https://")
        assert provider_id(providers, None, provider.url) == name


def test_an_entry_applies_by_url_however_it_is_typed_or_by_choice(tmp_path):
    providers = read(tmp_path)
    assert provider_id(providers, None, "https://MCP.buzzabout.ai:443/mcp") == "buzzabout"
    assert provider_id(providers, None, "https://busabase.example/api/mcp") is None
    assert provider_id(providers, "Busabase", "https://busabase.example/api/mcp") == "busabase"
    with pytest.raises(Problem, match="Did you mean 'busabase'"):
        provider_id(providers, "busabse", "https://example.com")


def test_a_users_entry_replaces_a_shipped_one_by_id_or_by_url(tmp_path):
    providers = read(tmp_path, Linear=URL, mine='url = "https://mcp.notion.com/mcp"')
    assert providers["linear"].url == "https://example.com/mcp"
    assert provider_id(providers, None, "https://mcp.notion.com/mcp") == "mine"


def test_a_file_saved_by_notepad_with_a_pasted_url_is_read(tmp_path):
    (tmp_path / "Mine.TOML").write_bytes('\ufeffsummary = "Café"\r\nurl = " https://example.com/mcp "\r\n'.encode())
    provider = read(tmp_path)["mine"]
    assert (provider.title, provider.summary, provider.url) == ("Mine", "Café", "https://example.com/mcp")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('title = "Mine"', "no `url`"),
        ('url = "http://example.com"', "Plain HTTP"),
        (URL + 'other-urls = ["http://example.com"]', "line 2.*Plain HTTP"),
        (URL + "default_scopes = []", "Did you mean 'default-scopes'"),
        (URL + 'ways = ["token"]', "oauth, key, client-credentials"),
        (URL + '[key]\nheader = "X-Key: "', "not a header's name"),
        (URL + "[tokens]\nidle-days = 0", "idle-days"),
        (URL + "[tokens]\nmax-days = inf", "max-days"),
        (URL + "[spaces]\ntool = 'a'\nargument = 'b'\nambiguity = '('", "regular expression"),
        (URL + "title = Mine", "line 2"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, text, cause):
    (tmp_path / "mine.toml").write_text(text)
    (catalog := Catalog(tmp_path)).read()
    assert re.search(f"mine.toml.*{cause}", str(catalog.mistakes["mine"]))


def test_a_provider_that_takes_only_keys_says_so_before_any_tab(keyspan, provider, browser):
    (keyspan.home / "providers").mkdir()
    read(keyspan.home / "providers", mine=URL + 'ways = ["key"]')
    with pytest.raises(Problem, match="--api-key"):
        keyspan.ask(Connect(provider.url, Options(provider="mine")))
    assert not browser.tabs
