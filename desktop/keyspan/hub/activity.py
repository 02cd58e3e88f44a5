"""A bounded log of calls and sign-ins. It holds no argument and no result."""

import asyncio
import time
from collections.abc import Callable

from keyspan.ipc.requests import ReadActivity
from keyspan.ipc.views import Activity
from keyspan.storage.database import Database, Row

_BATCH_SECONDS = 0.2
_TEXT_LIMIT = 200


class ActivityLog:
    """Writes rows in batches, and keeps the newest `most_rows`."""

    def __init__(self, database: Database, most_rows: int, on_change: Callable[[], None]) -> None:
        self.latest = database.last_activity_id()
        self._database = database
        self._most_rows = most_rows
        self._on_change = on_change
        self._batch: list[Row] = []
        self._last_calls: dict[str, Row] = {}

    def record_call(
        self, connection: str, assistant: str, space: str, tool: str, decision: str, seconds: float, outcome: str
    ) -> None:
        """Add a tool call."""
        self._last_calls[connection] = time.time(), assistant
        tool, milliseconds = tool[:_TEXT_LIMIT] or "?", round(seconds * 1000, 1)
        self._add(assistant, connection, space[:_TEXT_LIMIT], tool, decision, milliseconds, outcome)

    def record_event(self, connection: str, event: str) -> None:
        """Add a sign-in event."""
        self._add("", connection, "", "", "", None, event[:_TEXT_LIMIT])

    def last_call(self, connection: str) -> Row:
        """Return the time of a connection's newest call, and the assistant that made it."""
        if connection not in self._last_calls:
            self._last_calls[connection] = self._database.last_call(connection) or (None, "")
        return self._last_calls[connection]

    async def read(self, wanted: ReadActivity) -> list[Activity]:
        """Return the rows that match, newest first."""
        self.flush()
        limit = max(min(wanted.limit, self._most_rows), 0)
        rows = await self._database.activity(wanted.name, wanted.search, wanted.after, wanted.before, limit)
        return [Activity(**dict(zip(Activity.__struct_fields__, row, strict=True))) for row in rows]

    def flush(self) -> None:
        """Write the batch now."""
        if self._batch:
            self._database.add_activity(self._batch, delete_up_to=self.latest - self._most_rows)
            self._batch.clear()
            self._on_change()

    def _add(self, *values: object) -> None:
        if not self._batch:
            asyncio.get_running_loop().call_later(_BATCH_SECONDS, self.flush)
        self.latest += 1
        self._batch.append((self.latest, time.time(), *values))
