"""The main window: a sidebar, and the page that it selects."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QKeySequence, QShortcut, QShowEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from keyspan.tray.commands import Commands
from keyspan.tray.kit.cards import Banner
from keyspan.tray.kit.focus import move_focus
from keyspan.tray.kit.labels import hint
from keyspan.tray.kit.layout import MARGIN, column, row
from keyspan.tray.kit.theme import Tone
from keyspan.tray.link import HubLink
from keyspan.tray.pages.activity import ActivityPage
from keyspan.tray.pages.assistants import AssistantsPage
from keyspan.tray.pages.connection import ConnectionPage
from keyspan.tray.pages.page import Page
from keyspan.tray.pages.settings import SettingsPage
from keyspan.tray.pages.welcome import WelcomePage
from keyspan.tray.sidebar import Section, Sidebar
from keyspan.tray.wording import count

_SECTIONS: dict[Section, Callable[[Commands], Page]] = {
    Section.ACTIVITY: ActivityPage,
    Section.ASSISTANTS: AssistantsPage,
    Section.SETTINGS: SettingsPage,
}


class Window(QWidget):
    def __init__(self, hub: HubLink) -> None:
        super().__init__()
        self.setWindowTitle("Keyspan")
        self.commands = Commands(hub, self)
        self._hub = hub
        self._read_notice = ""
        self._made: dict[object, Page] = {}
        self._sidebar = Sidebar(self.commands.connect_new)
        self._banner = Banner()
        starting = hint("Starting…")
        starting.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._pages = QStackedWidget()
        self._pages.addWidget(starting)
        content = column(self._banner, self._pages, spacing=16, margin=MARGIN, grow=self._pages)
        self.setLayout(row(self._sidebar, content, spacing=0, grow=content))
        wide_enough = 120 + 110 * self.fontMetrics().horizontalAdvance("n")  # For all the columns of the activity.
        self.resize(QSize(max(wide_enough, 1000), 660).boundedTo(self.screen().availableSize()))
        self.setMinimumSize(800, 520)
        self._sidebar.moved.connect(self._draw)
        self.commands.connection_wanted.connect(self._sidebar.go)
        hub.changed.connect(self._draw)
        self._add_shortcuts()

    def showEvent(self, _event: QShowEvent) -> None:
        self._draw()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() is QEvent.Type.ActivationChange and self.isActiveWindow():
            self._hub.look_again()
        super().changeEvent(event)

    def focusNextPrevChild(self, forward: bool) -> bool:
        return move_focus(self, forward)

    def _add_shortcuts(self) -> None:
        actions: dict[str, Callable[[], object]] = {
            "Ctrl+N": self.commands.connect_new,
            "Ctrl+F": self._search,
            "Ctrl+W": self.close,
            "Ctrl+Q": self.commands.quit,
            "Ctrl+1": self._sidebar.go_to_connections,
            **{f"Ctrl+{n}": partial(self._sidebar.go, section) for n, section in enumerate(Section, 2)},
        }
        for keys, action in actions.items():
            QShortcut(QKeySequence(keys), self, action)

    def _search(self) -> None:
        if isinstance(page := self._pages.currentWidget(), Page):
            page.start_search()

    def _draw(self) -> None:
        """A hidden window costs nothing: it catches up when it is shown."""
        if not self.isVisible():
            return
        self._draw_banner()
        if self._hub.attached or self._hub.outage:  # While a hub restarts, what was there stays.
            self._sidebar.draw(self._hub.snapshot.connections)
            self._current_page().draw()

    def _current_page(self) -> Page:
        place = self._sidebar.place
        kind = _SECTIONS[place] if isinstance(place, Section) else ConnectionPage if place else WelcomePage
        if kind not in self._made:
            self._made[kind] = kind(self.commands)
            self._pages.addWidget(self._made[kind])
        page = self._made[kind]
        if isinstance(page, ConnectionPage) and isinstance(place, str):
            page.name = place
        self._pages.setCurrentWidget(page)
        return page

    def _draw_banner(self) -> None:
        snapshot, outage = self._hub.snapshot, self._hub.outage
        waiting = sum(not approval.timed_out for approval in snapshot.approvals)
        if outage:
            self._banner.say(Tone.WARNING, outage.what, outage.remedy, ("Start Keyspan", self._hub.attach))
        elif snapshot.problem:
            what = "is using its last good settings" if snapshot.connections else "cannot read its settings"
            self._banner.say(Tone.DANGER, f"Keyspan {what}.", snapshot.problem, ("Check again", self._hub.look_again))
        elif waiting:
            self._banner.say(
                Tone.BUSY, f"{count(waiting, 'call')} waiting for you", "", ("Answer", self.commands.attend)
            )
        elif snapshot.notice not in ("", self._read_notice):
            self._banner.say(Tone.QUIET, "", snapshot.notice, ("OK", self._dismiss_notice))
        else:
            self._banner.hide()

    def _dismiss_notice(self) -> None:
        self._read_notice = self._hub.snapshot.notice
        self._draw_banner()
