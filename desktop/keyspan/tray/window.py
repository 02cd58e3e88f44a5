"""The main window: a sidebar, and the page that it selects."""

from enum import Enum
from functools import partial

from PySide6.QtCore import QEvent, QSize, Qt, Signal
from PySide6.QtGui import QKeySequence, QPainter, QPaintEvent, QPalette, QShortcut, QShowEvent
from PySide6.QtWidgets import QFrame, QStackedWidget, QWidget

from keyspan.ipc.views import ConnectionView
from keyspan.model import Action, ActionKind
from keyspan.tray.commands import Commands
from keyspan.tray.formatting import avatar_name, plural, status_text, status_tone
from keyspan.tray.hub_client import HubClient
from keyspan.tray.pages.activity import ActivityPage
from keyspan.tray.pages.assistants import AssistantsPage
from keyspan.tray.pages.base import Page
from keyspan.tray.pages.connection import ConnectionPage
from keyspan.tray.pages.settings import SettingsPage
from keyspan.tray.pages.welcome import WelcomePage
from keyspan.tray.widgets.controls import Button, Callback
from keyspan.tray.widgets.item_views import ListRow, ListView
from keyspan.tray.widgets.labels import ElidedLabel, hint
from keyspan.tray.widgets.layout import MARGIN, column, row
from keyspan.tray.widgets.messages import ActionHandler, Banner, ButtonSpec
from keyspan.tray.widgets.theme import Tone
from keyspan.tray.widgets.windows import move_focus


class Section(Enum):
    """The pages that the sidebar lists beneath the connections."""

    ACTIVITY = ActivityPage
    ASSISTANTS = AssistantsPage
    SETTINGS = SettingsPage


class MainWindow(QWidget, ActionHandler):
    """Shows one page at a time, under a banner for what concerns the whole app. Pages are made on first use."""

    def __init__(self, hub: HubClient) -> None:
        super().__init__()
        self.setWindowTitle("Keyspan")
        self.commands = Commands(hub, self)
        self._hub = hub
        self._dismissed_notice = ""
        self._pages: dict[type[Page], Page] = {}
        self._sidebar = _Sidebar(self.commands.add_connection)
        self._banner = Banner()
        starting = hint("Starting…")
        starting.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._stack = QStackedWidget()
        self._stack.addWidget(starting)
        content = column(self._banner, self._stack, spacing=16, margin=MARGIN, grow=self._stack)
        self.setLayout(row(self._sidebar, content, spacing=0, grow=content))
        width = 120 + 110 * self.fontMetrics().horizontalAdvance("n")  # Enough for every column of the Activity page.
        self.resize(QSize(max(width, 1000), 660).boundedTo(self.screen().availableSize()))
        self.setMinimumSize(800, 520)
        self._sidebar.navigated.connect(self._refresh)
        self.commands.connection_requested.connect(self._sidebar.go_to)
        hub.changed.connect(self._refresh)
        shortcuts: dict[str, Callback] = {
            "Ctrl+N": self.commands.add_connection,
            "Ctrl+F": self._focus_search,
            "Ctrl+W": self.close,
            "Ctrl+Q": self.commands.quit,
            "Ctrl+1": self._sidebar.go_to_connections,
            **{f"Ctrl+{n}": partial(self._sidebar.go_to, section) for n, section in enumerate(Section, 2)},
        }
        for keys, callback in shortcuts.items():
            QShortcut(QKeySequence(keys), self, callback)

    def callback_for(self, action: Action) -> Callback | None:
        """Return what opens the place where the user can take the action."""
        commands, view = self.commands, self._hub.connection(action.subject)
        match action.kind:
            case ActionKind.CHANGE_SETTING:
                return partial(self._open_setting, action.subject)
            case ActionKind.REPAIR:
                return commands.open_doctor
            case ActionKind.RESUME:
                return partial(commands.resume, action.subject or None)
            case ActionKind.DROP_PROVIDER if view:
                return partial(commands.drop_provider, view.name)
            case ActionKind.SIGN_IN if view:
                return partial(commands.sign_in, view.name)
            case ActionKind.CHOOSE_SPACE if view:
                return partial(commands.pick_space, view.name)
            case ActionKind.ENTER_KEY | ActionKind.ENTER_CLIENT_ID if view:
                return lambda: commands.open_connect_dialog().edit_sign_in(view, action=action)
        return None

    def showEvent(self, _event: QShowEvent) -> None:
        self._refresh()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() is QEvent.Type.ActivationChange and self.isActiveWindow():
            self._hub.refresh()
        super().changeEvent(event)

    def focusNextPrevChild(self, forward: bool) -> bool:
        return move_focus(self, forward)

    def _open_setting(self, key: str) -> None:
        self._sidebar.go_to(Section.SETTINGS)
        self.commands.open_window()
        if isinstance(page := self._stack.currentWidget(), SettingsPage):
            page.focus_setting(key)

    def _focus_search(self) -> None:
        if isinstance(page := self._stack.currentWidget(), Page):
            page.focus_search()

    def _refresh(self) -> None:
        if not self.isVisible():  # showEvent catches up.
            return
        self._refresh_banner()
        if self._hub.attached or self._hub.outage:  # While the hub restarts, the last snapshot stays on the screen.
            self._sidebar.set_connections(self._hub.snapshot.connections)
            self._show_page(self._sidebar.current)

    def _show_page(self, target: Section | str) -> None:
        page_class = target.value if isinstance(target, Section) else ConnectionPage if target else WelcomePage
        if page_class not in self._pages:
            self._pages[page_class] = page_class(self.commands)
            self._stack.addWidget(self._pages[page_class])
        page = self._pages[page_class]
        if isinstance(page, ConnectionPage) and isinstance(target, str):
            page.name = target
        self._stack.setCurrentWidget(page)
        page.refresh()

    def _refresh_banner(self) -> None:
        hub, snapshot, show = self._hub, self._hub.snapshot, self._banner.show_message
        if hub.outage:
            show(Tone.WARNING, hub.outage.what, hub.outage.advice, ButtonSpec(hub.start_label, hub.start))
        elif snapshot.problem:
            what = "Keyspan refuses every call until its settings are corrected."
            show(Tone.DANGER, what, snapshot.problem, ButtonSpec("Check again", hub.refresh))
        elif waiting := len(hub.waiting_approvals):
            answer = ButtonSpec("Answer", self.commands.open_most_urgent)
            show(Tone.ACCENT, f"{plural(waiting, 'call')} waiting for you", "", answer)
        elif snapshot.notice not in ("", self._dismissed_notice):
            show(Tone.MUTED, "", snapshot.notice, ButtonSpec("OK", self._dismiss_notice))
        else:
            self._banner.hide()

    def _dismiss_notice(self) -> None:
        self._dismissed_notice = self._hub.snapshot.notice
        self._refresh_banner()


