"""A damaged state.sqlite is set aside with a message, and costs no connection, rule or sign-in."""

import random
import sqlite3
from contextlib import closing

import pytest

from keyspan.storage.database import Database
from tests.stored.sample import SAMPLES

PAGE = 4096
SOUND = (SAMPLES / "key-file" / "home" / "state.sqlite").read_bytes()
TABLES = ("lists", "spaces", "definitions", "activity")


def overwritten(start, patch):
    return SOUND[:start] + patch + SOUND[start + len(patch) :]


def noise(size):
    return random.Random(size).randbytes(size)


DAMAGED = {
    "header": overwritten(0, noise(100)),
    "inner pages": overwritten(PAGE, noise(3 * PAGE)),
    "cut short": SOUND[: 2 * PAGE + 100],
    "inside a saved list": SOUND.replace(b'"tools":[', b'"tools"\0\0'),
    "inside the saved spaces": SOUND.replace(b'"Personal"', b"\xff" * 10),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_it_is_set_aside_with_a_message(keyspan, sample, damage):
    (keyspan.home / "state.sqlite").write_bytes(DAMAGED[damage])

    assert "list_notes" in keyspan.assistant("demo").tools()
    sample.assert_nothing_is_lost()

    [aside] = keyspan.home.glob("state.sqlite.damaged-*")
    assert aside.name in keyspan.run("list").stderr
    assert "list_notes" in keyspan.run("log").stdout


@pytest.mark.parametrize("patch", [bytes(PAGE), noise(PAGE)], ids=["zeros", "noise"])
def test_no_damaged_page_goes_unnoticed_or_yields_a_wrong_row(tmp_path, patch):
    def rows_of(content, folder):
        folder.mkdir()
        (folder / "state.sqlite").write_bytes(content)
        with closing(Database(folder / "state.sqlite")) as database:
            return {row for table in TABLES for row in database.read(f"SELECT * FROM {table}")}, database.notice

    sound, _ = rows_of(SOUND, tmp_path / "sound")
    for start in range(0, len(SOUND), PAGE):
        rows, notice = rows_of(overwritten(start, patch), tmp_path / str(start))
        assert rows <= sound
        assert rows == sound or "set aside" in notice


def test_a_missing_table_is_damage(tmp_path):
    path = tmp_path / "state.sqlite"
    path.write_bytes(SOUND)
    with closing(sqlite3.connect(path)) as other:
        other.execute("DROP TABLE spaces")

    with closing(Database(path)) as database:
        assert "set aside" in database.notice


def test_a_mistaken_query_is_not_damage(tmp_path):
    (tmp_path / "state.sqlite").write_bytes(SOUND)

    with closing(Database(tmp_path / "state.sqlite")) as database:
        assert database.read("SELECT nonsense FROM lists") == database.read("SELECT ?") == []
        assert database.read("SELECT * FROM lists")


def test_one_that_cannot_be_opened_is_left_alone_and_done_without(keyspan, sample):
    path = keyspan.home / "state.sqlite"
    path.unlink()
    path.mkdir()

    sample.assert_nothing_is_lost()

    assert "cannot be used" in keyspan.run("list").stderr
    assert path.is_dir()
