"""The commands that the tray menu and the main window share."""

from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from keyspan.assistants import snippet
from keyspan.errors import HubUnresponsive, Problem
from keyspan.ipc.requests import Add, CancelSignIn, Remove, Revoke, SetPaused, Stop
from keyspan.ipc.views import Revocation
from keyspan.model import NO_PROVIDER, Options
from keyspan.system.browser import open_browser
from keyspan.tray.dialogs.connect import ConnectDialog
from keyspan.tray.dialogs.doctor import DoctorDialog
from keyspan.tray.dialogs.pickers import SpaceDialog, SpacePicker
from keyspan.tray.hub_client import HubClient
from keyspan.tray.threads import run_in_thread
from keyspan.tray.widgets.messages import ButtonSpec, confirm, show_problem_dialog
from keyspan.tray.widgets.windows import show_window


class Commands(QObject):
    """Opens dialogs and sends requests on the user's behalf."""

    connection_requested = Signal(str)
    approval_requested = Signal(int)
    quit_requested = Signal()

    def __init__(self, hub: HubClient, window: QWidget) -> None:
        super().__init__(window)
        self.hub = hub
        self.is_demo = False
        """Whether the home is a throwaway one, in which case no real assistant is changed by default."""
        self._window = window
        hub.request_failed.connect(self.show_problem)

    def show_problem(self, problem: Problem) -> None:
        """Show a problem in a dialog."""
        show_problem_dialog(self._window, problem)

    def open_window(self) -> None:
        """Show and activate the main window."""
        show_window(self._window)

    def open_connection(self, name: str) -> None:
        """Open the main window at a connection."""
        self.connection_requested.emit(name)
        self.open_window()

    def open_most_urgent(self) -> None:
        """Open a waiting approval request, or else a connection that needs the user, or else the main window."""
        if waiting := self.hub.waiting_approvals:
            self.approval_requested.emit(waiting[0].id)
        else:
            self.open_connection(next((view.name for view in self.hub.snapshot.connections if view.needs_user), ""))

    def open_link(self, url: str, *, activate: bool = True) -> None:
        """Open a URL in the browser. `activate` applies to the dialog that reports a failure."""
        if not open_browser(url):
            problem = Problem("Keyspan could not open your browser.", "Copy the link, and paste it into a browser.")
            show_problem_dialog(self._window, problem, activate=activate)

    def is_connecting(self) -> bool:
        """Whether a visible dialog is leading the user through a sign-in or a choice of space."""
        dialogs = *self._window.findChildren(SpaceDialog), *self._window.findChildren(ConnectDialog)
        return any(dialog.isVisible() for dialog in dialogs)

    def open_connect_dialog(self) -> ConnectDialog:
        """Open an empty Connect dialog. It replaces any other, unless that one is in the middle of a sign-in."""
        for old in self._window.findChildren(ConnectDialog):
            if not old.is_signing_in():
                old.close()
        dialog = ConnectDialog(self._window, self.hub, self.open_link, is_demo=self.is_demo)
        dialog.connected.connect(self.connection_requested)
        show_window(dialog)
        return dialog

    def add_connection(self, provider: str | None = None) -> None:
        """Open the catalog, or the sign-in form of one of its providers."""
        self.open_window()
        self.open_connect_dialog().show_catalog(provider)

    def sign_in(self, name: str) -> None:
        """Start a connection's sign-in."""
        if view := self.hub.connection(name):
            self.open_connect_dialog().sign_in(view)

    def cancel_sign_in(self, name: str) -> None:
        """Cancel a connection's sign-in, whoever started it."""
        self.hub.send(self, CancelSignIn(name))

    def pick_space(self, name: str, *, activate: bool = True) -> None:
        """Show a connection's space picker, reusing one that is open."""
        pickers = self._window.findChildren(SpacePicker)
        if existing := [picker for picker in pickers if picker.isVisible() and picker.view.name == name]:
            show_window(existing[0].window(), activate=activate)
        elif view := self.hub.connection(name):
            show_window(SpaceDialog(self._window, self.hub, view), activate=activate)

    def open_doctor(self, name: str | None = None) -> None:
        """Check everything, or one connection, for problems."""
        show_window(DoctorDialog(self._window, name))

    def copy_config(self, name: str) -> None:
        """Copy the entry that gives an assistant a connection."""
        run_in_thread(self, lambda: snippet(name), QGuiApplication.clipboard().setText, self.show_problem)

    def resume(self, name: str | None = None) -> None:
        """End a connection's pause, or every pause. While everything is paused, only the latter has an effect."""
        if name and self.hub.snapshot.paused:
            effect = "Everything is paused, so this resumes every connection."
            confirm(self._window, "Resume everything?", effect, ButtonSpec("Resume all", self.resume))
        else:
            self.hub.send(self, SetPaused(False, name))

    def drop_provider(self, name: str) -> None:
        """Use a connection without its catalog entry, after a confirmation."""
        effect = "Keyspan will no longer keep its calls to one space, or know which of its tools are reserved."
        send = partial(self.hub.send, self, Add(name, Options(provider=NO_PROVIDER)))
        confirm(self._window, f"Use “{name}” without its catalog entry?", effect, ButtonSpec("Go on without it", send))

    def revoke(self, name: str) -> None:
        """Revoke a connection's sign-in, after a confirmation."""
        effect = "Every assistant loses access at once. The connection and its rules stay, so you can sign in again."
        send = partial(self.hub.send, self, Revoke(name), self._warn_if_incomplete)
        confirm(self._window, f"Revoke “{name}”?", effect, ButtonSpec("Revoke", send))

    def remove(self, name: str) -> None:
        """Remove a connection, after a confirmation."""
        effect = "Keyspan revokes its access, and forgets the connection and its rules. The server's data is kept."
        send = partial(self.hub.send, self, Remove(name), self._warn_if_incomplete)
        confirm(self._window, f"Remove “{name}”?", effect, ButtonSpec("Remove", send))

    def stop_everything(self) -> None:
        """Stop the hub and quit, after a confirmation."""
        effect = (
            "This ends calls under way, stops Keyspan's background service and quits. You stay signed in, and an "
            "assistant starts the service again when it next needs it. To cut assistants off, revoke the connection."
        )

        def on_error(problem: Problem) -> None:
            if not isinstance(problem, HubUnresponsive):  # Then nothing has stopped, and the window says so.
                self.quit()

        send = partial(self.hub.send, self, Stop(), lambda _: self.quit(), on_error)
        confirm(self._window, "Stop everything?", effect, ButtonSpec("Stop and quit", send))

    def quit(self) -> None:
        """Quit the app. The hub keeps running."""
        self.quit_requested.emit()

    def _warn_if_incomplete(self, revocation: Revocation) -> None:
        if not revocation.complete:
            self.show_problem(Problem("The provider may still accept this sign-in.", revocation.message))
