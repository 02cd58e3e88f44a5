"""A bounded record of calls and sign-ins. It holds no argument and no result."""

import asyncio
import time
from collections.abc import Callable

import msgspec

from keyspan.guard.calls import Call
from keyspan.ipc.requests import ReadActivity
from keyspan.ipc.views import Activity
from keyspan.storage.database import Database, Row

MAX_ROWS = 100_000
_BATCH_SECONDS = 0.2
_TEXT_LIMIT = 200
# One statement for a batch: row by row, the writing thread would take the interpreter from the loop for each.
_COLUMNS = ", ".join(f"json_extract(value, '$[{index}]')" for index in range(len(Activity.__struct_fields__)))
_INSERT = f"INSERT INTO activity SELECT {_COLUMNS} FROM json_each(?)"


class ActivityLog:
    def __init__(self, database: Database, on_change: Callable[[], None]) -> None:
        self._database = database
        self._on_change = on_change
        self._batch: list[Row] = []
        self._last_use: dict[str, tuple[float | None, str]] = {}
        self.latest: int = next((row[0] for row in database.read("SELECT max(id) FROM activity")), 0) or 0

    def record_call(self, connection: str, call: Call, outcome: str) -> None:
        now, assistant = time.time(), call.caller.name
        space = call.space.name[:_TEXT_LIMIT] if call.space else ""
        duration = round((time.monotonic() - call.started) * 1000, 1)
        self._last_use[connection] = now, assistant
        self._add(now, assistant, connection, space, call.name[:_TEXT_LIMIT] or "?", call.decision, duration, outcome)

    def record_event(self, connection: str, outcome: str) -> None:
        self._add(time.time(), "", connection, "", "", "", None, outcome[:_TEXT_LIMIT])

    def last_use(self, connection: str) -> tuple[float | None, str]:
        if connection not in self._last_use:
            query = "SELECT time, assistant FROM activity WHERE connection = ? AND tool != '' ORDER BY id DESC LIMIT 1"
            rows = self._database.read(query, connection)
            self._last_use[connection] = (rows[0][0], rows[0][1]) if rows else (None, "")
        return self._last_use[connection]

    async def read(self, wanted: ReadActivity) -> list[Activity]:
        self.flush()
        filters = {
            "connection = ?": wanted.name,
            "id > ?": wanted.after,
            "id < ?": wanted.before,
            "instr(lower(assistant || ' ' || space || ' ' || tool || ' ' || decision || ' ' || outcome), lower(?))": (
                wanted.search or None
            ),
        }
        used = {condition: value for condition, value in filters.items() if value is not None}
        query = f"SELECT * FROM activity WHERE {' AND '.join(['1', *used])} ORDER BY id DESC LIMIT ?"
        rows = await self._database.search(query, *used.values(), max(min(wanted.limit, MAX_ROWS), 0))
        return [Activity(**dict(zip(Activity.__struct_fields__, row, strict=True))) for row in rows]

    def flush(self) -> None:
        if self._batch:
            self._database.write(_INSERT, (msgspec.json.encode(self._batch).decode(),))
            self._database.write("DELETE FROM activity WHERE id <= ?", (self.latest - MAX_ROWS,))
            self._batch.clear()
            self._on_change()

    def _add(self, *values: object) -> None:
        if not self._batch:
            asyncio.get_running_loop().call_later(_BATCH_SECONDS, self.flush)
        self.latest += 1
        self._batch.append((self.latest, *values))
