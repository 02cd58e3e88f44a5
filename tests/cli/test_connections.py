import re

import pytest

from keyspan.demo.store import Account

URL = "http://127.0.0.1:9/mcp"


def test_an_empty_list_points_to_connect_on_stderr_only(keyspan):
    done = keyspan.run("list")

    assert (done.stdout, keyspan.json("list")) == ("", [])
    assert "keyspan connect" in done.stderr


def test_add_saves_without_the_network(keyspan, provider):
    assert "keyspan connect notes" in keyspan.run("add", provider.url, "--name", "notes").stderr

    assert [(found["name"], found["state"]) for found in keyspan.json("list")] == [("notes", "not signed in")]
    assert provider.requests == []


def test_list_shows_state_account_scopes_space_and_last_use(keyspan, demo):
    keyspan.assistant("demo").call("list_notes")

    header, row = keyspan.run("list").stdout.splitlines()

    shown = {
        "STATE": "connected",
        "ACCOUNT": "you@",
        "SCOPES": "mcp",
        "SPACE": "Team",
        "LAST USED": r"(just now|\d+ min ago) by test",
    }
    for heading, pattern in shown.items():
        assert re.match(pattern, row[header.index(heading) :])


def test_columns_line_up_under_wide_characters(keyspan, providers):
    provider = providers(accounts=[Account(id="a", email="a@example.com", spaces={"東京本社": "A", "12345678": "B"})])
    keyspan.add_to_catalog(provider)
    keyspan.connect(provider)

    assert keyspan.run("space", "demo").stdout.splitlines() == ["ID        NAME", "東京本社  A", "12345678  B"]


def test_colour_is_for_terminals_unless_the_user_says_no(keyspan, demo, terminal):
    plain, coloured = terminal("list", NO_COLOR="1"), terminal("list")

    assert "connected" in plain.finish()
    assert "connected" in coloured.finish()
    assert "\x1b[32mconnected" in coloured.raw
    assert "\x1b[3" not in plain.raw
    assert "\x1b" not in keyspan.run("list").stdout


def test_revoke_keeps_the_connection_and_remove_forgets_it(keyspan, demo):
    keyspan.run("revoke", "demo")
    assert demo.seen("/revoke")
    assert keyspan.json("list")[0]["state"] == "revoked"

    keyspan.run("remove", "demo")
    assert keyspan.json("list") == []


def test_the_catalog_and_a_servers_scopes_are_listed(keyspan, provider):
    keyspan.add_to_catalog(provider)

    assert [found["id"] for found in keyspan.json("providers", "demo NOTES")] == ["demo"]
    assert [found["id"] for found in keyspan.json("providers", provider.url)] == ["demo"]
    assert "busabase" in keyspan.run("providers").stdout
    assert "Read, change and share your notes" in keyspan.run("scopes", "demo").stdout


def test_a_space_is_listed_and_chosen(keyspan, demo):
    keyspan.run("space", "demo", "personal")

    assert {found["id"]: found["chosen"] for found in keyspan.json("space", "demo")} == {
        "personal": True,
        "team": False,
    }
    assert "personal" in keyspan.run("space", "demo", "nowhere", code=1).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["add", URL, "--api-key", "PLAIN"],
        ["add", URL, "--api-key=PLAIN"],
        ["connect", URL, "--header", "X-Key: PLAIN"],
        ["config", "set", "proxy-password", "PLAIN"],
    ],
)
def test_a_secret_given_as_an_argument_is_refused_and_not_echoed(keyspan, arguments):
    assert "PLAIN" not in keyspan.run(*arguments, code=2).stderr
    assert keyspan.hub_pid() is None


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["not a url"], 1, "URL"),
        ([URL, "--api-key"], 1, "The API key is missing"),
        ([URL, "--private-key", "absent.pem"], 1, "Cannot read absent.pem"),
        ([URL, "--api-key", "--oauth"], 2, "Choose one of"),
        ([URL, "--authorize-param", "prompt"], 2, "NAME=VALUE"),
        ([URL, "notes"], 2, "--name"),
    ],
)
def test_bad_input_names_its_cause_and_saves_nothing(keyspan, arguments, code, cause):
    assert cause in keyspan.run("add", *arguments, code=code).stderr
    assert keyspan.json("list") == []


def test_a_mistake_in_the_config_is_named_and_the_file_is_kept(keyspan):
    keyspan.config.write_text("version = 1\n[connections.demo\n")

    for arguments in (["list"], ["add", URL], ["config", "get"]):
        message = keyspan.run(*arguments, code=1).stderr
        assert message.startswith("Error:")
        assert "line 2" in message
    assert keyspan.config.read_text() == "version = 1\n[connections.demo\n"
