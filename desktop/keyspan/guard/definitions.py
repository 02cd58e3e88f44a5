"""Each tool as the user last knew it, so that a change which matters is shown before it takes effect."""

from functools import cached_property
from typing import NamedTuple

from keyspan.guard import describe
from keyspan.ipc.views import Change
from keyspan.mcp.tools import Tool
from keyspan.storage.database import Database


class Known(NamedTuple):
    digest: str
    read_only: bool


class Definitions:
    def __init__(self, database: Database, connection: str) -> None:
        self._database = database
        self._connection = connection

    def differs(self, tool: Tool) -> bool:
        known = self._known.get(tool.name)
        return known is None or known.digest != tool.digest

    def newly_read_only(self, tool: Tool) -> bool:
        known = self._known.get(tool.name)
        return tool.read_only and known is not None and not known.read_only

    def accept(self, tools: list[Tool]) -> None:
        self._known.update({tool.name: Known(tool.digest, tool.read_only) for tool in tools})
        if tools:
            rows = [(self._connection, tool.name, tool.digest, tool.read_only, tool.meaning()) for tool in tools]
            self._database.write("REPLACE INTO definitions VALUES (?, ?, ?, ?, ?)", *rows)

    def changes(self, tool: Tool) -> list[Change]:
        query = "SELECT definition FROM definitions WHERE connection = ? AND tool = ? AND digest != ?"
        rows = self._database.read(query, self._connection, tool.name, tool.digest)
        return describe.changes(rows[0][0] if rows else b"", tool)

    @cached_property
    def _known(self) -> dict[str, Known]:
        query = "SELECT tool, digest, read_only FROM definitions WHERE connection = ?"
        rows = self._database.read(query, self._connection)
        return {name: Known(digest, bool(read_only)) for name, digest, read_only in rows}
