"""The first thing that a new user sees: one way to connect, and one to import."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLabel

from keyspan.assistants import RemoteEntry, Setup
from keyspan.tray.assistants.importing import ImportDialog
from keyspan.tray.assistants.watch import SetupWatch
from keyspan.tray.commands import Commands
from keyspan.tray.kit.controls import Button, MainButton
from keyspan.tray.kit.dialogs import present
from keyspan.tray.kit.icons import app_icon
from keyspan.tray.kit.labels import Text, hint
from keyspan.tray.kit.layout import STRETCH, column, panel, row
from keyspan.tray.pages.page import Page
from keyspan.tray.wording import count


class WelcomePage(Page):
    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self._remotes: list[RemoteEntry] = []
        logo = QLabel()
        logo.setPixmap(app_icon().pixmap(84))
        title = Text("Sign in once. Use it in every assistant.", scale=1.6, bold=True)
        pitch = hint(
            "Connect a service, and your AI assistants can work with it. Your sign-in stays in your keychain, "
            "and Keyspan asks you before a tool changes anything."
        )
        for label in logo, title, pitch:
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._connect = MainButton("Connect a service…", commands.connect_new)
        self._import = Button("", lambda: present(ImportDialog(self, self._remotes)))
        actions = row(STRETCH, self._connect, self._import, STRETCH)
        self._content = panel(column(STRETCH, logo, 4, title, pitch, 10, actions, 50, STRETCH))
        self._content.setFixedWidth(min(self.fontMetrics().horizontalAdvance("n") * 62, 520))
        self.setLayout(row(STRETCH, self._content, STRETCH))
        self._import.hide()
        SetupWatch(self, self._offer_import, commands.complain)

    def draw(self) -> None:
        """With no hub, or a config file that cannot be read, there may well be connections."""
        self._content.setVisible(self.hub.attached and not self.hub.snapshot.problem)

    def showEvent(self, _event: QShowEvent) -> None:
        self._connect.setFocus()

    def _offer_import(self, setups: list[Setup]) -> None:
        self._remotes = [remote for setup in setups for remote in setup.remotes]
        self._import.setText(f"Import {count(len(self._remotes), 'server')}…")
        self._import.setToolTip("Your assistants use these already.")
        self._import.setVisible(bool(self._remotes))
