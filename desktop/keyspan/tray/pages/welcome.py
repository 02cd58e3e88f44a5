"""The page that shows while there are no connections."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLabel

from keyspan.assistants import RemoteEntry, Setup
from keyspan.tray.commands import Commands
from keyspan.tray.dialogs.assistants import ImportDialog
from keyspan.tray.formatting import plural
from keyspan.tray.pages.base import Page, SetupLoader
from keyspan.tray.widgets.controls import Button, PrimaryButton
from keyspan.tray.widgets.icons import app_icon
from keyspan.tray.widgets.labels import Label, hint
from keyspan.tray.widgets.layout import STRETCH, column, container, row
from keyspan.tray.widgets.windows import show_window


class WelcomePage(Page):
    """Offers to connect a service, or to import the servers that assistants already use."""

    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self._remotes: list[RemoteEntry] = []
        logo = QLabel(pixmap=app_icon().pixmap(84))
        title = Label("Sign in once. Use it in every assistant.", scale=1.6, bold=True)
        intro = hint(
            "Connect a service, and your AI assistants can work with it. Your sign-in stays in your keychain, "
            "and Keyspan asks you before a tool changes anything."
        )
        for label in logo, title, intro:
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._connect_button = PrimaryButton("Connect a service…", commands.add_connection)
        self._import_button = Button("", lambda: show_window(ImportDialog(self, self._remotes)))
        self._import_button.setToolTip("Your assistants use these already.")
        buttons = row(STRETCH, self._connect_button, self._import_button, STRETCH)
        self._content = container(column(STRETCH, logo, 4, title, intro, 10, buttons, 50, STRETCH))
        self._content.setFixedWidth(min(self.fontMetrics().horizontalAdvance("n") * 62, 520))
        self.setLayout(row(STRETCH, self._content, STRETCH))
        self._import_button.hide()
        SetupLoader(self, self._set_setups, commands.show_problem)

    def refresh(self) -> None:
        """Hide the page while there is no hub or no readable config, because connections may exist after all."""
        self._content.setVisible(self.hub.attached and not self.hub.snapshot.problem)

    def showEvent(self, _event: QShowEvent) -> None:
        self._connect_button.setFocus()

    def _set_setups(self, setups: list[Setup]) -> None:
        self._remotes = [remote for setup in setups for remote in setup.remotes]
        self._import_button.setText(f"Import {plural(len(self._remotes), 'server')}…")
        self._import_button.setVisible(bool(self._remotes))
