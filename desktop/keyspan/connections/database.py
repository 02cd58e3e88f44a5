"""state.sqlite: saved lists, spaces, tool definitions and activity. Losing it loses no connection, rule or sign-in."""

import asyncio
import logging
import sqlite3
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from keyspan.connections.documents import too_new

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
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)

Row = Sequence[Any]


class Database:
    """Writes queue up on one thread, off every call's path. A failure is logged, and never fails a call."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notice = ""
        """What to tell the user, once a damaged file has been set aside."""
        self._lock = threading.Lock()
        self._writer = ThreadPoolExecutor(1, "database")
        try:
            self._open()
        except sqlite3.DatabaseError:
            self._start_afresh()

    def read(self, query: str, *values: object) -> list[Row]:
        """Blocks, so it is for look-ups by key."""
        return self._run(query, values, many=False)

    async def search(self, query: str, *values: object) -> list[Row]:
        """Sees every write made before it."""
        return await asyncio.wrap_future(self._writer.submit(self.read, query, *values))

    def write(self, statement: str, *rows: Row) -> None:
        self._writer.submit(self._run, statement, rows, many=True)

    async def forget(self, connection: str) -> None:
        """Drop what was learnt about one account, but for its activity."""
        for table in ("lists", "spaces", "definitions"):
            self.write(f"DELETE FROM {table} WHERE connection = ?", (connection,))
        await self.search("SELECT 1")

    def close(self) -> None:
        self._writer.shutdown()
        self._sqlite.close()

    def _run(self, statement: str, values: Sequence[Any], *, many: bool) -> list[Row]:
        with self._lock:
            try:
                with self._sqlite:
                    return (self._sqlite.executemany if many else self._sqlite.execute)(statement, values).fetchall()
            except sqlite3.DatabaseError as error:
                logging.warning("%s: %s", self.path.name, error)
                if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
                    self._start_afresh()
                return []

    def _open(self) -> None:
        self._sqlite = sqlite3.connect(self.path, check_same_thread=False)
        [version] = self._sqlite.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            self._sqlite.close()
            raise too_new(self.path)
        self._sqlite.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
        if not version:
            self._sqlite.executescript(_SCHEMA)

    def _start_afresh(self) -> None:
        self._sqlite.close()
        aside = self.path.replace(self.path.with_name(f"{self.path.name}.damaged-{int(time.time())}"))
        for companion in ("-wal", "-shm"):
            Path(f"{self.path}{companion}").unlink(missing_ok=True)
        self.notice = (
            f"{self.path.name} was damaged, and has been set aside as {aside.name}. "
            "Activity and saved lists start afresh; connections, rules and sign-ins are not affected."
        )
        logging.warning(self.notice)
        self._open()
