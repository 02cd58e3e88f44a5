"""What the user can ask for, from the menu and the window alike."""

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from keyspan.assistants import snippet
from keyspan.errors import Problem
from keyspan.ipc.requests import CancelSignIn, ChooseSpace, Remove, Revoke, Stop
from keyspan.ipc.views import ConnectionView, Revocation, State
from keyspan.system.browser import open_browser
from keyspan.tray.background import in_background
from keyspan.tray.connect.dialog import ConnectDialog
from keyspan.tray.kit.dialogs import confirm, present, tell
from keyspan.tray.link import HubLink
from keyspan.tray.prompts.doctor import DoctorDialog
from keyspan.tray.prompts.spaces import SpaceDialog


def can_revoke(view: ConnectionView) -> bool:
    return view.state not in (State.NEW, State.REVOKED)


class Commands(QObject):
    connection_wanted = Signal(str)
    approval_wanted = Signal(int)
    quit_wanted = Signal()

    def __init__(self, hub: HubLink, window: QWidget) -> None:
        super().__init__(window)
        self.hub = hub
        self.demo = False
        """The home is a throwaway one, so nothing outside it is changed by default."""
        self._window = window
        hub.refused.connect(self.complain)

    def complain(self, problem: Problem) -> None:
        tell(self._window, problem.what, problem.remedy)

    def is_asking(self) -> bool:
        """Whether a dialog is already leading the user through a sign-in or a choice of space."""
        return any(dialog.isVisible() for dialog in self._guides())

    def open_window(self) -> None:
        present(self._window)

    def open_connection(self, name: str) -> None:
        self.connection_wanted.emit(name)
        self.open_window()

    def open_approval(self, approval: int) -> None:
        self.approval_wanted.emit(approval)

    def attend(self) -> None:
        """Go to whatever needs the user most."""
        snapshot = self.hub.snapshot
        if waiting := [approval for approval in snapshot.approvals if not approval.timed_out]:
            self.open_approval(waiting[0].id)
        else:
            self.open_connection(next((view.name for view in snapshot.connections if view.needs_user), ""))

    def open_link(self, url: str, *, activate: bool = True) -> None:
        if not open_browser(url):
            tell(
                self._window,
                "Keyspan could not open your browser.",
                "Copy the link, and paste it into a browser.",
                activate=activate,
            )

    def connect_new(self, provider: str | None = None) -> None:
        self.open_window()
        self._connect_dialog().choose_server(provider)

    def sign_in(self, name: str) -> None:
        if view := self.hub.connection(name):
            self._connect_dialog().sign_in(view)

    def change_sign_in(self, view: ConnectionView) -> None:
        self._connect_dialog().change(view)

    def add_account(self, view: ConnectionView) -> None:
        self._connect_dialog().add_account(view)

    def add_to_assistants(self, view: ConnectionView) -> None:
        self._connect_dialog().offer_assistants(view)

    def cancel_sign_in(self, name: str) -> None:
        self.hub.ask(self, CancelSignIn(name))

    def choose_space(self, name: str, space: str) -> None:
        self.hub.ask(self, ChooseSpace(name, space))

    def pick_space(self, name: str, *, activate: bool = True) -> None:
        """One picker for a connection, however many assistants ask for it."""
        for dialog in self._guides():
            if dialog.isVisible() and dialog.picks_space_of(name):
                present(dialog, activate=activate)
                return
        if view := self.hub.connection(name):
            present(SpaceDialog(self._window, self.hub, view), activate=activate)

    def check(self, name: str | None = None) -> None:
        present(DoctorDialog(self._window, name))

    def copy_config(self, name: str) -> None:
        in_background(self, lambda: snippet(name), QGuiApplication.clipboard().setText, self.complain)

    def revoke(self, name: str) -> None:
        confirm(
            self._window,
            f"Revoke “{name}”?",
            "Every assistant loses access at once. The connection and its rules stay, so you can sign in again.",
            "Revoke",
            lambda: self.hub.ask(self, Revoke(name), self._warn_if_incomplete),
        )

    def remove(self, name: str) -> None:
        confirm(
            self._window,
            f"Remove “{name}”?",
            "Keyspan revokes its access, then forgets the connection and its rules. Nothing on the server is deleted.",
            "Remove",
            lambda: self.hub.ask(self, Remove(name), self._warn_if_incomplete),
        )

    def stop_everything(self) -> None:
        confirm(
            self._window,
            "Stop everything?",
            "This ends calls under way, stops Keyspan's background service and quits. You stay signed in, and an "
            "assistant starts the service again when it next needs it. To cut assistants off, revoke the connection.",
            "Stop and quit",
            lambda: self.hub.ask(self, Stop(), lambda _: self.quit(), lambda _: self.quit()),
        )

    def quit(self) -> None:
        self.quit_wanted.emit()

    def _warn_if_incomplete(self, revocation: Revocation) -> None:
        if not revocation.complete:
            tell(self._window, "The provider may still accept this sign-in.", revocation.message)

    def _guides(self) -> list[SpaceDialog | ConnectDialog]:
        return [*self._window.findChildren(SpaceDialog), *self._window.findChildren(ConnectDialog)]

    def _connect_dialog(self) -> ConnectDialog:
        """A new dialog replaces one that is open, unless that one is in the middle of a sign-in."""
        for old in self._window.findChildren(ConnectDialog):
            if not old.is_signing_in():
                old.close()
        dialog = ConnectDialog(self._window, self.hub, self.open_link, demo=self.demo)
        dialog.connected.connect(self.connection_wanted)
        present(dialog)
        return dialog