class _Sidebar(QWidget):
    """Two lists, of connections and of sections, that share one selection."""

    navigated = Signal()

    def __init__(self, on_connect: Callback) -> None:
        super().__init__()
        self.current: Section | str = ""
        """The selected section, or the selected connection's name. Empty if there is no connection to show."""
        self._requested: Section | str = ""
        self._updating = False
        self._connections = ListView("Connections", _connection_row)
        self._sections = ListView("Sections", _section_row, lines=1)
        self._sections.table_model.set_items(list(Section))
        self._sections.setFixedHeight(self._sections.verticalHeader().length())
        self._sections.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for view in self._connections, self._sections:
            view.setFrameShape(QFrame.Shape.NoFrame)
            view.selectionModel().selectionChanged.connect(partial(self._on_selected, view))
        self.setBackgroundRole(QPalette.ColorRole.Base)
        self.setAutoFillBackground(True)
        self.setFixedWidth(self.fontMetrics().horizontalAdvance("n") * 22 + 70)
        title = ElidedLabel("Connections", Tone.MUTED, bold=True)
        top = row(4, title, Button("Connect…", on_connect), margin=8, spacing=4, grow=title)
        self.setLayout(column(top, self._connections, self._sections, 4, spacing=0, margin=4, grow=self._connections))
        self._connections.setFocus()

    def paintEvent(self, _event: QPaintEvent) -> None:
        """Paint a right border, since some themes give the sidebar and the page the same colour."""
        with QPainter(self) as painter:
            painter.fillRect(self.width() - 1, 0, 1, self.height(), Tone.MUTED.fill_color(0.3))

    def go_to(self, target: Section | str) -> None:
        """Select a section or a connection. A connection that is not in the snapshot yet is selected once it is."""
        if target and not self._updating:
            self._requested = target
            self.navigated.emit()

    def go_to_connections(self) -> None:
        """Focus the list of connections, and select the first if a section is selected."""
        self._connections.setFocus()
        if isinstance(self.current, Section):
            self._requested = ""
            self.navigated.emit()

    def set_connections(self, views: list[ConnectionView]) -> None:
        """Replace the connections, and update `current` and the selection."""
        self._updating = True
        was_reset = self._connections.table_model.set_items(views, key=lambda view: view.name)
        names = [view.name for view in views]
        exists = isinstance(self._requested, Section) or self._requested in names
        previous, self.current = self.current, self._requested if exists else next(iter(names), "")
        has_selection = self._connections.selected_items() or self._sections.selected_items()
        if was_reset or self.current != previous or not has_selection:
            self._connections.select_first(lambda view: view.name == self.current)
            self._sections.select_first(lambda section: section is self.current)
        self._updating = False

    def _on_selected(self, view: ListView[ConnectionView] | ListView[Section], *_: object) -> None:
        for item in view.selected_items():
            self.go_to(item if isinstance(item, Section) else item.name)


def _connection_row(view: ConnectionView) -> ListRow:
    return ListRow(view.name, status_text(view), status_tone(view), avatar=avatar_name(view))


def _section_row(section: Section) -> ListRow:
    return ListRow(section.name.capitalize(), icon=section.name.lower())
