import json

import pytest

from keyspan.assistants import find, read_setup
from keyspan.model import AuthMethod, Options, Secrets
from tests.assistants.files import SAMPLE_URL, each_assistant, place

pytestmark = pytest.mark.usefixtures("keyspan")


def remote(assistant, entry):
    place(assistant, {"wiki": entry} if isinstance(entry, dict) else entry)
    [found] = read_setup(find(assistant)).remotes
    return found


def mcp_remote(*arguments, **variables):
    return remote("cursor", {"command": "npx", "args": ["-y", "mcp-remote", SAMPLE_URL, *arguments], "env": variables})


@each_assistant
def test_the_remote_entry_is_told_from_the_local_ones(assistant):
    found = remote(assistant, None)

    assert (found.name, found.url, found.notes) == ("wiki", SAMPLE_URL, ())
    assert found.secrets == Secrets(headers={"Authorization": "Bearer PLAIN-2"})
    assert "PLAIN" not in repr(found)


@pytest.mark.parametrize(
    "words",
    [
        ["npx", "mcp-remote@0.18.3", SAMPLE_URL],
        ["/opt/node 20/bin/mcp-remote", SAMPLE_URL],
        ["C:\\npm\\mcp-remote.cmd", SAMPLE_URL],
        ["cmd", "/c", "npx", "-y", "mcp-remote", SAMPLE_URL],
        ["npx", "-p", "mcp-remote@latest", "mcp-remote", SAMPLE_URL],
        ["npm", "exec", "mcp-remote", "--", SAMPLE_URL],
        ["bash", "-lc", f"npx -y mcp-remote '{SAMPLE_URL}'"],
        ["npx", "mcp-remote", "--header", "A:b", SAMPLE_URL],
        ["npx", "mcp-remote", "--debug", SAMPLE_URL],
    ],
)
def test_mcp_remote_is_found_however_it_is_run(words):
    assert remote("cursor", {"command": words[0], "args": words[1:]}).url == SAMPLE_URL


def test_flags_become_options_secrets_and_rules(keyspan):
    headers = keyspan.user_home / "headers.txt"
    headers.write_text("# tenant\r\nX-Tenant: ${TENANT}\r\n")

    found = mcp_remote(
        *("4000", "--header-file", str(headers), "--resource", "api://wiki", "--ignore-tool", "delete*"),
        *("--static-oauth-client-info", json.dumps({"client_id": "mine", "client_secret": "${SECRET}"})),
        *("--static-oauth-client-metadata", json.dumps({"scope": "read write"})),
        *("--authorization-server", "http://127.0.0.1:9", "--authorize-param", "prompt=a=b"),
        SECRET="s3",
        TENANT="blue",
    )

    assert found.options == Options(
        way=AuthMethod.OAUTH,
        scopes=["read", "write"],
        client_id="mine",
        redirect_uri="http://localhost:4000/oauth/callback",
        resource="api://wiki",
        issuer="http://127.0.0.1:9",
        authorize_params={"prompt": "a=b"},
    )
    assert found.secrets == Secrets(headers={"X-Tenant": "blue"}, client_secret="s3")
    assert (found.hidden_tools, found.notes) == (("delete*",), ())


def test_a_registered_client_with_no_port_keeps_the_one_that_mcp_remote_derives():
    found = mcp_remote("--static-oauth-client-info", '{"client_id": "mine"}', "--header", "X-A: b", "--resource", "a:b")

    assert found.options.redirect_uri == "http://localhost:32611/oauth/callback"


def test_what_cannot_be_carried_over_is_named_without_its_value():
    found = mcp_remote(
        *("--transport", "sse-only", "--use-id-token", "--from-the-future=PLAIN", "--header-command", "echo PLAIN"),
        *("--static-oauth-client-metadata", '{"logo_uri": "PLAIN"}'),
        HTTPS_PROXY="PLAIN",
    )

    assert [note.partition(" is not carried over")[0] for note in found.notes] == [
        "--transport",
        "--use-id-token",
        "--from-the-future",
        "--header-command",
        "logo_uri in --static-oauth-client-metadata",
        "The variable HTTPS_PROXY",
    ]
    assert "PLAIN" not in str(found.notes)
    assert found.lacks_key


