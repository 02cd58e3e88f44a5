"""Brings the servers that assistants already use into Keyspan, then offers to point the assistants at it."""

from collections.abc import Sequence

from PySide6.QtWidgets import QStackedLayout, QWidget

from keyspan.assistants import ImportResult, RemoteEntry, find, import_remotes, plan_swap
from keyspan.errors import Problem
from keyspan.ipc.client import Client
from keyspan.tray.assistants.edit import EditStep
from keyspan.tray.background import in_background
from keyspan.tray.kit.cards import Banner
from keyspan.tray.kit.checklist import Checklist, Option
from keyspan.tray.kit.controls import Button, MainButton
from keyspan.tray.kit.dialogs import Dialog
from keyspan.tray.kit.labels import Text, heading, hint
from keyspan.tray.kit.layout import MARGIN, STRETCH, column, panel, row, scrolling
from keyspan.tray.kit.theme import Tone
from keyspan.tray.wording import count


class ImportDialog(Dialog):
    def __init__(self, parent: QWidget, remotes: Sequence[RemoteEntry]) -> None:
        super().__init__(parent, "Import")
        self._remotes = remotes
        self._banner, self._list = Banner(), Checklist()
        self._go = MainButton("Import", self._import)
        self._list.offer([_option(number, remote) for number, remote in enumerate(remotes)])
        self._list.toggled.connect(self._enable)
        body = scrolling(column(self._list, STRETCH))
        choice = column(
            heading("Import from your assistants"),
            hint("Each server becomes a connection, and its key goes into your keychain. No file changes yet."),
            self._banner,
            body,
            row(STRETCH, Button("Cancel", self.reject), self._go),
            margin=MARGIN,
            grow=body,
        )
        self._steps = QStackedLayout(self)
        self._steps.addWidget(panel(choice))
        self._enable()
        self.resize(540, 520)

    def _enable(self) -> None:
        self._go.setEnabled(bool(self._list.checked()))

    def _import(self) -> None:
        chosen = [self._remotes[int(key)] for key in self._list.checked()]

        def work() -> list[ImportResult]:
            with Client() as hub:
                return import_remotes(hub, chosen)

        self._go.setEnabled(False)
        in_background(self, work, self._offer_swap, self._fail)

    def _fail(self, problem: Problem) -> None:
        self._banner.complain(problem)
        self._enable()

    def _offer_swap(self, results: list[ImportResult]) -> None:
        imported = [result.remote for result in results if result.connection]
        step = EditStep(
            f"Imported {count(len(imported), 'server')}",
            "Now let these assistants reach them through Keyspan. Until then they carry on as before.",
            "Switch to Keyspan",
            lambda _, ids: [plan_swap(find(assistant), results) for assistant in ids],
        )
        step.dismissed.connect(self.accept)
        for result in results:
            if result.problem:
                step.notes.addWidget(Text(f"{result.remote.name} was not imported. {result.problem}", Tone.DANGER))
        titles = {remote.assistant.id: remote.assistant.title for remote in imported}
        if titles:
            step.offer([Option(key, title, checked=True) for key, title in titles.items()])
        else:
            step.finish("")
        self._steps.setCurrentIndex(self._steps.addWidget(step))


def _option(number: int, remote: RemoteEntry) -> Option:
    note = "\n".join(filter(None, (f"{remote.assistant.title} · {remote.url}", remote.problem, *remote.notes)))
    return Option(str(number), remote.name, note, checked=not remote.problem, enabled=not remote.problem)
