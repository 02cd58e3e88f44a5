"""The Assistants page."""

from keyspan.assistants import ALL, Setup
from keyspan.tray.commands import Commands
from keyspan.tray.dialogs.assistants import ImportDialog, connections_dialog, repair_dialog
from keyspan.tray.formatting import plural
from keyspan.tray.pages.base import Page, SetupLoader
from keyspan.tray.widgets.controls import Button, PrimaryButton
from keyspan.tray.widgets.labels import Avatar, ElidedLabel, Label, heading, hint
from keyspan.tray.widgets.layout import STRETCH, column, replace_widgets, row, scroll_area
from keyspan.tray.widgets.messages import Card
from keyspan.tray.widgets.theme import Tone
from keyspan.tray.widgets.windows import Dialog, show_window

_MAX_LISTED_NAMES = 6


class AssistantsPage(Page):
    """A card for each assistant on this computer, with the connections that it can use."""

    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self._setups: list[Setup] = []
        self._loader = SetupLoader(self, self._set_setups, commands.show_problem)
        self._cards, self._footnote = column(spacing=8), hint()
        body = scroll_area(column(self._cards, 4, self._footnote, STRETCH))
        title = column(heading("Assistants"), hint("Choose which connections each one can use."), spacing=2)
        header = row(title, Button("Check for problems…", commands.open_doctor), grow=title)
        self.setLayout(column(header, body, spacing=14, grow=body))

    def _set_setups(self, setups: list[Setup]) -> None:
        if setups != self._setups:
            self._setups = setups
            replace_widgets(self._cards, *(self._make_card(setup) for setup in setups if setup.detected))
            missing = ", ".join(setup.assistant.title for setup in setups if not setup.detected)
            other = "For any other assistant, open a connection and choose More, then Copy assistant config."
            self._footnote.setText(f"Not found on this computer: {missing}.\n\n{other}" if missing else other)

    def _make_card(self, setup: Setup) -> Card:
        title = setup.assistant.title
        buttons: list[Button] = []
        if setup.dropped:
            buttons.append(PrimaryButton("Repair…", lambda: self._open(repair_dialog(self, setup)), default=False))
        if setup.remotes:
            text = f"Import {plural(len(setup.remotes), 'server')}…"
            buttons.append(Button(text, lambda: self._open(ImportDialog(self, setup.remotes))))
        if not setup.problem:
            buttons.append(Button("Choose connections…", lambda: self._choose_connections(setup)))
        for button in buttons:
            button.setAccessibleDescription(title)
        labels = column(ElidedLabel(title, bold=True), _status_label(setup), spacing=0)
        return Card(row(Avatar(title, 34), 4, labels, *buttons, grow=labels))

    def _choose_connections(self, setup: Setup) -> None:
        self._open(connections_dialog(self, setup, [view.name for view in self.hub.snapshot.connections]))

    def _open(self, dialog: Dialog) -> None:
        dialog.finished.connect(self._loader.load)
        show_window(dialog)


def _status_label(setup: Setup) -> Label:
    if setup.problem:
        return Label(setup.problem, Tone.DANGER)
    if setup.dropped:
        return Label(f"It has lost {_describe_targets(list(setup.dropped))}", Tone.WARNING)
    if targets := list(dict.fromkeys(entry.target for entry in setup.entries or setup.project_entries)):
        return Label(f"Uses {_describe_targets(targets)}{'' if setup.entries else ' in some projects'}", Tone.SUCCESS)
    return hint("Not using Keyspan yet")


def _describe_targets(targets: list[str]) -> str:
    if ALL in targets:
        return "all your connections"
    return ", ".join(targets) if len(targets) <= _MAX_LISTED_NAMES else plural(len(targets), "connection")
