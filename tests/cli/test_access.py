from keyspan.model import Choice
from tests.support.waiting import PATIENCE


def rows(done):
    return [" ".join(line.split()) for line in done.stdout.splitlines()[1:]]


def test_an_assistants_own_access_is_set_shown_and_removed(keyspan, demo):
    cursor = keyspan.assistant("demo", "--as", "cursor")
    keyspan.run("access", "demo", "trust", "--for", "Cursor")

    own, others = rows(keyspan.run("access", "demo", "off"))

    assert (own.split()[:2], others.split()[:3]) == (["cursor", "trust"], ["all", "others", "off"])
    assert keyspan.json("access", "demo") == {"access": "off", "access_for": {"cursor": "trust"}}
    assert not cursor.call("add_note", {"title": "Plan"}).get("isError")
    assert rows(keyspan.run("access", "demo", "--for", "cursor", "--remove"))[0].startswith("cursor (default) off")
    assert cursor.tools() == {}


def test_tools_says_what_one_assistants_access_refuses(keyspan, demo):
    keyspan.run("access", "demo", "read", "--for", "zed")

    assert "add_note deny (access is read)" in "\n".join(rows(keyspan.run("tools", "demo", "--for", "zed")))
    assert keyspan.json("tools", "demo", "add_note")["rule"] == "ask"


def test_a_mistyped_assistant_is_pointed_out_and_wrong_usage_changes_nothing(keyspan, demo):
    assert "Did you mean 'cursor'?" in keyspan.run("access", "demo", "--for", "cursr").stderr
    for wrong in (["none"], ["off", "--for", ""], ["--remove"], ["off", "--for", "zed", "--remove"]):
        keyspan.run("access", "demo", *wrong, code=2)
    assert keyspan.json("access", "demo") == {"access": "ask", "access_for": {}}


def test_a_grant_is_listed_and_ended(keyspan, demo, approver):
    cursor = keyspan.assistant("demo", "--as", "cursor")
    approver.decide(cursor.start_call("add_note", {"title": "One"}), Choice.SESSION)
    [grant] = keyspan.json("grants")
    assert rows(keyspan.run("grants")) == [f"{grant['id']} Cursor demo add_note (write) the assistant exits"]

    keyspan.run("grants", "--end", grant["id"])

    second = cursor.start_call("add_note", {"title": "Two"})
    approver.answer(Choice.DENY)
    assert second.result(PATIENCE)["result"]["isError"]
    assert "Nothing is allowed" in keyspan.run("grants").stderr
    keyspan.run("grants", "--end", grant["id"], code=1)


def test_a_pause_refuses_calls_across_a_restart_until_it_is_resumed(keyspan, demo):
    assert "keyspan resume demo" in keyspan.run("pause", "demo").stderr
    keyspan.stop_hub()

    assert keyspan.json("list")[0]["state"] == "paused"
    assert "paused" in keyspan.run("call", "demo", "list_notes", code=1).stderr
    assert "paused" in keyspan.run("tools", "demo").stderr
    keyspan.run("resume", "demo")
    keyspan.run("call", "demo", "list_notes")


def test_resuming_one_connection_says_so_if_everything_is_still_paused(keyspan, demo):
    keyspan.run("pause")

    said = keyspan.run("resume", "demo", code=1).stderr

    assert "stays paused" in said
    assert said.endswith("run: keyspan resume\n")
    keyspan.run("call", "demo", "list_notes", code=1)
    keyspan.run("resume")
    keyspan.run("call", "demo", "list_notes")


def test_a_further_space_is_allowed_listed_and_taken_back(keyspan, demo):
    call = "call", "demo", "list_notes", '{"space_id": "personal"}'
    keyspan.run("space", "demo", "Personal", "--also")

    assert keyspan.json(*call)["structuredContent"]["space"] == "personal"
    assert "ALSO ALLOWED" in keyspan.run("space", "demo").stdout
    keyspan.run("space", "demo", "personal", "--remove")
    keyspan.run(*call, code=1)
    keyspan.run("space", "demo", "personal", "--remove", code=1)
