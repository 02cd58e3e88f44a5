import pytest

from tests.assistants.files import SAMPLE_URL, SAMPLES, backups, place, servers
from tests.support.assistant import text_of

KEY = "PLAIN-2"


@pytest.fixture
def keyed(providers, issuers, keyspan):
    """A provider whose keys are in assistants' files, so only Keyspan's own folder is searched for them."""
    provider = providers(keys=[KEY, "PLAIN-3"])
    issuers.remove(provider)
    yield provider
    assert not [path for path in keyspan.home.rglob("*") if path.is_file() and b"PLAIN" in path.read_bytes()]


def entry(provider, key=KEY):
    return {"url": provider.url, "headers": {"Authorization": f"Bearer {key}"}}


def names(keyspan):
    return sorted(connection["name"] for connection in keyspan.json("list"))


def key_used(keyspan, provider, name):
    assert text_of(keyspan.assistant(name).call("echo", {"text": "hi"})) == "hi"
    return provider.seen("tools/call")[-1].headers["authorization"].removeprefix("Bearer ")


def test_one_server_in_every_assistant_becomes_one_connection_and_its_key_leaves_the_files(keyspan, keyed):
    paths = [place(name, sample.read_text("utf-8").replace(SAMPLE_URL, keyed.url)) for name, sample in SAMPLES.items()]

    done = keyspan.run("import", "--yes")

    assert names(keyspan) == ["wiki"]
    assert "PLAIN" not in done.stdout + done.stderr
    assert done.stderr.count("backup still holds the keys") == len(paths)
    for path in paths:
        [backup] = backups(path)
        assert (KEY in backup.read_text("utf-8"), KEY in path.read_text("utf-8")) == (True, False)
    assert all(found["entries"] == {"wiki": "wiki"} for found in keyspan.json("assistants"))
    assert servers("cline")["wiki"]["autoApprove"] == ["search"]
    assert servers("codex")["wiki"]["tool_timeout_sec"] == 90
    assert key_used(keyspan, keyed, "wiki") == KEY


def test_entries_are_swapped_only_on_request_and_importing_again_adds_nothing(keyspan, keyed):
    place("cursor", {"wiki": entry(keyed)})

    assert "still holds its keys" in keyspan.run("import", "cursor").stderr
    assert servers("cursor") == {"wiki": entry(keyed)}

    place("cursor", {"wiki": entry(keyed, "PLAIN-3")})
    keyspan.run("import", "cursor", "--swap")
    assert servers("cursor")["wiki"]["args"] == ["wiki", "--as", "cursor"]
    assert names(keyspan) == ["wiki"]
    assert key_used(keyspan, keyed, "wiki") == "PLAIN-3"


def test_a_dry_run_changes_nothing(keyspan):
    place("cursor")

    assert SAMPLE_URL in keyspan.run("import", "--dry-run", "--yes").stdout
    assert names(keyspan) == []


def test_a_dry_run_says_what_could_not_be_imported(keyspan):
    place("cursor", {"wiki": {"url": SAMPLE_URL.replace("//", f"//me:{KEY}@")}})

    assert "Its address holds a user name" in keyspan.run("import", "--dry-run").stderr


def test_a_key_in_the_url_goes_to_the_keychain(keyspan, keyed):
    path = place("cursor", {"wiki": {"url": f"{keyed.url}?token={KEY}"}})

    done = keyspan.run("import", "--yes")

    assert KEY not in done.stdout + done.stderr + path.read_text("utf-8")
    assert (keyspan.connection("wiki").url, keyspan.connection("wiki").state) == (
        f"{keyed.url}?token={{key}}",
        "connected",
    )


def test_two_keys_for_one_server_stay_two_connections(keyspan, keyed):
    place("cursor", {"Work Wiki": entry(keyed), "home": entry(keyed, "PLAIN-3")})

    keyspan.run("import", "cursor", "--yes")

    assert [key_used(keyspan, keyed, name) for name in ("work-wiki", "home")] == [KEY, "PLAIN-3"]
    assert servers("cursor")["Work Wiki"]["args"] == ["work-wiki", "--as", "cursor"]


def test_a_sign_in_is_shared_with_a_plain_entry_and_never_replaced_by_a_key(keyspan, keyed):
    keyspan.connect(keyed, "wiki")
    place("cursor", {"docs": {"url": keyed.url}, "wiki": entry(keyed)})

    keyspan.run("import", "cursor", "--yes")

    assert {name: found["args"] for name, found in servers("cursor").items()} == {
        "docs": ["wiki", "--as", "cursor"],
        "wiki": ["wiki-2", "--as", "cursor"],
    }
    assert key_used(keyspan, keyed, "wiki") != KEY


def test_a_server_is_recognised_however_its_address_is_spelled(keyspan):
    keyspan.run("add", "http://localhost:9/mcp?team=a", "--name", "notes")
    place("cursor", {"wiki": {"url": "http://LOCALHOST:9/mcp/?team=a"}})

    keyspan.run("import", "--yes")

    assert (names(keyspan), servers("cursor")["wiki"]["args"]) == (["notes"], ["notes", "--as", "cursor"])


def test_entries_that_spell_one_address_differently_share_a_connection(keyspan, keyed):
    place("cursor", {"wiki": entry(keyed)})
    place("lmstudio", {"wiki": entry(keyed) | {"url": f"{keyed.url}/"}})

    keyspan.run("import", "--yes")

    assert names(keyspan) == ["wiki"]


