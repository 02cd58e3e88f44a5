"""Dialogs that change one assistant's entries."""

from PySide6.QtWidgets import QWidget

from keyspan.assistants import ALL, Plan, Setup, plan_install, plan_repair, plan_uninstall
from keyspan.ipc.client import Client
from keyspan.tray.assistants.edit import EditStep
from keyspan.tray.kit.checklist import Option
from keyspan.tray.kit.dialogs import Dialog
from keyspan.tray.kit.layout import column

_ALL_NOTE = "One entry with two tools. New connections appear by themselves, and tool limits stop mattering."


class _EditDialog(Dialog):
    def __init__(self, parent: QWidget, setup: Setup, step: EditStep) -> None:
        super().__init__(parent, setup.assistant.title)
        step.dismissed.connect(self.accept)
        self.setLayout(column(step))
        self.resize(540, 520)


def choose_connections(parent: QWidget, setup: Setup, names: list[str]) -> Dialog:
    assistant, present = setup.assistant, [entry.target for entry in setup.entries]

    def planner(hub: Client, chosen: list[str]) -> list[Plan]:
        added = [target for target in chosen if target not in present]
        removed = [target for target in present if target not in chosen]
        plans = [plan_uninstall(assistant, removed)] if removed else []
        return [*plans, plan_install(hub, assistant, added)] if added else plans

    step = EditStep(f"What {assistant.title} can use", "Keyspan keeps a backup of its settings.", "Save", planner)
    step.offer(
        [
            Option(ALL, "All my connections", _ALL_NOTE, ALL in present),
            *(Option(name, name, checked=name in present) for name in dict.fromkeys(names + present) if name != ALL),
        ]
    )
    return _EditDialog(parent, setup, step)


def repair(parent: QWidget, setup: Setup) -> Dialog:
    intro = f"{setup.assistant.title} has lost entries that Keyspan wrote, perhaps by saving over them."
    step = EditStep("Put the entries back", intro, "Repair", lambda hub, _: [plan_repair(hub, setup.assistant)])
    step.offer([])
    return _EditDialog(parent, setup, step)
