"""One connection: its state and next step, above its overview and its tools."""

from functools import partial

from PySide6.QtWidgets import QMenu, QTabWidget

from keyspan.ipc.views import ConnectionView, State
from keyspan.tray import wording
from keyspan.tray.commands import Commands, can_revoke
from keyspan.tray.connect.progress import SignInProgress
from keyspan.tray.kit.cards import Banner, Card, Step
from keyspan.tray.kit.controls import Button
from keyspan.tray.kit.labels import Avatar, Line
from keyspan.tray.kit.layout import STRETCH, column, row
from keyspan.tray.kit.theme import Tone
from keyspan.tray.pages.overview import Overview
from keyspan.tray.pages.page import Page
from keyspan.tray.pages.tools import ToolsTab

_HEADLINES = {
    State.NEW: "Sign in to start using it.",
    State.NEEDS_SPACE: "Choose a space for assistants to work in.",
    State.OFFLINE: "It is offline. You are still signed in.",
    State.LOCKED: "Your sign-in is safe, but locked away.",
    State.EXPIRED: "Sign in again to keep using it.",
    State.REVOKED: "Access is revoked.",
}


class ConnectionPage(Page):
    name = ""

    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self._view: ConnectionView | None = None
        self._read: set[tuple[str, str]] = set()
        self._avatar, self._title, self._status = Avatar(), Line(scale=1.4, bold=True), Line()
        self._banner = Banner()
        self._progress = SignInProgress(self.hub, commands.open_link)
        cancel = column(Button("Cancel", lambda: commands.cancel_sign_in(self.name)), STRETCH)
        self._signing_in = Card(row(self._progress, cancel, grow=self._progress), Tone.BUSY)
        self._revoke = Button("Revoke…", lambda: commands.revoke(self.name))
        self._menu = QMenu(self)
        self._menu.aboutToShow.connect(self._fill_menu)
        more = Button("More")
        more.setMenu(self._menu)
        self._overview, self._tools = Overview(commands), ToolsTab(self.hub)
        self._tabs = QTabWidget(documentMode=True)
        self._tabs.tabBar().setAccessibleName("Views of this connection")
        self._tabs.addTab(self._overview, "Overview")
        self._tabs.addTab(self._tools, "Tools")
        self.search = self._tools.search
        words = column(self._title, self._status, spacing=0)
        header = row(self._avatar, 4, words, self._revoke, more, grow=words)
        self.setLayout(column(header, self._banner, self._signing_in, self._tabs, spacing=14, grow=self._tabs))

    def draw(self) -> None:
        view = self.hub.connection(self.name)
        if not view or view == self._view:
            return
        self._view = view
        self._avatar.set_title(wording.emblem(view))
        self._title.setText(view.name)
        self._status.setText(wording.status(view))
        self._status.set_tone(wording.tone(view))
        self._revoke.setVisible(can_revoke(view))
        self._signing_in.setVisible(view.sign_in is not None)
        if view.sign_in:
            self._progress.draw(view.name, view.sign_in)
        self._draw_banner(view)
        self._overview.draw(view)
        self._tools.draw(view)

    def start_search(self) -> None:
        self._tabs.setCurrentWidget(self._tools)
        super().start_search()

    def _draw_banner(self, view: ConnectionView) -> None:
        tone = Tone.WARNING if view.needs_user else Tone.QUIET
        if view.state in _HEADLINES:
            self._banner.say(tone, _HEADLINES[view.state], view.cause, self._next_step(view))
        elif view.changed_tools and not view.sign_in:
            changed = f"The server has changed {wording.count(view.changed_tools, 'tool')}."
            self._banner.say(
                Tone.WARNING, changed, "Keyspan asks before a changed tool runs.", ("Review", self._review)
            )
        elif view.cause and view.needs_user:
            self._banner.say(tone, "", view.cause, self._next_step(view))
        elif view.cause and (view.name, view.cause) not in self._read:
            self._banner.say(tone, "", view.cause, ("OK", partial(self._dismiss, view)))
        else:
            self._banner.hide()

    def _dismiss(self, view: ConnectionView) -> None:
        self._read.add((view.name, view.cause))
        self._banner.hide()

    def _next_step(self, view: ConnectionView) -> Step:
        if view.state is State.NEEDS_SPACE:
            return "Choose a space…", partial(self.commands.pick_space, view.name)
        if view.state in (State.OFFLINE, State.LOCKED):
            return "Check", partial(self.commands.check, view.name)
        return "Sign in", partial(self.commands.sign_in, view.name)

    def _review(self) -> None:
        self._tabs.setCurrentWidget(self._tools)
        self._tools.show_changed()

    def _fill_menu(self) -> None:
        assert self._view
        view, commands = self._view, self.commands
        self._menu.clear()
        self._menu.addAction("Sign in again", partial(commands.sign_in, view.name))
        self._menu.addAction("Change sign-in or access…", partial(commands.change_sign_in, view))
        self._menu.addAction("Add account…", partial(commands.add_account, view))
        self._menu.addSeparator()
        self._menu.addAction("Copy assistant config", partial(commands.copy_config, view.name))
        self._menu.addAction("Check for problems…", partial(commands.check, view.name))
        self._menu.addSeparator()
        self._menu.addAction("Remove…", partial(commands.remove, view.name))
