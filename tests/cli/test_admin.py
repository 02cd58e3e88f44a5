import json

from tests.support.installation import has_ended
from tests.support.waiting import wait_until


def test_the_hub_is_started_inspected_and_stopped(keyspan):
    assert json.loads(keyspan.run("hub", "status", "--json", code=1).stdout) == {"running": False, "pid": None}
    keyspan.run("hub", "stop")

    keyspan.run("hub", "start")
    pid = keyspan.json("hub", "status")["pid"]
    assert pid == keyspan.hub_pid()
    assert f"pid {pid}" in keyspan.run("hub", "status").stdout

    keyspan.run("hub", "stop")
    assert keyspan.hub_pid() is None
    wait_until(lambda: has_ended(pid))


def test_a_setting_is_set_read_and_unset(keyspan):
    keyspan.run("config", "set", "no-proxy", "localhost")
    assert keyspan.run("config", "get", "no-proxy").stdout == "localhost\n"
    assert "localhost" in keyspan.run("config", "get").stdout

    keyspan.run("config", "unset", "no-proxy")
    assert keyspan.run("config", "get", "no-proxy").stdout == ""
    assert keyspan.json("config", "get")["no-proxy"] is None


def test_a_path_is_taken_from_the_users_folder_not_the_hubs(keyspan):
    keyspan.forget_key_file()
    keyspan.control()

    keyspan.run("config", "set", "key-file", "my.key")

    assert keyspan.json("config", "get", "key-file") == str(keyspan.user_home / "my.key")
    assert (keyspan.user_home / "my.key").exists()


def test_the_proxy_password_is_read_unseen_and_never_shown(keyspan, terminal):
    keyspan.secrets.add("pass-0123456789")
    keyspan.run("config", "set", "proxy", "http://me@127.0.0.1:9")
    screen = terminal("config", "set", "proxy-password")

    screen.answer("password: ", "pass-0123456789")

    assert "pass-0123456789" not in screen.finish() + keyspan.run("config", "get").stdout
