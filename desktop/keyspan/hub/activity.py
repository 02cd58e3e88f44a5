"""A bounded log of calls, sign-ins and changes to permissions. It holds no argument and no result."""

import asyncio
import time
from collections.abc import Callable

from keyspan import background
from keyspan.ipc.requests import ReadActivity
from keyspan.ipc.views import Activity
from keyspan.model import Outcome
from keyspan.storage.database import Database, Row

_BATCH_SECONDS = 0.2
_TEXT_LIMIT = 200
_OWN_CALL = "Keyspan's own call"


class ActivityLog:
    """Writes rows in batches, and keeps the newest `most_rows`."""

    def __init__(self, database: Database, most_rows: int, on_change: Callable[[], None]) -> None:
        self.latest = database.last_activity_id()
        self._database = database
        self._most_rows = most_rows
        self._on_change = on_change
        self._batch: list[Row] = []
        self._last_calls: dict[str, Row] = {}
        self._in_flight: set[int] = set()
        self._replaced: list[int] = []
        self._saving = background.Shared(self._keep_saving)

    def record_call(
        self, connection: str, assistant: str, space: str, tool: str, decision: str, seconds: float, outcome: str
    ) -> None:
        """Add a tool call."""
        self._last_calls[connection] = time.time(), assistant
        tool, milliseconds = tool[:_TEXT_LIMIT] or "?", round(seconds * 1000, 1)
        self._add(assistant, connection, space[:_TEXT_LIMIT], tool, decision, milliseconds, outcome)

    async def record_sending(self, connection: str, assistant: str, space: str, tool: str, decision: str) -> int:
        """Store a write that is about to be sent as one that may have run, and return the row's id.

        The row is hidden until `withdraw` deletes it, so it shows only if this hub dies first.
        """
        self._add(assistant, connection, space[:_TEXT_LIMIT], tool[:_TEXT_LIMIT], decision, None, Outcome.MAY_HAVE_RUN)
        self._in_flight.add(row := self.latest)
        try:
            self._write_batch()
            await self._database.saved()
        except asyncio.CancelledError:
            self.withdraw(row)
            raise
        return row

    def withdraw(self, row: int) -> None:
        """Delete a row of `record_sending`, together with the next batch."""
        self._replaced.append(row)

    def record_own_call(self, connection: str, tool: str, seconds: float, outcome: str) -> None:
        """Add a call that Keyspan made itself."""
        self._add("Keyspan", connection, "", tool[:_TEXT_LIMIT], _OWN_CALL, round(seconds * 1000, 1), outcome)

    def record_event(self, connection: str, event: str) -> None:
        """Add an event, such as a sign-in or a change of rules."""
        self._add("", connection, "", "", "", None, event[:_TEXT_LIMIT])

    def last_call(self, connection: str) -> Row:
        """Return the time of a connection's newest call, and the assistant that made it."""
        if connection not in self._last_calls:
            self._last_calls[connection] = self._database.last_call(connection, _OWN_CALL) or (None, "")
        return self._last_calls[connection]

    async def read(self, wanted: ReadActivity) -> list[Activity]:
        """Return the rows that match, newest first."""
        self.flush()
        limit = max(min(wanted.limit, self._most_rows), 0)
        hidden = set(self._in_flight)
        rows = await self._database.activity(
            wanted.name, wanted.search, wanted.after, wanted.before, limit + len(hidden)
        )
        shown = [row for row in rows if row[0] not in hidden][:limit]
        return [_activity(row) for row in shown]

    def flush(self) -> None:
        """Write the batch now."""
        if self._batch:
            self._write_batch()
            self._saving.start()
            self._on_change()

    def close(self) -> None:
        """Hand the last rows to the database."""
        self._saving.cancel()
        if self._batch:
            self._write_batch()

    def _write_batch(self) -> None:
        self._database.add_activity(self._batch, delete=self._replaced, delete_up_to=self.latest - self._most_rows)
        self._in_flight.difference_update(self._replaced)
        self._batch, self._replaced = [], []

    async def _keep_saving(self) -> None:
        """Try again for as long as the file cannot be written, and tell front ends when that starts and ends."""
        pauses = background.back_off(1, 10)
        while not await self._database.saved():
            self._on_change()
            await asyncio.sleep(next(pauses))
        self._on_change()

    def _add(self, *values: object) -> None:
        if not self._batch:
            asyncio.get_running_loop().call_later(_BATCH_SECONDS, self.flush)
        self.latest += 1
        self._batch.append((self.latest, time.time(), *values))


def with_rule(decision: str, rule: str) -> str:
    """Return a decision as it is stored, with the rule behind it on a second line."""
    return f"{decision}\n{rule[:_TEXT_LIMIT]}" if rule else decision


def _activity(row: Row) -> Activity:
    fields = dict(zip(Activity.__struct_fields__, row, strict=False))
    fields["decision"], _, fields["rule"] = fields["decision"].partition("\n")
    return Activity(**fields)
