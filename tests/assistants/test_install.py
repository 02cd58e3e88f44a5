import codecs
import json
import os
import stat

import pytest

from keyspan.assistants import ALL, find, plan_install, plan_uninstall, read_setup
from keyspan.errors import Problem
from keyspan.ipc.requests import Add
from keyspan.limits import Limits
from keyspan.model import Options
from keyspan.system.programs import executable
from tests.assistants.files import SAMPLE_URL, SAMPLES, backups, each_assistant, place, posix_only, servers

SAVED_AS = {
    "plain": lambda content: content,
    "windows": lambda content: codecs.BOM_UTF8 + content.replace(b"\n", b"\r\n"),
    "no last line end": bytes.rstrip,
}


@pytest.fixture
def hub(keyspan):
    control = keyspan.control()
    control.ask(Add(SAMPLE_URL, Options(name="demo")))
    return control


def install(hub, assistant, *targets):
    return plan_install(hub, find(assistant), targets or ["demo"])


@each_assistant
def test_the_rest_of_the_file_stays_byte_for_byte_and_no_secret_is_shown(hub, assistant):
    for save in SAVED_AS.values():
        original = save(SAMPLES[assistant].read_bytes())
        path = place(assistant, original)
        before = servers(assistant)

        plan = install(hub, assistant, "demo", ALL)
        assert path.read_bytes() == original
        applied = plan.apply()

        assert "PLAIN" not in plan.preview + repr(plan)
        assert executable("keyspan-bridge") in plan.preview
        assert applied.backup.read_bytes() == original
        assert list(servers(assistant).items())[:-2] == list(before.items())
        assert b"\r\n" not in original or b"\n" not in path.read_bytes().replace(b"\r\n", b"")
        plan_uninstall(find(assistant)).apply()
        assert path.read_bytes() == original


def test_each_assistant_gets_an_entry_in_its_own_shape(keyspan, hub):
    bridge, variables = executable("keyspan-bridge"), {"KEYSPAN_HOME": str(keyspan.home)}
    usual = {"command": bridge, "env": variables}
    shapes = {
        "claude-code": usual | {"type": "stdio"},
        "codex": usual | {"tool_timeout_sec": 900},
        "vscode": usual | {"type": "stdio"},
        "opencode": {"type": "local", "command": [bridge, "demo", "--as", "opencode"], "environment": variables},
        "goose": {"type": "stdio", "name": "demo", "enabled": True, "cmd": bridge, "envs": variables},
    }
    for assistant in SAMPLES:
        assert install(hub, assistant).apply().backup is None
        arguments = {} if assistant == "opencode" else {"args": ["demo", "--as", assistant]}
        assert servers(assistant) == {"demo": shapes.get(assistant, usual) | arguments}


@pytest.mark.parametrize("arguments", [["demo"], ["--as", "zed", "demo"], ["--as=zed", "demo"]], ids=str)
def test_an_entry_that_does_not_name_its_assistant_is_recognised_and_updated_in_place(keyspan, hub, arguments):
    install(hub, "cursor").apply()
    place("cursor", {"mine": servers("cursor")["demo"] | {"args": arguments}})
    setup = read_setup(find("cursor"))
    assert setup.serves("demo")
    assert not setup.dropped

    install(hub, "cursor").apply()

    assert {name: entry["args"] for name, entry in servers("cursor").items()} == {"mine": ["demo", "--as", "cursor"]}


def test_codex_outwaits_a_prompt_unless_the_user_has_set_its_time_limit(hub):
    install(hub, "codex").apply()
    assert servers("codex")["demo"]["tool_timeout_sec"] > Limits().held_wait

    path = find("codex").path
    path.write_text(path.read_text("utf-8").replace("tool_timeout_sec = 900", "tool_timeout_sec = 90"), "utf-8")
    install(hub, "codex").apply()
    assert servers("codex")["demo"]["tool_timeout_sec"] == 90


def test_installing_again_changes_nothing_and_keeps_what_the_user_added(hub):
    install(hub, "cline").apply()
    path = place("cline", {"mine": servers("cline")["demo"] | {"disabled": True}})
    before = path.read_bytes()

    plan = install(hub, "cline")
    plan.apply()

    assert (plan.preview, path.read_bytes(), backups(path)) == ("", before, [])
    assert "'mine' is switched off" in plan.warnings[0]


