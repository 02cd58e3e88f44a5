"""The Settings page."""

import sys

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFileDialog, QLayout

from keyspan import __version__
from keyspan.errors import Problem
from keyspan.ipc.requests import SetSetting
from keyspan.system.home import log_folder
from keyspan.system.programs import spawn
from keyspan.tray.autostart import autostart
from keyspan.tray.commands import Commands
from keyspan.tray.pages.base import Page
from keyspan.tray.threads import run_in_thread
from keyspan.tray.widgets.controls import Button, check_box, line_edit
from keyspan.tray.widgets.labels import heading, hint, subheading
from keyspan.tray.widgets.layout import STRETCH, column, form, row, scroll_area
from keyspan.tray.widgets.messages import Banner, Card
from keyspan.tray.widgets.theme import Tone


class SettingsPage(Page):
    """Start at login, the network settings, the key file, and help with problems."""

    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self._banner = Banner()
        self._autostart = check_box("Start Keyspan when I log in", self._set_autostart)
        self._autostart.setEnabled(False)  # Until its state is loaded, which would undo an earlier click.
        self._edits = {
            "proxy": line_edit("Proxy", "As the system's; or http://user@host:3128, or none"),
            "proxy-password": line_edit("Proxy password", secret=True),
            "no-proxy": line_edit("Skip the proxy for", "Hosts, separated by commas"),
            "ca-file": line_edit("Extra certificates", "A PEM file from your IT department"),
            "key-file": line_edit("Key file", "None: use the system's keychain"),
        }
        for edit in self._edits.values():
            edit.returnPressed.connect(self._save)
            edit.textEdited.connect(self._update_save_button)
        self._save_button = Button("Save", self._save)
        self._save_button.setEnabled(False)
        self._body = scroll_area(self._build_body())
        header = row(heading("Settings"), STRETCH, self._save_button)
        self.setLayout(column(header, self._banner, self._body, grow=self._body))

    def refresh(self) -> None:
        """Show the saved settings in the fields that the user has not edited."""
        settings = self.hub.snapshot.settings
        for key, edit in self._edits.items():
            if not edit.isModified() and key != "proxy-password":
                edit.setText(settings.get(key, ""))
        self._edits["proxy-password"].setPlaceholderText("Saved" if "proxy-password" in settings else "")

    def focus_setting(self, key: str) -> None:
        """Scroll to a setting's field, and focus it."""
        if edit := self._edits.get(key):
            self._body.ensureWidgetVisible(edit)
            edit.setFocus()

    def showEvent(self, _event: QShowEvent) -> None:
        self._banner.hide()
        self._load_autostart()

    def _build_body(self) -> QLayout:
        edits, commands = self._edits, self.commands
        network = form(
            *((edits[key].accessibleName(), edits[key]) for key in ("proxy", "proxy-password", "no-proxy")),
            ("Extra certificates", self._file_field("ca-file", QFileDialog.FileMode.ExistingFile)),
        )
        secrets = column(
            form(("Key file", self._file_field("key-file", QFileDialog.FileMode.AnyFile))),
            hint("For a computer with no keychain: secrets are encrypted with this key. A new file is made for you."),
        )
        note = hint("Assistants stay connected when you close this window or quit.")
        stop = row(note, Button("Quit", commands.quit), Button("Stop everything…", commands.stop_everything), grow=note)
        doctor = Button("Check for problems…", commands.open_doctor)
        logs = Button("Open the log folder", self._open_logs)
        return column(
            Card(column(self._autostart, stop, spacing=4)),
            *(8, subheading("Network"), Card(network)),
            *(8, subheading("Secrets"), Card(secrets)),
            *(8, row(doctor, logs, STRETCH, hint(f"Version {__version__}")), STRETCH),
            spacing=6,
        )

    def _file_field(self, key: str, mode: QFileDialog.FileMode) -> QLayout:
        edit = self._edits[key]

        def on_selected(path: str) -> None:
            edit.setText(path)
            edit.setModified(True)
            self._update_save_button()

        def browse() -> None:
            dialog = QFileDialog(self, edit.accessibleName())
            dialog.setFileMode(mode)
            dialog.fileSelected.connect(on_selected)
            dialog.finished.connect(dialog.deleteLater)
            dialog.open()

        button = Button("Choose…", browse)
        button.setAccessibleDescription(edit.accessibleName())
        return row(edit, button, grow=edit)

    def _open_logs(self) -> None:
        """Open the log folder. QDesktopServices would pass a frozen app's library path on to the file manager."""
        opener = {"win32": "explorer", "darwin": "/usr/bin/open"}.get(sys.platform, "xdg-open")
        try:
            spawn([opener, log_folder()])
        except OSError:
            self._banner.show_message(Tone.WARNING, "No file manager was found.", f"The logs are in {log_folder()}")

    def _load_autostart(self) -> None:
        def show(enabled: bool) -> None:
            self._autostart.setChecked(enabled)
            self._autostart.setEnabled(True)

        run_in_thread(self, autostart().is_enabled, show, self._banner.show_problem)

    def _set_autostart(self, enabled: bool) -> None:
        def on_error(problem: Problem) -> None:
            self._banner.show_problem(problem)
            self._load_autostart()

        run_in_thread(self, lambda: autostart().set_enabled(enabled), lambda _: None, on_error)

    def _update_save_button(self) -> None:
        self._save_button.setEnabled(any(edit.isModified() for edit in self._edits.values()))

    def _save(self, replies: tuple[str, ...] = ()) -> None:
        """Save the edited fields one at a time. Stop at the first that is refused, and leave it as typed."""
        self._update_save_button()
        key = next((key for key, edit in self._edits.items() if edit.isModified()), None)
        if key is None:
            if replies:
                self._banner.show_message(Tone.SUCCESS, "", " ".join(replies))
            return
        edit = self._edits[key]

        def save_next(reply: str) -> None:
            edit.clear()
            edit.setModified(False)
            self.refresh()
            self._save((*replies, reply))

        value = edit.text() if key == "proxy-password" else edit.text().strip()
        self.hub.send(self, SetSetting(key, value or None), save_next, self._banner.show_problem)
