import json

import pytest

from keyspan.assistants import find, plan_repair
from keyspan.demo.notes import READ_ONLY
from keyspan.model import ActionKind
from tests.assistants.files import backups, place, servers


@pytest.fixture
def installed(keyspan, provider):
    """The entry that Keyspan wrote for Cursor."""
    keyspan.connect(provider)
    place("cursor", {})
    keyspan.run("install", "cursor", "demo", "--yes")
    return servers("cursor")["demo"]


def failures(keyspan, *arguments):
    checks = json.loads(keyspan.run("doctor", *arguments, "--json", code=1).stdout)
    return {check["subject"]: check for check in checks if not check["ok"]}


def test_a_correct_set_up_passes_and_the_report_names_no_home_folder(keyspan, installed):
    report = keyspan.run("doctor").stdout

    assert "ok     Hub: " in report
    assert "ok     Cursor: demo: " in report
    assert str(keyspan.user_home) not in report


def test_an_entry_that_the_assistant_dropped_is_noticed_and_put_back(keyspan, installed):
    place("cursor", {"other": {"command": "other"}})

    assert "lost its entry for demo" in keyspan.run("assistants").stderr
    assert failures(keyspan)["Cursor: demo"]["fixable"]
    assert "fixed  Cursor: demo" in keyspan.run("doctor", "--fix").stdout
    assert servers("cursor") == {"other": {"command": "other"}, "demo": installed}


def test_a_repair_is_a_command_in_a_terminal_and_an_action_for_the_window(keyspan, installed):
    place("cursor", {})

    check = failures(keyspan)["Cursor: demo"]

    assert check["remedy"].endswith("run: keyspan doctor --fix")
    assert check["action"]["kind"] == ActionKind.REPAIR
    assert "doctor" not in check["advice"]


def test_an_entry_that_is_switched_off_is_pointed_out(keyspan, installed):
    place("cursor", {"demo": installed | {"disabled": True}})

    assert "switched off in Cursor" in keyspan.run("doctor").stdout


def test_the_window_can_preview_a_repair(keyspan, installed):
    place("cursor", {})

    plan = plan_repair(keyspan.control(), find("cursor"))
    assert '+    "demo": {' in plan.preview
    plan.apply()

    assert servers("cursor") == {"demo": installed}


def test_an_entry_that_the_user_renamed_or_gave_up_is_not_missed(keyspan, installed):
    place("cursor", {"notes": installed})
    keyspan.run("doctor")

    place("cursor", {})
    keyspan.run("uninstall", "cursor", "demo")
    keyspan.run("doctor")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"command": "keyspan-bridge"}, "not a full path"),
        ({"command": "/old place/bin/keyspan-bridge"}, "no longer there"),
        ({"env": {"KEYSPAN_HOME": "/old place/home"}}, "where there is none"),
    ],
)
def test_a_broken_entry_is_repaired_and_keeps_the_users_settings(keyspan, installed, change, cause):
    place("cursor", {"demo": installed | {"timeout": 5} | change})

    assert cause in failures(keyspan, "demo")["Cursor: demo"]["detail"]
    keyspan.run("doctor", "demo", "--fix")

    assert servers("cursor") == {"demo": installed | {"timeout": 5}}


def test_the_entry_of_a_removed_connection_is_taken_out(keyspan, installed):
    assert "keyspan uninstall cursor demo" in keyspan.run("remove", "demo").stderr

    assert "no connection named 'demo'" in failures(keyspan)["Cursor: demo"]["detail"]
    keyspan.run("doctor", "--fix")
    assert servers("cursor") == {}


def test_a_lost_entry_of_a_removed_connection_is_no_fault_and_is_forgotten(keyspan, installed):
    keyspan.run("remove", "demo")
    place("cursor", {})

    keyspan.run("doctor")
    keyspan.run("doctor", "--fix")

    assert (servers("cursor"), keyspan.run("assistants").stderr) == ({}, "")


def test_a_mistake_in_keyspans_own_config_costs_no_entry(keyspan, installed):
    keyspan.stop_hub()
    keyspan.config.write_text("[connections.demo")

    keyspan.run("doctor", "--fix", code=1)
    plan_repair(keyspan.control(), find("cursor")).apply()

    assert servers("cursor") == {"demo": installed}


def test_a_file_that_cannot_be_parsed_is_reported_and_not_touched(keyspan):
    path = place("zed", '{\n  "token": "PLAIN-1"\n  "a": 1\n}')

    report = keyspan.run("doctor", "--fix", code=1).stdout

    assert "FAILED Zed: ~" in report
    assert "line 3" in report
    assert "PLAIN" not in report
    assert backups(path) == []


def test_assistants_are_checked_even_if_the_hub_cannot_start(keyspan):
    (keyspan.home / "run").write_text("a file where a folder belongs")
    place("cursor", {"x": {"command": "keyspan-bridge", "args": ["--all"]}})

    assert failures(keyspan).keys() == {"Hub", "Cursor: x"}


def test_tools_past_an_assistants_limits_are_warned_of(keyspan, provider):
    for name in ["n" * 55, "n" * 56, *(f"tool_{number}" for number in range(100))]:
        provider.mcp.add_tool(lambda: "", name=name, annotations=READ_ONLY)
    keyspan.connect(provider)

    assert f"affects 1, such as '{'n' * 56}'" in keyspan.run("install", "cursor", "demo", "--yes").stderr
    assert "at most 100 tools" in keyspan.run("install", "windsurf", "demo", "--yes").stderr
    assert "at most" not in keyspan.run("install", "vscode", "demo", "--yes").stderr
    assert failures(keyspan).keys() == {"Cursor", "Windsurf"}
