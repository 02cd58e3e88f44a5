"""What assistants did, live, under preview cards for the links that their tools made."""

import time

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QComboBox, QWidget

from keyspan.errors import Problem
from keyspan.ipc.views import Link
from keyspan.tray import wording
from keyspan.tray.commands import Commands
from keyspan.tray.kit.cards import Card
from keyspan.tray.kit.controls import Button, copy_button, search_field
from keyspan.tray.kit.labels import Line, heading, hint
from keyspan.tray.kit.layout import STRETCH, column, refill, row, scrolling
from keyspan.tray.kit.table import Index, Table
from keyspan.tray.kit.theme import Tone
from keyspan.tray.pages.activity_rows import ActivityRows
from keyspan.tray.pages.page import Page

_LONGEST_WAIT_MS = 24 * 3600 * 1000


class ActivityPage(Page):
    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self._links: list[Link] | None = None
        self._names: list[str] = []
        self._cards = column(spacing=6)
        self._card_area = scrolling(column(self._cards, STRETCH, spacing=0))
        self._expiry = QTimer(self, singleShot=True)
        self._expiry.timeout.connect(self._draw_links)
        self._search = self.search = search_field("Filter by assistant, tool, space, decision or outcome")
        self._connection = QComboBox(minimumContentsLength=16)
        self._connection.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._connection.setAccessibleName("Connection")
        self._connection.addItem("All connections")
        self._rows = ActivityRows(self.hub)
        self._table = Table("Activity", self._rows)
        self._table.set_placeholder("Loading…")
        self._search.textChanged.connect(self._narrow)
        self._connection.activated.connect(self._narrow)
        self._rows.settled.connect(self._explain_emptiness)
        self._rows.rowsInserted.connect(self._hold_position)
        self.setLayout(
            column(
                column(heading("Activity"), hint("Keyspan never saves a call's arguments or results."), spacing=2),
                self._card_area,
                row(self._search, self._connection, grow=self._search),
                self._table,
                spacing=12,
                grow=self._table,
            )
        )

    def draw(self) -> None:
        names = [view.name for view in self.hub.snapshot.connections]
        if names != self._names:
            chosen, self._names = self._connection.currentData(), names
            self._connection.setMaxCount(1)
            self._connection.setMaxCount(len(names) + 1)
            for name in names:
                self._connection.addItem(name, name)
            self._connection.setCurrentIndex(max(self._connection.findData(chosen), 0))
            self._narrow()
        self._rows.catch_up()
        self._draw_links()

    def _narrow(self) -> None:
        self._rows.narrow(self._connection.currentData(), self._search.text().strip())

    def _explain_emptiness(self, problem: Problem | None) -> None:
        narrowed = self._search.text() or self._connection.currentIndex()
        usual = "Nothing matches." if narrowed else "When an assistant uses a tool, it shows here."
        self._table.set_placeholder(str(problem or usual))

    def _hold_position(self, _parent: Index, first: int, last: int) -> None:
        """New rows must not move what the user has scrolled down to read."""
        bar = self._table.verticalScrollBar()
        if first == 0 and bar.value():
            bar.setMaximum(bar.maximum() + last + 1)
            bar.setValue(bar.value() + last + 1)

    def _draw_links(self) -> None:
        now = time.time()
        links = [link for link in self.hub.snapshot.links if link.expires_at is None or link.expires_at > now]
        links.sort(key=lambda link: -link.time)
        if ends := [link.expires_at for link in links if link.expires_at]:
            self._expiry.start(int(min((min(ends) - now) * 1000 + 100, _LONGEST_WAIT_MS)))
        if links != self._links:
            self._links = links
            cards = [self._card(link) for link in links]
            refill(self._cards, cards)
            self._card_area.setVisible(bool(cards))
            self._card_area.setFixedHeight(sum(card.sizeHint().height() + 6 for card in cards[:2]))

    def _card(self, link: Link) -> QWidget:
        expiry = f"Expires: {wording.moment(link.expires_at)}" if link.expires_at else "No expiry given"
        words = column(Line(link.name, bold=True), Line(f"{link.connection} · {expiry}", Tone.QUIET), spacing=0)
        opener, copier = (
            Button("Open", lambda: self.commands.open_link(link.url)),
            copy_button("Copy", lambda: link.url),
        )
        for control in opener, copier:
            control.setAccessibleDescription(link.name)
        return Card(row(words, copier, opener, grow=words))
