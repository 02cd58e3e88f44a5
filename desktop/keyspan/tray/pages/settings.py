"""Start at login, the network, where secrets are kept, and help with problems."""

import sys

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFileDialog, QLayout

from keyspan import __version__
from keyspan.errors import Problem
from keyspan.ipc.requests import SetSetting
from keyspan.system.home import log_folder
from keyspan.system.programs import spawn
from keyspan.tray.autostart import autostart
from keyspan.tray.background import in_background
from keyspan.tray.commands import Commands
from keyspan.tray.kit.cards import Banner, Card
from keyspan.tray.kit.controls import Button, checkbox, field
from keyspan.tray.kit.labels import caption, heading, hint
from keyspan.tray.kit.layout import STRETCH, column, form, row, scrolling
from keyspan.tray.kit.theme import Tone
from keyspan.tray.pages.page import Page


class SettingsPage(Page):
    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self._banner = Banner()
        self._login = checkbox("Start Keyspan when I log in", self._set_login)
        self._login.setEnabled(False)  # Until its state is known, which would undo an earlier click.
        self._fields = {
            "proxy": field("Proxy", "As the system's; or http://user@host:3128, or none"),
            "proxy-password": field("Proxy password", secret=True),
            "no-proxy": field("Skip the proxy for", "Hosts, separated by commas"),
            "ca-file": field("Extra certificates", "A PEM file from your IT department"),
            "key-file": field("Key file", "None: use the system's keychain"),
        }
        for box in self._fields.values():
            box.returnPressed.connect(self._save)
            box.textEdited.connect(self._offer_saving)
        self._save_button = Button("Save", self._save)
        self._save_button.setEnabled(False)
        body = scrolling(self._sections())
        self.setLayout(column(row(heading("Settings"), STRETCH, self._save_button), self._banner, body, grow=body))

    def _sections(self) -> QLayout:
        boxes, commands = self._fields, self.commands
        network = form(
            *((boxes[key].accessibleName(), boxes[key]) for key in ("proxy", "proxy-password", "no-proxy")),
            ("Extra certificates", self._with_browse("ca-file", QFileDialog.FileMode.ExistingFile)),
        )
        secrets = column(
            form(("Key file", self._with_browse("key-file", QFileDialog.FileMode.AnyFile))),
            hint("For a computer with no keychain: secrets are encrypted with this key. A new file is made for you."),
        )
        quitting = hint("Assistants stay connected when you close this window or quit.")
        stop = row(quitting, Button("Quit", commands.quit), Button("Stop everything…", commands.stop_everything))
        stop.setStretchFactor(quitting, 1)
        logs = Button("Open the log folder", self._open_logs)
        problems = row(Button("Check for problems…", commands.check), logs, STRETCH, hint(f"Version {__version__}"))
        return column(
            Card(column(self._login, stop, spacing=4)),
            *(8, caption("Network"), Card(network)),
            *(8, caption("Secrets"), Card(secrets)),
            *(8, problems, STRETCH),
            spacing=6,
        )

    def draw(self) -> None:
        settings = self.hub.snapshot.settings
        for key, box in self._fields.items():
            if not box.isModified() and key != "proxy-password":
                box.setText(settings.get(key, ""))
        self._fields["proxy-password"].setPlaceholderText("Saved" if "proxy-password" in settings else "")

    def showEvent(self, _event: QShowEvent) -> None:
        self._banner.hide()
        self._read_login()

    def _open_logs(self) -> None:
        """Not through Qt, which would lend a frozen app's libraries to the file manager."""
        opener = {"win32": "explorer", "darwin": "/usr/bin/open"}.get(sys.platform, "xdg-open")
        try:
            spawn([opener, log_folder()])
        except OSError:
            self._banner.say(Tone.WARNING, "No file manager was found.", f"The logs are in {log_folder()}")

    def _read_login(self) -> None:
        def show(on: bool) -> None:
            self._login.setChecked(on)
            self._login.setEnabled(True)

        in_background(self, autostart().is_on, show, self._banner.complain)

    def _set_login(self, on: bool) -> None:
        def undo(problem: Problem) -> None:
            self._banner.complain(problem)
            self._read_login()

        in_background(self, lambda: autostart().turn(on), lambda _: None, undo)

    def _with_browse(self, key: str, mode: QFileDialog.FileMode) -> QLayout:
        box = self._fields[key]

        def adopt(path: str) -> None:
            box.setText(path)
            box.setModified(True)
            self._offer_saving()

        def browse() -> None:
            dialog = QFileDialog(self, box.accessibleName())
            dialog.setFileMode(mode)
            dialog.fileSelected.connect(adopt)
            dialog.finished.connect(dialog.deleteLater)
            dialog.open()

        chooser = Button("Choose…", browse)
        chooser.setAccessibleDescription(box.accessibleName())
        return row(box, chooser, grow=box)

    def _offer_saving(self) -> None:
        self._save_button.setEnabled(any(box.isModified() for box in self._fields.values()))

    def _save(self, said: tuple[str, ...] = ()) -> None:
        """One at a time, stopping at the first that is refused, which stays as typed."""
        self._offer_saving()
        key = next((key for key, box in self._fields.items() if box.isModified()), None)
        if key is None:
            if said:
                self._banner.say(Tone.GOOD, "", " ".join(said))
            return
        box = self._fields[key]

        def carry_on(done: str) -> None:
            box.clear()
            box.setModified(False)
            self.draw()
            self._save((*said, done))

        typed = box.text() if key == "proxy-password" else box.text().strip()
        self.hub.ask(self, SetSetting(key, typed or None), carry_on, self._banner.complain)
