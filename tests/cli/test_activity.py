from tests.support.waiting import wait_until


def test_log_shows_calls_oldest_first_and_can_be_narrowed(keyspan, demo):
    assistant = keyspan.assistant("demo")
    assistant.call("echo", {"text": "private words"})
    assistant.call("list_notes")

    wait_until(lambda: [row["tool"] for row in keyspan.json("log", "demo", "-n", "2")] == ["echo", "list_notes"])
    [_, row] = keyspan.run("log", "--search", "echo").stdout.splitlines()

    assert "test-assistant" in row
    assert "private" not in row


def test_a_setting_is_logged_when_it_changes_and_not_when_a_hub_first_sees_it(keyspan):
    keyspan.run("config", "set", "no-proxy", "example.com")

    logged = wait_until(lambda: [row["outcome"] for row in keyspan.json("log")])

    assert logged == ["setting no-proxy set to example.com"]


def test_follow_prints_each_new_row_once(keyspan, demo, terminal):
    screen = terminal("log", "--follow")
    screen.expect("demo")
    assistant = keyspan.assistant("demo")

    for tool, arguments in (("echo", {"text": "hi"}), ("list_notes", {})):
        assistant.call(tool, arguments)
        screen.expect(tool)
    screen.press("\x03")

    assert screen.finish().count("echo") == 1
