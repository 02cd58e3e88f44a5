import pytest

from tests.support.waiting import wait_until


def words(done):
    return " ".join(done.stdout.split())


def test_a_rule_with_conditions_is_listed_and_removed_only_with_them(keyspan, demo):
    conditions = "--for", "cursor", "--in", ".", "--when", "title=a=*"
    written = f"add_* allow for cursor in {keyspan.user_home} when title=a=*"
    keyspan.run("rule", "demo", "add_*", "allow", *conditions)

    assert words(keyspan.run("rule", "demo")) == f"TOOLS RULE CONDITIONS {written}"
    assert keyspan.json("rule", "demo") == {}
    assert written in keyspan.run("tools", "demo", "add_note").stdout
    for too_few in (), conditions[:2]:
        assert written in keyspan.run("rule", "demo", "add_*", "--remove", *too_few, code=1).stderr

    keyspan.run("rule", "demo", "add_*", "--remove", *conditions)
    assert "no rules" in keyspan.run("rule", "demo").stderr


def test_tools_says_which_rule_decides_for_an_assistant_in_a_folder(keyspan, demo):
    (keyspan.user_home / "project/docs").mkdir(parents=True)
    keyspan.run("rule", "demo", "add_*", "deny", "--for", "zed", "--in", "project")

    there = words(keyspan.run("tools", "demo", "--for", "zed", "--in", "project/docs"))

    assert f"add_note deny (add_* for zed in {keyspan.user_home / 'project'})" in there
    assert "add_note ask, 1 conditional" in words(keyspan.run("tools", "demo", "--for", "zed"))


def test_the_log_says_which_rule_decided(keyspan, demo):
    keyspan.run("rule", "demo", "add_note", "allow", "--when", "title=Draft*")

    keyspan.run("call", "demo", "add_note", '{"title": "Draft 1"}')
    keyspan.run("call", "demo", "add_note", '{"title": "Final"}', code=1)

    wait_until(lambda: "ok (rule: add_note allow when title=Draft*)" in words(keyspan.run("log")))
    assert [call["title"] for call in demo.calls("add_note")] == ["Draft 1"]


@pytest.mark.parametrize(
    "wrong",
    [["--when", "title"], ["--when", "=x"], ["--when", "a..b=x"], ["--when", "a=1", "--when", "a=2"], ["--in", ""]],
    ids=str,
)
def test_a_malformed_condition_sets_no_rule(keyspan, demo, wrong):
    keyspan.run("rule", "demo", "add_note", "allow", *wrong, code=2)

    assert "no rules" in keyspan.run("rule", "demo").stderr


def test_at_a_terminal_a_mistyped_argument_is_pointed_out(demo, terminal):
    assert "Did you mean 'title'?" in terminal("rule", "demo", "add_*", "deny", "--when", "titel=x").finish()
    assert "Note" not in terminal("rule", "demo", "add_*", "deny", "--when", "title=x").finish()
