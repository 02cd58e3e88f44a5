"""state.sqlite: saved lists, spaces, tool definitions and activity. Losing it loses no connection, rule or sign-in."""

import asyncio
import logging
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from keyspan.storage.files import TooNew

VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE lists (
    connection TEXT, url TEXT, method TEXT, flavour TEXT, checked REAL, result BLOB,
    PRIMARY KEY (connection, method, flavour)
);
CREATE TABLE spaces (connection TEXT PRIMARY KEY, url TEXT, spaces BLOB);
CREATE TABLE definitions (
    connection TEXT, tool TEXT, digest TEXT, read_only INTEGER, definition BLOB, PRIMARY KEY (connection, tool)
);
CREATE TABLE activity (
    id INTEGER PRIMARY KEY, time REAL, assistant TEXT, connection TEXT, space TEXT, tool TEXT,
    decision TEXT, duration_ms REAL, outcome TEXT
);
CREATE INDEX activity_by_connection ON activity (connection, id);
PRAGMA user_version = {VERSION};
COMMIT;
"""
_TABLES = "SELECT 1 FROM lists, spaces, definitions, activity LIMIT 0"
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_ONE_LIST = "connection = ? AND method = ? AND flavour = ?"  # The column `flavour` holds the client key.
_ACTIVITY_TEXT = "assistant || ' ' || space || ' ' || tool || ' ' || decision || ' ' || outcome"
_UNAFFECTED = "connections, rules and sign-ins are not affected."
_STARTS_AFRESH = (
    "Activity, saved lists and the history of tools start afresh, so a tool that has come to claim that it is "
    f"read-only will run unasked: check your connections' tools. Your {_UNAFFECTED}"
)
_MOST_UNSAVED = 10_000

Row = Sequence[Any]


class Database:
    """Runs all of Keyspan's SQL. Writes queue on one thread, and a failure is logged and never fails a call."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.was_missing = not path.exists() or (path.is_file() and not path.stat().st_size)
        self._notice = ""
        self._unsaved: list[tuple[str, list[Row]]] = []  # Writes that failed, as on a full disk, oldest first.
        self._write_error = ""
        self._lock = threading.Lock()
        self._writer = ThreadPoolExecutor(1, "database")
        try:
            try:
                self._sqlite = _open(path)
            except sqlite3.OperationalError as error:
                if _code(error) not in _NO_ROOM:
                    raise
                self._sqlite = _open(path, "EXCLUSIVE")  # This needs no shared-memory file, so no room on the disk.
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # SQLite's message may quote a garbled schema.
            if _is_damage(error) or _code(error) == sqlite3.SQLITE_ERROR:  # An unknown format, or a table is missing.
                self._replace_damaged_file()
            else:
                self._work_in_memory(error)

    @property
    def notice(self) -> str:
        """What to tell the user, if the file was lost or set aside, or cannot be used or written."""
        if not self._write_error:
            return self._notice
        what = f"{self.path} cannot be written ({self._write_error}). Check the disk."
        return f"{self._notice} {what} Until then, activity, lists and reviews of tools are in memory only.".strip()

    def note_loss(self) -> None:
        """Tell the user that the file, which should have been there, was missing."""
        self._notify(f"{self.path.name} was missing. {_STARTS_AFRESH}")

    def lists(self, connection: str, url: str, method: str) -> list[Row]:
        """Return the client key, time and result of each saved list."""
        query = "SELECT flavour, checked, result FROM lists WHERE connection = ? AND url = ? AND method = ?"
        return self.read(query, connection, url, method)

    def save_list(self, connection: str, url: str, method: str, client: str, checked: float, result: bytes) -> None:
        """Save a list for one kind of client."""
        self._write("REPLACE INTO lists VALUES (?, ?, ?, ?, ?, ?)", (connection, url, method, client, checked, result))

    def confirm_list(self, connection: str, method: str, client: str, checked: float) -> None:
        """Note that the server has given the same list again."""
        self._write(f"UPDATE lists SET checked = ? WHERE {_ONE_LIST}", (checked, connection, method, client))

    def age_lists(self, connection: str, method: str, seconds: float) -> None:
        """Make every client's list look older."""
        statement = "UPDATE lists SET checked = checked - ? WHERE connection = ? AND method = ?"
        self._write(statement, (seconds, connection, method))

    def delete_list(self, connection: str, method: str, client: str) -> None:
        """Delete one client's list."""
        self._write(f"DELETE FROM lists WHERE {_ONE_LIST}", (connection, method, client))

    def spaces(self, connection: str, url: str) -> bytes | None:
        """Return an account's spaces as JSON, if they have been listed."""
        return self._value("SELECT spaces FROM spaces WHERE connection = ? AND url = ?", connection, url)

    def save_spaces(self, connection: str, url: str, spaces: bytes) -> None:
        """Replace an account's spaces."""
        self._write("REPLACE INTO spaces VALUES (?, ?, ?)", (connection, url, spaces))

    def tool_digests(self, connection: str) -> list[Row]:
        """Return the name and digest of each tool as the user last knew it, and whether it was read-only."""
        return self.read("SELECT tool, digest, read_only FROM definitions WHERE connection = ?", connection)

    def definition(self, connection: str, tool: str) -> bytes | None:
        """Return a tool's definition as the user last knew it."""
        return self._value("SELECT definition FROM definitions WHERE connection = ? AND tool = ?", connection, tool)

    def save_definitions(self, connection: str, tools: list[tuple[str, str, bool, bytes]]) -> None:
        """Save each tool's name, digest, whether it is read-only, and definition."""
        self._write("REPLACE INTO definitions VALUES (?, ?, ?, ?, ?)", *((connection, *tool) for tool in tools))

    def last_activity_id(self) -> int:
        """Return the id of the newest row, or 0."""
        return next((row[0] for row in self.read("SELECT max(id) FROM activity")), 0) or 0

    def last_call(self, connection: str, except_decision: str) -> Row | None:
        """Return the time of a connection's newest call, and the assistant that made it."""
        query = "SELECT time, assistant FROM activity WHERE connection = ? AND tool != '' AND decision != ?"
        return next(iter(self.read(f"{query} ORDER BY id DESC LIMIT 1", connection, except_decision)), None)

    def add_activity(self, rows: list[Row], *, delete: list[int], delete_up_to: int) -> None:
        """Add rows in one statement. Row by row, the writing thread would take the interpreter lock for each."""
        columns = ", ".join(f"json_extract(value, '$[{index}]')" for index in range(len(rows[0])))
        self._write(f"REPLACE INTO activity SELECT {columns} FROM json_each(?)", [msgspec.json.encode(rows).decode()])
        statement = "DELETE FROM activity WHERE id <= ? OR id IN (SELECT value FROM json_each(?))"
        self._write(statement, (delete_up_to, msgspec.json.encode(delete).decode()))

    async def saved(self) -> bool:
        """Wait for the queued writes, and try again those that failed. Return whether all are in the file."""
        await asyncio.shield(asyncio.wrap_future(self._writer.submit(self._save)))
        return not self._write_error

    async def activity(
        self, connection: str | None, text: str, after: int | None, before: int | None, limit: int
    ) -> list[Row]:
        """Return the newest rows that match, with every earlier write included."""
        filters = {"connection = ?": connection, "id > ?": after, "id < ?": before}
        filters[f"instr(lower({_ACTIVITY_TEXT}), lower(?))"] = text or None
        used = {condition: value for condition, value in filters.items() if value is not None}
        query = f"SELECT * FROM activity WHERE {' AND '.join(['1', *used])} ORDER BY id DESC LIMIT ?"
        return await asyncio.wrap_future(self._writer.submit(self.read, query, *used.values(), limit))

    def forget(self, connection: str) -> None:
        """Delete all that is saved about an account but its activity. Blocks, so that no later read finds it."""
        for table in ("lists", "spaces", "definitions"):
            self._write(f"DELETE FROM {table} WHERE connection = ?", (connection,))
        self._writer.submit(lambda: None).result()

    def read(self, query: str, *values: object) -> list[Row]:
        """Run a query. It blocks, so it is for look-ups by key."""
        return self._run(lambda: [tuple(map(_verified, row)) for row in self._sqlite.execute(query, values)])

    def close(self) -> None:
        """Finish the queued writes, and close the file."""
        self._writer.submit(self._save)
        self._writer.shutdown()
        self._sqlite.close()

    def _value(self, query: str, *values: object) -> bytes | None:
        return next((row[0] for row in self.read(query, *values)), None)

    def _write(self, statement: str, *rows: Row) -> None:
        self._writer.submit(self._save, (statement, list(rows)))

    def _save(self, *writes: tuple[str, list[Row]]) -> None:
        """Make writes in order, after any that are still waiting because the file could not be written."""
        self._unsaved = [*self._unsaved, *writes][-_MOST_UNSAVED:]
        while self._unsaved:
            statement, rows = self._unsaved[0]
            stored = [tuple(map(_with_checksum, row)) for row in rows]
            self._run(partial(self._execute_many, statement, stored))
            if self._write_error:
                return
            del self._unsaved[0]

    def _execute_many(self, statement: str, rows: list[tuple[object, ...]]) -> list[Row]:
        try:
            self._sqlite.executemany(statement, rows)
            self._sqlite.commit()
            self._write_error = ""
        except sqlite3.OperationalError as error:
            self._write_error = str(error) if _code(error) in _NO_ROOM else ""
            raise
        return []

    def _run(self, work: Callable[[], list[Row]]) -> list[Row]:
        with self._lock:
            try:
                with self._sqlite:
                    return work()
            except sqlite3.DatabaseError as error:
                logging.warning("%s: %s", self.path.name, error)
                if _is_damage(error):
                    self._sqlite.close()
                    self._replace_damaged_file()
                return []

    def _replace_damaged_file(self) -> None:
        try:
            aside = self.path.replace(self.path.with_name(f"{self.path.name}.damaged-{int(time.time())}"))
            for companion in ("-wal", "-shm"):
                Path(f"{self.path}{companion}").unlink(missing_ok=True)
            self._sqlite = _open(self.path)
        except (OSError, sqlite3.DatabaseError) as error:
            self._work_in_memory(error)
        else:
            self._notify(f"{self.path.name} was damaged, and has been set aside as {aside.name}. {_STARTS_AFRESH}")

    def _work_in_memory(self, error: Exception) -> None:
        """Leave the file alone: a full disk or wrong permissions do not mean that it is damaged."""
        self._sqlite = _open(":memory:")
        self._notify(
            f"{self.path} cannot be used ({error}). Check the disk and the file's permissions, then run "
            f"`keyspan hub stop`. Until then, activity and reviews of tools are not saved; {_UNAFFECTED}"
        )

    def _notify(self, notice: str) -> None:
        self._notice = notice
        logging.warning(notice)


