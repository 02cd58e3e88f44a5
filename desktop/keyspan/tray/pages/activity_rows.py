"""The activity log as a model: new rows arrive at the top, and older ones are read as the user scrolls."""

from msgspec.structs import replace
from PySide6.QtCore import Signal

from keyspan.errors import Problem
from keyspan.ipc.requests import ReadActivity
from keyspan.ipc.views import Activity
from keyspan.tray import wording
from keyspan.tray.background import Errand
from keyspan.tray.kit.table import ROOT, Column, Index, Rows
from keyspan.tray.kit.theme import Tone
from keyspan.tray.link import HubLink

_PAGE = 1000
_MOST_ROWS = 100_000
_OUTCOMES = {"failed": Tone.DANGER, "tool error": Tone.DANGER, "did not run": Tone.WARNING}
_COLUMNS: list[Column[Activity]] = [
    Column("When", lambda row: wording.moment(row.time), 13, lambda _: Tone.QUIET),
    Column("Assistant", lambda row: row.assistant, 13),
    Column("Connection", lambda row: " · ".join(filter(None, (row.connection, row.space))), 14),
    Column("What", lambda row: row.tool or row.outcome, tone=lambda row: None if row.tool else Tone.QUIET),
    Column("Decision", lambda row: row.decision, 13, optional=True),
    Column("Outcome", lambda row: row.outcome if row.tool else "", 10, lambda row: _OUTCOMES.get(row.outcome)),
    Column("Took", lambda row: wording.duration(row.duration_ms), 7, lambda _: Tone.QUIET, optional=True),
]


class ActivityRows(Rows[Activity]):
    settled = Signal(object)
    """A read has ended, with its Problem or None."""

    def __init__(self, hub: HubLink) -> None:
        super().__init__(_COLUMNS)
        self._hub = hub
        self._query = ReadActivity(limit=_PAGE)
        self._reading: Errand | None = None
        self._seen: int | None = None
        self._more = False

    def narrow(self, name: str | None, search: str) -> None:
        self._query = replace(self._query, name=name, search=search)
        if self._reading:
            self._reading.drop()
        self._reading = self._seen = None
        self.catch_up()

    def catch_up(self) -> None:
        latest = self._hub.snapshot.latest_activity
        if self._reading or latest == self._seen or not self._hub.attached:
            return
        afresh = self._seen is None or latest < self._seen or not self.items
        self._seen = latest
        query = self._query if afresh else replace(self._query, after=self.items[0].id)
        self._reading = self._hub.ask(self, query, lambda rows: self._add_newer(rows, afresh), self._settle)

    def canFetchMore(self, parent: Index = ROOT) -> bool:
        return self._more and not self._reading and not parent.isValid()

    def fetchMore(self, parent: Index = ROOT) -> None:
        if self.canFetchMore(parent):
            query = replace(self._query, before=self.items[-1].id)
            self._reading = self._hub.ask(self, query, self._add_older, self._settle)

    def _add_newer(self, rows: list[Activity], afresh: bool) -> None:
        if afresh or len(rows) == _PAGE:  # A full page may leave a gap before the rows that are here.
            self._more = len(rows) == _PAGE
            self.replace(rows)
        else:
            self.insert(0, rows)
            self._more |= len(self.items) > _MOST_ROWS
            self.truncate(_MOST_ROWS)
        self._settle()

    def _add_older(self, rows: list[Activity]) -> None:
        self._more = len(rows) == _PAGE
        self.insert(len(self.items), rows)
        self._settle()

    def _settle(self, problem: Problem | None = None) -> None:
        self._reading = None
        self.settled.emit(problem)
        self.catch_up()
