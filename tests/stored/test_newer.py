"""After a downgrade, data that a newer Keyspan wrote is refused and left as it is."""

import json
import sqlite3
from contextlib import closing

import pytest

from keyspan.auth.secrets.encrypted_file import EncryptedFile


def newer_text(path):
    one, two = {
        "config.toml": (b"version = 1", b"version = 2\nunheard-of = true"),
        "demo.toml": (b"title =", b"version = 2\nunheard-of = true\ntitle ="),
        "ledger.json": (b'"version": 1', b'"version": 2'),
        "secrets.enc": (b"keyspan-secrets 1", b"keyspan-secrets 2"),
    }[path.name]
    assert one in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(one, two))


def newer_database(path):
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA user_version = 2; ALTER TABLE lists RENAME TO unheard_of")


def newer_records(path):
    store = EncryptedFile(path.with_name("made-up.key"), path)
    for slot in json.loads(path.with_name("ledger.json").read_text())["slots"].values():
        store.set(slot["current"][0], json.dumps({"version": 2, "unheard-of": True}))


@pytest.mark.parametrize(
    ("name", "make_newer"),
    [
        ("config.toml", newer_text),
        ("providers/demo.toml", newer_text),
        ("ledger.json", newer_text),
        ("secrets.enc", newer_text),
        ("secrets.enc", newer_records),
        ("state.sqlite", newer_database),
    ],
)
def test_it_is_refused_and_untouched(keyspan, sample, name, make_newer):
    path = keyspan.home / name
    original = path.read_bytes()
    make_newer(path)
    newer = path.read_bytes()

    for command in (("call", "demo", "list_notes"), ("connect", "demo")):
        done = keyspan.run(*command, code=1)
        assert "newer Keyspan" in done.stdout + done.stderr
    keyspan.stop_hub()

    assert path.read_bytes() == newer
    path.write_bytes(original)
    sample.assert_nothing_is_lost()


@pytest.mark.parametrize("name", ["desktop.json", "assistants.json"])
def test_a_file_of_reminders_is_done_without_and_untouched(keyspan, sample, name):
    newer = json.dumps({"version": 2, "local": ["another shape"], "installed": ["another shape"]})
    (keyspan.home / name).write_text(newer)

    keyspan.run("install", "cursor", "keyed", "--yes")
    keyspan.stop_hub()

    assert (keyspan.home / name).read_text() == newer
