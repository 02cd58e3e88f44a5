"""The Activity page."""

import time

from msgspec.structs import replace
from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QComboBox

from keyspan.errors import Problem
from keyspan.ipc.requests import ReadActivity
from keyspan.ipc.views import Activity, Link
from keyspan.model import Outcome
from keyspan.tray.commands import Commands
from keyspan.tray.formatting import format_duration, format_time
from keyspan.tray.hub_client import HubClient
from keyspan.tray.pages.base import Page
from keyspan.tray.threads import PendingResult
from keyspan.tray.widgets.controls import Button, combo_box, copy_button, search_field
from keyspan.tray.widgets.item_views import ROOT, Column, Index, TableModel, TableView
from keyspan.tray.widgets.labels import ElidedLabel, heading, hint
from keyspan.tray.widgets.layout import STRETCH, column, replace_widgets, row, scroll_area
from keyspan.tray.widgets.messages import Card, problem_text
from keyspan.tray.widgets.theme import Tone

_BATCH_SIZE = 1000
_MAX_ROWS = 100_000
_MAX_TIMER_MS = 24 * 3600 * 1000
_TONES: dict[str, Tone] = {
    Outcome.FAILED: Tone.DANGER,
    Outcome.TOOL_ERROR: Tone.DANGER,
    Outcome.NOT_RUN: Tone.WARNING,
    Outcome.MAY_HAVE_RUN: Tone.WARNING,
}
_COLUMNS: list[Column[Activity]] = [
    Column("When", lambda item: format_time(item.time), 13, lambda _: Tone.MUTED),
    Column("Assistant", lambda item: item.assistant, 13),
    Column("Connection", lambda item: " · ".join(filter(None, (item.connection, item.space))), 14),
    Column("What", lambda item: item.tool or item.outcome, tone=lambda item: None if item.tool else Tone.MUTED),
    Column("Decision", lambda item: item.decision, 13, optional=True),
    Column("Outcome", lambda item: item.outcome if item.tool else "", 10, lambda item: _TONES.get(item.outcome)),
    Column("Took", lambda item: format_duration(item.duration_ms), 7, lambda _: Tone.MUTED, optional=True),
]


class ActivityPage(Page):
    """The live log of calls and sign-ins, under cards for the links that tools have made."""

    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self._links: list[Link] | None = None
        self._names: list[str] = []
        self._cards = column(spacing=6)
        self._card_area = scroll_area(column(self._cards, STRETCH, spacing=0))
        self._expiry_timer = QTimer(self, singleShot=True)
        self._expiry_timer.timeout.connect(self._refresh_links)
        self._search = self.search = search_field("Filter by assistant, tool, space, decision or outcome")
        self._connection = combo_box("Connection", ["All connections"])
        self._connection.setMinimumContentsLength(16)
        self._connection.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._model = _ActivityModel(self.hub)
        self._table = TableView("Activity", self._model)
        self._table.set_placeholder("Loading…")
        self._search.textChanged.connect(self._apply_filter)
        self._connection.activated.connect(self._apply_filter)
        self._model.fetch_finished.connect(self._update_placeholder)
        self._model.rowsInserted.connect(self._keep_scroll_position)
        title = column(heading("Activity"), hint("Keyspan never saves a call's arguments or results."), spacing=2)
        filters = row(self._search, self._connection, grow=self._search)
        self.setLayout(column(title, self._card_area, filters, self._table, spacing=12, grow=self._table))

    def refresh(self) -> None:
        """Update the connection filter, the log and the links."""
        names = [view.name for view in self.hub.snapshot.connections]
        if names != self._names:
            chosen, self._names = self._connection.currentData(), names
            self._connection.model().removeRows(1, self._connection.count() - 1)
            for name in names:
                self._connection.addItem(name, name)
            self._connection.setCurrentIndex(max(self._connection.findData(chosen), 0))
            self._apply_filter()
        self._model.fetch_newer()
        self._refresh_links()

    def _apply_filter(self) -> None:
        self._model.set_filter(self._connection.currentData(), self._search.text().strip())

    def _update_placeholder(self, problem: Problem | None) -> None:
        is_filtered = self._search.text() or self._connection.currentIndex()
        text = "Nothing matches." if is_filtered else "When an assistant uses a tool, it shows here."
        self._table.set_placeholder(problem_text(problem) if problem else text)

    def _keep_scroll_position(self, _parent: Index, first: int, last: int) -> None:
        """Scroll past rows that are inserted at the top, if the user has scrolled down."""
        bar = self._table.verticalScrollBar()
        if first == 0 and bar.value():
            bar.setMaximum(bar.maximum() + last + 1)
            bar.setValue(bar.value() + last + 1)

    def _refresh_links(self) -> None:
        now = time.time()
        links = [link for link in self.hub.snapshot.links if link.expires_at is None or link.expires_at > now]
        links.sort(key=lambda link: -link.time)
        if expiries := [link.expires_at for link in links if link.expires_at]:
            self._expiry_timer.start(int(min((min(expiries) - now) * 1000 + 100, _MAX_TIMER_MS)))
        if links != self._links:
            self._links = links
            cards = [self._make_card(link) for link in links]
            replace_widgets(self._cards, *cards)
            self._card_area.setVisible(bool(cards))
            self._card_area.setFixedHeight(sum(card.sizeHint().height() + 6 for card in cards[:2]))

    def _make_card(self, link: Link) -> Card:
        expiry = f"Expires: {format_time(link.expires_at)}" if link.expires_at else "No expiry given"
        subtitle = ElidedLabel(f"{link.connection} · {expiry}", Tone.MUTED)
        labels = column(ElidedLabel(link.name, bold=True), subtitle, spacing=0)
        buttons = copy_button("Copy", lambda: link.url), Button("Open", lambda: self.commands.open_link(link.url))
        for button in buttons:
            button.setAccessibleDescription(link.name)
        return Card(row(labels, *buttons, grow=labels))