@pytest.mark.parametrize(
    ("assistant", "value", "expected"),
    [
        ("cursor", "${env:WIKI_KEY}", "k3y"),
        ("claude-code", "${UNSET_KEY:-other}", "other"),
        ("opencode", "{env:WIKI_KEY}", "k3y"),
        ("gemini", "$WIKI_KEY", "k3y"),
        ("cursor", "pa$WIKI_KEY", "pa$WIKI_KEY"),
        ("cursor", "${env:UNSET_KEY}", None),
        ("vscode", "${input:wiki-key}", None),
        ("opencode", "{file:~/key}", None),
    ],
)
def test_variables_are_filled_in_as_the_assistant_would(monkeypatch, assistant, value, expected):
    monkeypatch.setenv("WIKI_KEY", "k3y")

    found = remote(assistant, {"url": SAMPLE_URL, "headers": {"X-Key": value}})

    assert found.secrets.headers.get("X-Key") == expected
    assert found.lacks_key == bool(found.notes) == (expected is None)


def test_codex_names_the_variables_that_hold_its_keys(monkeypatch):
    monkeypatch.setenv("WIKI_KEY", "k3y")
    entry = f'url = "{SAMPLE_URL}"\nbearer_token_env_var = "WIKI_KEY"\nenv_http_headers = {{ X-Key = "WIKI_KEY" }}'

    found = remote("codex", f"[mcp_servers.wiki]\n{entry}")

    assert found.secrets.headers == {"Authorization": "Bearer k3y", "X-Key": "k3y"}


def test_an_assistants_own_oauth_client_is_carried_over():
    found = remote("cursor", {"url": SAMPLE_URL, "auth": {"CLIENT_ID": "mine", "CLIENT_SECRET": "s3", "scopes": ["a"]}})

    assert (found.options, found.secrets) == (Options(client_id="mine", scopes=["a"]), Secrets(client_secret="s3"))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"callbackPort": 8123}, "http://localhost:8123/callback"),
        ({"redirectUri": "http://localhost:7777/back"}, "http://localhost:7777/back"),
        ({"callback_port": 8123, "callback_url": "http://127.0.0.1/callback/x"}, "http://127.0.0.1:8123/callback/x"),
        ({"callback_url": "http://127.0.0.1/callback/x"}, "http://127.0.0.1:27625/callback/x"),
        ({"redirectUri": None}, None),
    ],
)
def test_that_client_keeps_its_redirect_uri(settings, expected):
    found = remote("cursor", {"url": SAMPLE_URL, "oauth": {"clientId": "mine", **settings}})

    assert (found.options.redirect_uri, found.notes) == (expected, ())


def test_a_client_can_be_in_the_entry_itself_with_its_secret_elsewhere():
    found = remote("goose", {"uri": SAMPLE_URL, "client_id": "mine", "client_secret_key": "WIKI", "scopes": ["a"]})

    assert (found.options, found.lacks_key) == (Options(client_id="mine", scopes=["a"]), True)


def test_a_command_that_fetches_a_key_is_named():
    found = remote("codex", f'[mcp_servers.wiki]\nurl = "{SAMPLE_URL}"\nhttp_headers_helper = "print-key"')

    assert found.lacks_key
    assert found.notes[0].startswith("http_headers_helper is not carried over")


@pytest.mark.parametrize(
    "url", [f"{SAMPLE_URL}?token=PLAIN&secret=PLAIN", "http://me:PLAIN@127.0.0.1:9/", "${UNSET_URL}", "http://["]
)
def test_an_address_that_holds_a_password_or_two_keys_or_is_none_is_a_problem(url):
    found = remote("cursor", {"url": url})

    assert found.problem
    assert "PLAIN" not in repr(found)


def test_entries_of_any_shape_are_passed_over():
    place("cursor", {"a": None, "b": "text", "c": [], "d": {"command": 1, "args": {}}, "e": {"command": [], "env": 1}})

    setup = read_setup(find("cursor"))

    assert (setup.remotes, setup.entries, setup.problem) == ((), (), "")
