"""A mistake in config.toml or the catalog stops only what it touches."""

import pytest

from keyspan.ipc.requests import Add, ChooseSpace, Diagnose, Revoke, Status
from keyspan.ipc.views import State
from keyspan.model import Options
from tests.support.assistant import MODERN, assert_works, refusal, text_of, wrapped

TYPO = '\n[connections.demo.rules]\nx = "alow"\n'


def append(keyspan, text):
    """Add to config.toml. Return what it was, and the number of its last line."""
    before = keyspan.config.read_text()
    keyspan.config.write_text(before + text)
    return before, (before + text).count("\n")


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
def test_a_mistyped_rule_stops_the_calls_of_its_connection_and_nothing_else(keyspan, add_server, restart):
    server, _ = add_server(), add_server(name="other")
    running = keyspan.assistant("demo")
    good, line = append(keyspan, TYPO)
    if restart:
        keyspan.restart_hub()

    for assistant in (running, keyspan.assistant("demo"), keyspan.assistant("demo", version=MODERN)):
        assert f"mistake on line {line}: 'alow'" in refusal(assistant.call("read"))
        assert "read" in assistant.tools()
    assert f"line {line}" in refusal(keyspan.assistant("--all").call(*wrapped("read")))
    assert running.result("ping") == {}
    assert text_of(keyspan.assistant("other").call("read")) == "ran"
    assert (server.calls("read"), keyspan.connection().state) == ([], State.MISCONFIGURED)
    assert [check.subject for check in keyspan.ask(Diagnose()) if not check.ok] == ["demo: settings"]

    keyspan.config.write_text(good)
    assert text_of(running.call("read")) == "ran"


@pytest.mark.parametrize("mistake", [TYPO, "\n[connections.demo\n"], ids=["one connection", "the whole file"])
def test_handshakes_and_revoke_work_on_a_hub_that_starts_on_a_mistake(keyspan, provider, mistake):
    keyspan.connect(provider)
    keyspan.stop_hub()
    _, line = append(keyspan, mistake)

    assistant = keyspan.assistant("demo")

    assert f"line {line}" in refusal(assistant.call("echo", {"text": "hi"}))
    assert assistant.result("ping") == {}
    assert "at the server" in keyspan.run("revoke", "demo").stderr
    assert provider.store.families[0].revoked


def test_rules_under_a_misspelt_name_stop_the_connection_that_they_were_meant_for(keyspan, guarded):
    append(keyspan, '\n[connections.demmo.rules]\nread = "deny"\n')
    assert "`connections.demmo` has no `url`" in refusal(keyspan.assistant("demo").call("read"))


def test_the_bridge_of_a_connection_that_was_never_valid_stays_until_it_is_corrected(keyspan, server):
    keyspan.ask(Status())
    good, _ = append(keyspan, f'\n[connections.new]\nurl = "{server.url}"\nway = "oath"\n')
    assistant = keyspan.assistant("new")
    assert "'oath'" in refusal(assistant.call("echo"))
    assert "'oath'" in keyspan.ask(Status()).notice

    keyspan.config.write_text(f'{good}\n[connections.new]\nurl = "{server.url}"\n')
    assert_works(assistant)
    assistant.notified("notifications/tools/list_changed")


def test_an_empty_provider_file_that_nothing_uses_stops_nothing_and_is_named(keyspan, guarded):
    (keyspan.home / "providers").mkdir()
    (keyspan.home / "providers/draft.toml").touch()
    assert text_of(keyspan.assistant("demo").call("read")) == "ran"
    assert "draft.toml has a mistake: it has no `url`" in keyspan.run("list").stderr
    assert "draft" not in keyspan.run("providers").stdout


class TestTheCatalogEntry:
    @pytest.fixture
    def entry(self, keyspan, provider):
        keyspan.add_to_catalog(provider)
        [path] = (keyspan.home / "providers").iterdir()
        return path

    def test_still_applies_to_its_url_with_a_query(self, keyspan, provider, entry):
        keyspan.connect(f"{provider.url}?read_only=true", space="team")
        assert "another space" in refusal(keyspan.assistant("demo").call("list_notes", {"space_id": "personal"}))

    @pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
    def test_is_missed_when_its_file_is_moved_away(self, keyspan, provider, entry, restart):
        keyspan.connect(provider, space="team")
        aside = entry.rename(keyspan.folder / "aside.toml")
        if restart:
            keyspan.restart_hub()
        assistant = keyspan.assistant("demo")

        assert "is gone" in refusal(assistant.call("list_notes", {"space_id": "personal"}))
        assert provider.calls("list_notes") == []

        aside.rename(entry)
        assert not assistant.call("list_notes").get("isError")

    def test_can_be_done_without_by_choice(self, keyspan, provider, entry):
        keyspan.connect(provider, space="team")
        entry.unlink()
        assert "keyspan add demo --provider none" in keyspan.connection().detail
        keyspan.run("add", "demo", "--provider", "none")
        assert_works(keyspan.assistant("demo"))

    def test_stops_its_connection_when_it_has_a_mistake(self, keyspan, provider, entry):
        keyspan.connect(provider, space="team")
        entry.write_text("titel = 'x'\n" + entry.read_text())
        assert "line 1" in refusal(keyspan.assistant("demo").call("list_notes"))


def test_a_missing_entry_that_was_chosen_by_name_stops_only_its_connection(keyspan, spaced, add_server):
    add_server(name="other")
    keyspan.ask(ChooseSpace("demo", "s1"))
    (keyspan.home / "providers/spaced.toml").unlink()
    assert "no provider 'spaced'" in refusal(keyspan.assistant("demo").call("read", {"space": "s2"}))
    assert text_of(keyspan.assistant("other").call("read")) == "ran"
    assert keyspan.ask(Revoke("demo")).complete


def test_a_token_that_the_doctor_deleted_does_not_come_back_with_its_connection(keyspan, provider, browser):
    keyspan.connect(provider)
    assistant = keyspan.assistant("demo")
    assert_works(assistant)
    keyspan.config.write_text(keyspan.config.read_text().partition("[connections")[0])
    keyspan.ask(Diagnose(fix=True))
    keyspan.ask(Add(provider.url, Options(name="demo")))
    browser.action = "deny"

    assert "needs a sign-in" in refusal(assistant.call("echo", {"text": "as the old user"}))
    assert len(provider.calls("echo")) == 1