def test_another_servers_entry_is_never_overwritten(hub):
    place("cursor", {"demo": {"command": "other"}})

    plan = install(hub, "cursor")
    plan.apply()
    assert "'demo-2'" in plan.warnings[0]
    assert servers("cursor")["demo-2"]["args"] == ["demo", "--as", "cursor"]

    plan_uninstall(find("cursor"), ["demo"]).apply()
    assert servers("cursor") == {"demo": {"command": "other"}}


def test_another_homes_entry_is_left_to_it(keyspan, hub):
    theirs = {"command": executable("keyspan-bridge"), "args": ["demo"], "env": {"KEYSPAN_HOME": str(keyspan.folder)}}
    (keyspan.folder / "config.toml").touch()
    place("cursor", {"theirs": theirs})

    plan_uninstall(find("cursor")).apply()

    assert servers("cursor") == {"theirs": theirs}


def test_entry_names_are_short_and_suit_the_assistant(hub):
    hub.ask(Add(SAMPLE_URL + "2", Options(name="the_finance_team_at_work")))

    install(hub, "gemini", "the_finance_team_at_work").apply()

    assert {name: entry["args"] for name, entry in servers("gemini").items()} == {
        "the-finance-team-at": ["the_finance_team_at_work", "--as", "gemini"]
    }


def test_what_the_assistant_wrote_after_the_preview_is_kept(hub):
    path = place("claude-code")
    plan = install(hub, "claude-code")
    path.write_bytes(path.read_bytes().replace(b"412", b"413"))

    plan.apply()

    assert json.loads(path.read_bytes())["numStartups"] == 413
    assert "demo" in servers("claude-code")


def test_a_change_to_the_same_entry_after_the_preview_stops_it(hub):
    plan = install(hub, "cursor")
    place("cursor", {"demo": {"command": "other"}})

    with pytest.raises(Problem, match="just changed"):
        plan.apply()
    assert servers("cursor") == {"demo": {"command": "other"}}


@posix_only
def test_a_symlink_and_permissions_stay_and_the_backup_is_private(keyspan, hub):
    link = place("zed")
    real = link.rename(keyspan.user_home / "dotfiles.json")
    real.chmod(0o664)
    link.symlink_to(os.path.relpath(real, link.parent))

    backup = install(hub, "zed").apply().backup

    assert link.is_symlink()
    assert b"keyspan-bridge" in real.read_bytes()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (real, backup)] == [0o664, 0o600]
    assert backup.parent == link.parent


@posix_only
def test_a_read_only_file_is_left_alone(hub):
    path = place("cursor")
    path.chmod(0o444)

    with pytest.raises(Problem, match="read-only"):
        install(hub, "cursor").apply()
    assert (path.read_bytes(), backups(path)) == (SAMPLES["cursor"].read_bytes(), [])


@pytest.mark.parametrize(
    ("assistant", "content", "cause"),
    [
        ("cursor", '{\n "mcpServers": {\n  "a": {}\n  "b": {}\n }\n}', "line 4: Expecting ','"),
        ("cursor", "{\n “mcpServers”: {}\n}", "line 2: .* left double quotation mark"),
        ("cursor", "{}".encode("utf-16"), "line 1: it is not saved as UTF-8"),
        ("cursor", "[]", "does not hold its servers"),
        ("cursor", '{"mcpServers": []}', "does not hold its servers"),
        ("codex", "a = 1\n[mcp_servers.x\n", "line 2"),
        ("goose", "extensions:\n  a: 1\n\tb: 2\n", "line 3"),
        ("goose", "since: 2026-13-45\n", "a value that cannot be read"),
        ("goose", "extensions: &shared\n  a: {}\nother: *shared\n", "without changing something else"),
    ],
)
def test_a_file_that_cannot_be_edited_is_left_alone_with_the_cause(hub, assistant, content, cause):
    path = place(assistant, content)
    before = path.read_bytes()

    with pytest.raises(Problem, match=cause):
        install(hub, assistant).apply()
    assert (path.read_bytes(), backups(path)) == (before, [])


@pytest.mark.parametrize("indent", [2, None], ids=["indented", "on one line"])
def test_the_preview_of_a_large_file_is_short(hub, indent):
    projects = {f"/code/{number}": {"history": ["PLAIN-1"] * 5} for number in range(5000)}
    place("claude-code", json.dumps({"projects": projects, "mcpServers": {}, "more": projects}, indent=indent))

    preview = install(hub, "claude-code").preview

    assert len(preview) < 1000
    assert "PLAIN" not in preview
    assert "keyspan-bridge" in preview
