"""Has the real product make the sample homes: `pytest tests/stored/make_samples.py`.

Once a format is released, its samples stand for users' data and never change. A new version gets a new folder.
"""

import json
import shutil
from pathlib import Path

from keyspan.ipc.requests import Answer, Connect, Role, SetRules, SetSetting
from keyspan.model import AuthMethod, Choice, Options, Rule, Secrets
from tests.stored.sample import API_KEY, SAMPLES, TENANT, USER_HOME
from tests.support.waiting import PATIENCE


def test_make_the_key_file_sample(server, keyspan, monkeypatch):
    monkeypatch.delenv("BROWSER")
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", "unix:abstract=keyspan-no-such-bus")
    monkeypatch.setenv("XDG_CURRENT_DESKTOP", "GNOME")
    keyspan.forget_key_file()
    keyspan.ask(SetSetting("key-file", "made-up.key"))
    use(keyspan, server)
    keyspan.run("install", "cursor", "demo", "--yes")

    home = keep("key-file", keyspan, server)

    reminders = home / "assistants.json"
    reminders.write_text(reminders.read_text().replace(str(keyspan.user_home), USER_HOME))


def test_make_the_keychain_sample(server, keyspan, keychain):
    from keyring.backends.SecretService import Keyring

    use(keyspan, server)

    home = keep("keychain", keyspan, server, "desktop.json", "state.sqlite")

    items = Keyring().get_preferred_collection().get_all_items()
    entries = [(item.get_attributes(), item.get_secret().decode()) for item in items]
    write(home.with_name("keychain.json"), [[names["service"], names["username"], text] for names, text in entries])


def use(keyspan, server):
    server.keys.append(API_KEY)
    server.auth_server.lifetime = 300
    keyspan.add_to_catalog(server)
    keyspan.connect(server, space="team")
    secrets = Secrets(api_key=API_KEY, headers={"X-Tenant": TENANT})
    keyspan.ask(Connect(server.url, Options(name="keyed", way=AuthMethod.KEY), secrets, space="personal"))
    keyspan.ask(SetRules("demo", {"delete_*": Rule.DENY}))
    assistant, approver = keyspan.assistant("demo"), keyspan.control(Role.APPROVER)
    assistant.tools()
    assistant.call("list_notes")
    writing = assistant.start_call("stamp")
    approver.ask(Answer(approver.approval().id, Choice.ALWAYS))
    writing.result(PATIENCE)
    assistant.close()


def keep(name, keyspan, server, *left_out):
    keyspan.stop_hub()
    shutil.rmtree(SAMPLES / name, ignore_errors=True)
    ignored = shutil.ignore_patterns("run", "logs", "*.lock", *left_out)
    home = Path(shutil.copytree(keyspan.home, SAMPLES / name / "home", ignore=ignored))
    [client], [token] = server.store.clients, server.store.by_refresh_token
    write(home.with_name("issued.json"), {"client_id": client, "refresh_token": token})
    return home


def write(path, content):
    path.write_text(json.dumps(content, indent=2) + "\n")