def _open(path: Path | str, locking: str = "NORMAL") -> sqlite3.Connection:
    with ExitStack() as on_failure:
        sqlite = on_failure.enter_context(closing(sqlite3.connect(path, check_same_thread=False)))
        sqlite.execute(f"PRAGMA locking_mode = {locking}")
        [version] = sqlite.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise TooNew(Path(path))
        if sqlite.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("its pages do not add up")
        sqlite.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
        sqlite.executescript(_TABLES if version else _SCHEMA)
        on_failure.pop_all()
        return sqlite


def _code(error: Exception) -> int | None:
    code: int | None = getattr(error, "sqlite_errorcode", None)
    return code and code & 0xFF


def _is_damage(error: Exception) -> bool:
    """Whether the file is damaged. An error with no code is a failed checksum, or text that is not UTF-8."""
    return _code(error) in (*_DAMAGE, None) and not isinstance(error, sqlite3.ProgrammingError)


def _with_checksum(value: object) -> object:
    """Prefix a blob with its checksum, since SQLite notices damage only to its own structure."""
    return _checksum(value) + value if isinstance(value, bytes | memoryview) else value


def _verified(value: object) -> object:
    if not isinstance(value, bytes):
        return value
    content = value[4:]
    if value[:4] != _checksum(content):
        raise sqlite3.DatabaseError("a checksum does not match")
    return content


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(4)