def test_two_accounts_are_not_mixed_up_between_assistants(keyspan, provider):
    keyspan.connect(provider, "work")
    for assistant in ("cursor", "lmstudio"):
        place(assistant, {"home": {"url": provider.url}, "work": {"url": provider.url}})

    keyspan.run("import", "--yes")

    for assistant in ("cursor", "lmstudio"):
        assert {name: found["args"] for name, found in servers(assistant).items()} == {
            "home": ["home", "--as", assistant],
            "work": ["work", "--as", assistant],
        }


def test_a_swapped_entry_keeps_nothing_of_how_it_reached_its_server(keyspan, keyed):
    own_state = {"oauth": {"tokens": {"access_token": "PLAIN-1"}}, "timeout": 90}
    client = {"oauthClient": {"clientId": "mine", "clientSecret": "PLAIN-4"}}
    nested = {"transport": {"type": "streamableHttp", **entry(keyed)}}
    place("cline", {"new": nested | own_state, "old": {"url": keyed.url, "transportType": "sse"} | client | own_state})

    assert "not carried over" not in keyspan.run("import", "--yes").stderr

    assert [sorted(found) for found in servers("cline").values()] == [["args", "command", "env", "timeout"]] * 2
    assert key_used(keyspan, keyed, "new") == KEY


def test_a_file_that_cannot_be_written_does_not_stop_the_other_swaps(keyspan, keyed):
    place("cursor", {"wiki": entry(keyed)}).chmod(0o444)
    place("lmstudio", {"wiki": entry(keyed)})

    assert "read-only" in keyspan.run("import", "--yes", code=1).stderr
    assert servers("lmstudio")["wiki"]["args"] == ["wiki", "--as", "lmstudio"]


def test_the_command_offered_for_swapping_later_names_only_what_was_imported(keyspan, keyed):
    place("cursor", {"Work Wiki": entry(keyed), "home": entry(keyed, "PLAIN-3")})

    assert "keyspan import cursor 'Work Wiki' --swap" in keyspan.run("import", "cursor", "Work Wiki").stderr


def test_ignored_tools_become_rules_and_other_flags_are_named(keyspan, provider):
    arguments = ["mcp-remote", provider.url, "--ignore-tool", "delete*", "--use-id-token"]
    place("claude-desktop", {"wiki": {"command": "npx", "args": arguments}})

    assert "--use-id-token is not carried over" in keyspan.run("import", "--yes").stderr
    assert keyspan.json("rule", "wiki") == {"delete*": "deny"}


def test_an_entry_whose_key_cannot_be_read_keeps_working_until_keyspan_has_one(keyspan, keyed):
    original = entry(keyed, "${input:key}")
    place("vscode", {"wiki": original})

    assert "lacks its key" in keyspan.run("import", "--yes").stderr
    assert servers("vscode") == {"wiki": original}

    keyspan.run("connect", "wiki", "--api-key", stdin=KEY)
    keyspan.run("import", "--yes")
    assert servers("vscode")["wiki"]["args"] == ["wiki", "--as", "vscode"]


def test_a_key_that_becomes_readable_is_taken_when_importing_again(keyspan, keyed):
    original = {"url": keyed.url, "headers": {"Authorization": "Bearer ${env:WIKI_KEY}", "X-Tenant-Key": "blue"}}
    place("cursor", {"wiki": original})

    assert "lacks its key" in keyspan.run("import", "--yes").stderr
    assert servers("cursor") == {"wiki": original}

    keyspan.run("import", "--yes", env={"WIKI_KEY": KEY})
    assert servers("cursor")["wiki"]["args"] == ["wiki", "--as", "cursor"]
    assert key_used(keyspan, keyed, "wiki") == KEY


def test_a_header_that_is_no_key_goes_beside_a_sign_in(keyspan, provider):
    place("vscode", {"wiki": {"url": provider.url, "headers": {"X-Toolsets": "repos"}}})

    assert "keyspan connect wiki" in keyspan.run("import", "--yes").stderr
    keyspan.run("connect", "wiki")

    assert provider.seen("tools/list")[-1].headers["x-toolsets"] == "repos"


def test_what_cannot_be_imported_stays_and_the_rest_goes_on(keyspan, keyed):
    refused = {"in-url": {"url": keyed.url.replace("//", f"//me:{KEY}@")}, "pasted": entry(keyed, f"{KEY}\x1b[0m")}
    place("cursor", refused | {"wiki": entry(keyed)})
    place("codex", "[broken")

    done = keyspan.run("import", "--yes", code=1)

    assert names(keyspan) == ["wiki"]
    assert servers("cursor").items() >= refused.items()
    assert done.stderr.count("was not imported") == 2
    assert "config.toml has a mistake on line 1" in done.stderr
    assert KEY not in done.stdout + done.stderr


def test_with_nowhere_to_keep_the_key_the_entry_is_not_swapped(keyspan, keyed):
    keyspan.forget_key_file()
    place("cursor", {"wiki": entry(keyed)})

    assert "key-file" in keyspan.run("import", "--yes", code=1).stderr
    assert servers("cursor") == {"wiki": entry(keyed)}


def test_a_mistyped_entry_gets_a_suggestion(keyspan):
    place("cursor")

    assert "Did you mean 'wiki'?" in keyspan.run("import", "cursor", "wikki", code=1).stderr
