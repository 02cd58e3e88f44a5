import pytest

from keyspan.config.catalog import Provider
from keyspan.config.file import ConnectionConfig
from keyspan.config.resolve import resolve
from keyspan.errors import Problem
from keyspan.model import Options
from keyspan.urls import name_for

PROVIDERS = {"notes": Provider(title="Notes", url="https://mcp.notes.example/mcp/")}
SAVED = {
    "work": ConnectionConfig(url="https://tools.example/mcp", space="team"),
    "home": ConnectionConfig(url="https://tools.example/mcp"),
}


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://mcp.linear.app/mcp", "linear"),
        ("https://api.example.co.uk/mcp", "example"),
        ("http://localhost:8000/mcp", "local"),
        ("https://192.0.2.7/mcp", "server"),
        ("https://intranet/mcp", "intranet"),
    ],
)
def test_a_connection_is_named_after_its_host(url, name):
    assert name_for(url) == name


@pytest.mark.parametrize("target", ["notes", "Notes", "https://mcp.notes.example/mcp"])
def test_a_provider_is_found_by_id_or_url(target):
    config = resolve(target, Options(), SAVED, PROVIDERS)
    assert (config.name, config.provider_id) == ("notes", "notes")


def test_a_url_with_several_accounts_keeps_meaning_the_first():
    assert resolve("https://TOOLS.example:443/mcp/", Options(), SAVED, PROVIDERS).name == "work"


def test_a_second_account_inherits_nothing_but_the_server():
    assert resolve("work", Options(name="third"), SAVED, PROVIDERS).entry == ConnectionConfig(
        url="https://tools.example/mcp"
    )


def test_a_name_is_never_taken_from_another_server():
    assert resolve("https://work.example/mcp", Options(), SAVED, PROVIDERS).name == "work-2"
    with pytest.raises(Problem, match="taken by another server"):
        resolve("https://work.example/mcp", Options(name="work"), SAVED, PROVIDERS)


def test_a_password_in_a_url_is_refused_without_being_repeated():
    for url in (
        "https://me:hunter2@tools.example/mcp",
        "https://me:hunter2@tools.example/a b",
        "me:hunter2@tools.example",
    ):
        with pytest.raises(Problem) as raised:
            resolve(url, Options(), SAVED, PROVIDERS)
        assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("typed", "advised"),
    [
        ("127.0.0.1:8000/mcp", "http://127.0.0.1:8000/mcp"),
        ("localhost:8000", "http://localhost:8000"),
        ("[::1]:8000/mcp", "http://[::1]:8000/mcp"),
        ("example.com/mcp", "https://example.com/mcp"),
        ("ann:secret@example.com/mcp?key=secret", "https://…@example.com/mcp"),
    ],
)
def test_the_whole_url_is_advised_without_its_secrets(typed, advised):
    with pytest.raises(Problem) as refusal:
        resolve(typed, Options(), {}, {})
    assert refusal.value.remedy == f"Type it as: {advised}"
