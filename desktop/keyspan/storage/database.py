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
from pathlib import Path
from typing import Any

from keyspan.config.documents import too_new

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
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_SPARED = "connections, rules and sign-ins are not affected."

Row = Sequence[Any]


class Database:
    """Writes queue up on one thread, off every call's path. A failure is logged, and never fails a call."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notice = ""
        """What to tell the user, if the file has been set aside or cannot be used."""
        self._lock = threading.Lock()
        self._writer = ThreadPoolExecutor(1, "database")
        try:
            self._sqlite = _open(path)
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # SQLite's message may quote a garbled schema.
            if _is_damage(error) or _code(error) == sqlite3.SQLITE_ERROR:  # An unknown format, or a table is missing.
                self._start_afresh()
            else:
                self._do_without(error)

    def read(self, query: str, *values: object) -> list[Row]:
        """Blocks, so it is for look-ups by key."""
        return self._run(lambda: [tuple(map(_unsealed, row)) for row in self._sqlite.execute(query, values)])

    async def search(self, query: str, *values: object) -> list[Row]:
        """Sees every write made before it."""
        return await asyncio.wrap_future(self._writer.submit(self.read, query, *values))

    def write(self, statement: str, *rows: Row) -> None:
        sealed = (tuple(map(_sealed, row)) for row in rows)
        self._writer.submit(self._run, lambda: self._sqlite.executemany(statement, sealed).fetchall())

    def forget(self, connection: str) -> None:
        """Drop what was learnt about one account, but for its activity. Blocks, so that no later read finds it."""
        for table in ("lists", "spaces", "definitions"):
            self.write(f"DELETE FROM {table} WHERE connection = ?", (connection,))
        self._writer.submit(lambda: None).result()

    def close(self) -> None:
        self._writer.shutdown()
        self._sqlite.close()

    def _run(self, work: Callable[[], list[Row]]) -> list[Row]:
        with self._lock:
            try:
                with self._sqlite:
                    return work()
            except sqlite3.DatabaseError as error:
                logging.warning("%s: %s", self.path.name, error)
                if _is_damage(error):
                    self._sqlite.close()
                    self._start_afresh()
                return []

    def _start_afresh(self) -> None:
        try:
            aside = self.path.replace(self.path.with_name(f"{self.path.name}.damaged-{int(time.time())}"))
            for companion in ("-wal", "-shm"):
                Path(f"{self.path}{companion}").unlink(missing_ok=True)
            self._sqlite = _open(self.path)
        except (OSError, sqlite3.DatabaseError) as error:
            self._do_without(error)
        else:
            self._tell(
                f"{self.path.name} was damaged, and has been set aside as {aside.name}. "
                f"Activity, saved lists and the record of reviewed tools start afresh; {_SPARED}"
            )

    def _do_without(self, error: Exception) -> None:
        """A full disk or a file's permissions are no reason to give up a sound file, nor to turn assistants away."""
        self._sqlite = _open(":memory:")
        self._tell(
            f"{self.path} cannot be used ({error}). Check the disk and the file's permissions, then run "
            f"`keyspan hub stop`. Until then, activity and reviews of tools are not saved; {_SPARED}"
        )

    def _tell(self, notice: str) -> None:
        self.notice = notice
        logging.warning(notice)


def _open(path: Path | str) -> sqlite3.Connection:
    with ExitStack() as on_failure:
        sqlite = on_failure.enter_context(closing(sqlite3.connect(path, check_same_thread=False)))
        [version] = sqlite.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise too_new(Path(path))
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
    """With no code, it is a failed check of ours, or text that is not UTF-8; unless the mistake is a programmer's."""
    return _code(error) in (*_DAMAGE, None) and not isinstance(error, sqlite3.ProgrammingError)


def _sealed(value: object) -> object:
    """SQLite notices damage to its own structure, but not to what a blob holds. So each one starts with a checksum."""
    return _checksum(value) + value if isinstance(value, bytes | memoryview) else value


def _unsealed(value: object) -> object:
    if not isinstance(value, bytes):
        return value
    content = value[4:]
    if value[:4] != _checksum(content):
        raise sqlite3.DatabaseError("a checksum does not match")
    return content


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(4)
