"""The assistants on this computer, and what each can use."""

from PySide6.QtWidgets import QWidget

from keyspan.assistants import ALL, Setup
from keyspan.tray.assistants.dialogs import choose_connections, repair
from keyspan.tray.assistants.importing import ImportDialog
from keyspan.tray.assistants.watch import SetupWatch
from keyspan.tray.commands import Commands
from keyspan.tray.kit.cards import Card
from keyspan.tray.kit.controls import Button, MainButton
from keyspan.tray.kit.dialogs import Dialog, present
from keyspan.tray.kit.labels import Avatar, Line, Text, heading, hint
from keyspan.tray.kit.layout import STRETCH, column, refill, row, scrolling
from keyspan.tray.kit.theme import Tone
from keyspan.tray.pages.page import Page
from keyspan.tray.wording import count

_MOST_NAMED = 6


class AssistantsPage(Page):
    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self._setups: list[Setup] = []
        self._watch = SetupWatch(self, self._adopt, commands.complain)
        self._cards, self._missing = column(spacing=8), hint()
        body = scrolling(column(self._cards, 4, self._missing, STRETCH))
        title = column(heading("Assistants"), hint("Choose which connections each one can use."), spacing=2)
        header = row(title, Button("Check for problems…", commands.check), grow=title)
        self.setLayout(column(header, body, spacing=14, grow=body))

    def _adopt(self, setups: list[Setup]) -> None:
        if setups != self._setups:
            self._setups = setups
            refill(self._cards, [self._card(setup) for setup in setups if setup.detected])
            missing = ", ".join(setup.assistant.title for setup in setups if not setup.detected)
            other = "For any other assistant, open a connection and choose More, then Copy assistant config."
            self._missing.setText(f"Not found on this computer: {missing}.\n\n{other}" if missing else other)

    def _card(self, setup: Setup) -> QWidget:
        buttons: list[Button] = []
        if setup.dropped:
            buttons.append(MainButton("Repair…", lambda: self._open(repair(self, setup)), default=False))
        if setup.remotes:
            text = f"Import {count(len(setup.remotes), 'server')}…"
            buttons.append(Button(text, lambda: self._open(ImportDialog(self, setup.remotes))))
        if not setup.problem:
            buttons.append(Button("Choose connections…", lambda: self._choose(setup)))
        for control in buttons:
            control.setAccessibleDescription(setup.assistant.title)
        avatar = Avatar(34)
        avatar.set_title(setup.assistant.title)
        words = column(Line(setup.assistant.title, bold=True), _status(setup), spacing=0)
        return Card(row(avatar, 4, words, *buttons, grow=words))

    def _choose(self, setup: Setup) -> None:
        self._open(choose_connections(self, setup, [view.name for view in self.hub.snapshot.connections]))

    def _open(self, dialog: Dialog) -> None:
        dialog.finished.connect(self._watch.look)
        present(dialog)


def _status(setup: Setup) -> Text:
    if setup.problem:
        return Text(setup.problem, Tone.DANGER)
    if setup.dropped:
        return Text(f"It has lost {_named(list(setup.dropped))}", Tone.WARNING)
    if targets := list(dict.fromkeys(entry.target for entry in setup.entries or setup.project_entries)):
        return Text(f"Uses {_named(targets)}{'' if setup.entries else ' in some projects'}", Tone.GOOD)
    return hint("Not using Keyspan yet")


def _named(targets: list[str]) -> str:
    if ALL in targets:
        return "all your connections"
    return ", ".join(targets) if len(targets) <= _MOST_NAMED else count(len(targets), "connection")