class _ActivityModel(TableModel[Activity]):
    """The log, newest first. New rows are inserted at the top, and older ones are fetched as the user scrolls."""

    fetch_finished = Signal(object)
    """Carries the Problem, or None."""

    def __init__(self, hub: HubClient) -> None:
        super().__init__(_COLUMNS)
        self._hub = hub
        self._query = ReadActivity(limit=_BATCH_SIZE)
        self._pending: PendingResult | None = None
        self._latest_id: int | None = None
        self._has_older = False

    def set_filter(self, connection: str | None, search: str) -> None:
        """Fetch the log anew, with only the rows that match."""
        self._query = replace(self._query, name=connection, search=search)
        if self._pending:
            self._pending.discard()
        self._pending = self._latest_id = None
        self.fetch_newer()

    def fetch_newer(self) -> None:
        """Fetch the rows that were logged since the last fetch."""
        latest = self._hub.snapshot.latest_activity
        if self._pending or latest == self._latest_id or not self._hub.attached:
            return
        reset = self._latest_id is None or latest < self._latest_id or not self.items
        self._latest_id = latest
        query = self._query if reset else replace(self._query, after=self.items[0].id)
        self._pending = self._hub.send(self, query, lambda rows: self._add_newer(rows, reset), self._finish_fetch)

    def canFetchMore(self, parent: Index = ROOT) -> bool:
        return self._has_older and not self._pending and not parent.isValid()

    def fetchMore(self, parent: Index = ROOT) -> None:
        if self.canFetchMore(parent):
            query = replace(self._query, before=self.items[-1].id)
            self._pending = self._hub.send(self, query, self._add_older, self._finish_fetch)

    def _add_newer(self, rows: list[Activity], reset: bool) -> None:
        if reset or len(rows) == _BATCH_SIZE:  # After a full batch, there may be a gap before the rows that are here.
            self._has_older = len(rows) == _BATCH_SIZE
            self.set_items(rows)
        else:
            self.insert(0, rows)
            self._has_older |= len(self.items) > _MAX_ROWS
            self.truncate(_MAX_ROWS)
        self._finish_fetch()

    def _add_older(self, rows: list[Activity]) -> None:
        self._has_older = len(rows) == _BATCH_SIZE
        self.insert(len(self.items), rows)
        self._finish_fetch()

    def _finish_fetch(self, problem: Problem | None = None) -> None:
        self._pending = None
        self.fetch_finished.emit(problem)
        self.fetch_newer()
