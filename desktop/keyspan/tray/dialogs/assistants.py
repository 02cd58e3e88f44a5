"""Dialogs that change assistants' config files. Every call into keyspan.assistants runs off the GUI thread."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedLayout, QWidget

from keyspan import assistants
from keyspan.assistants import ALL, ImportResult, Plan, RemoteEntry, Setup
from keyspan.errors import Problem
from keyspan.ipc.client import Client
from keyspan.text import one_line
from keyspan.tray.formatting import plural
from keyspan.tray.threads import PendingResult, run_in_thread
from keyspan.tray.widgets.controls import Button, Checklist, ChecklistItem, PrimaryButton, check_box, copy_button
from keyspan.tray.widgets.labels import Label, heading, hint
from keyspan.tray.widgets.layout import MARGIN, STRETCH, column, container, replace_widgets, row, scroll_area
from keyspan.tray.widgets.messages import Banner, problem_text
from keyspan.tray.widgets.text_view import Paragraph, Span, TextView, join_sections
from keyspan.tray.widgets.theme import Tone
from keyspan.tray.widgets.windows import Dialog

Argument = TypeVar("Argument")
Result = TypeVar("Result")
Planner = Callable[[Client, list[str]], list[Plan]]
"""Makes the plans for the keys of the checked items. It runs in a worker thread."""

_DIFF_TONES = {"+": Tone.SUCCESS, "-": Tone.DANGER}
_INSTALL_INTRO = (
    "Choose the assistants that may use it. Keyspan adds one entry to the settings of each, and keeps a backup."
)
_DEMO_INTRO = "An assistant can use the demo only until you quit. Afterwards, keyspan doctor --fix takes its entry out."
_ALL_NOTE = "One entry with two tools. New connections appear by themselves, and tool limits stop mattering."


class EditStep(QWidget):
    """A checklist that plans changes to assistants' files, previews them, applies them and reports the results."""

    dismissed = Signal()

    def __init__(self, title: str, intro: str, apply_text: str, planner: Planner) -> None:
        super().__init__()
        self.notes = column()
        """For extra widgets beneath the checklist."""
        self._planner = planner
        self._plans: list[Plan] = []
        self._pending = PendingResult()
        self._heading, self._intro, self._banner = heading(title), hint(intro), Banner()
        self._checklist, self._warnings, self._diff = Checklist(), Label(tone=Tone.WARNING), TextView("The change")
        self._show_diff = check_box("Show the change", self._diff.setVisible)
        self._cancel, self._done = Button("Not now", self.dismissed.emit), PrimaryButton("Done", self.dismissed.emit)
        self._apply = PrimaryButton(apply_text, self._apply_plans)
        body = scroll_area(column(self._checklist, self._warnings, self.notes, STRETCH))
        buttons = row(self._show_diff, STRETCH, self._cancel, self._apply, self._done)
        layout = column(self._heading, self._intro, self._banner, body, self._diff, buttons, margin=MARGIN, grow=body)
        layout.setStretchFactor(self._diff, 2)
        self.setLayout(layout)
        for widget in self._diff, self._done, self._warnings:
            widget.hide()
        self._apply.setEnabled(False)
        self._checklist.toggled.connect(self._plan)

    def set_items(self, items: Sequence[ChecklistItem]) -> None:
        """Fill the checklist, and plan for the items that start checked."""
        self._checklist.set_items(items)
        self._plan()

    def finish(self, intro: str = "") -> None:
        """Replace the checklist and its buttons with Done."""
        self._intro.set_text_or_hide(intro)
        for widget in self._checklist, self._warnings, self._diff, self._show_diff, self._cancel, self._apply:
            widget.hide()
        self._done.show()
        self._done.setFocus()

    def _plan(self) -> None:
        self._apply.setEnabled(False)
        self._pending.discard()
        work = partial(_with_client, self._planner, self._checklist.checked_keys())
        self._pending = run_in_thread(self, work, self._preview, self._banner.show_problem)

    def _preview(self, plans: list[Plan]) -> None:
        self._plans = plans
        self._banner.hide()
        self._warnings.set_text_or_hide("\n".join(warning for plan in plans for warning in plan.warnings))
        self._diff.set_paragraphs(join_sections(*map(_diff, plans)) or [[Span("Nothing changes.", Tone.MUTED)]])
        self._apply.setEnabled(bool(plans))

    def _apply_plans(self) -> None:
        plans = self._plans
        self._apply.setEnabled(False)
        self._checklist.setEnabled(False)
        run_in_thread(self, lambda: [*map(_apply, plans)], self._show_results, self._banner.show_problem)

    def _show_results(self, results: list[tuple[Tone, str, str]]) -> None:
        banners = [Banner() for _ in results]
        replace_widgets(self.notes, *banners)
        for banner, result in zip(banners, results, strict=True):
            banner.show_message(*result)
        succeeded = all(banner.tone is Tone.SUCCESS for banner in banners)
        self._heading.setText("All set" if succeeded else "Not all of it worked")
        self.finish()


def _with_client(function: Callable[[Client, Argument], Result], argument: Argument) -> Result:
    with Client() as hub:
        return function(hub, argument)


def _apply(plan: Plan) -> tuple[Tone, str, str]:
    """Apply a plan, and return its banner's content. It does not raise, so that the other plans still run."""
    try:
        return Tone.SUCCESS, plan.assistant.title, plan.apply().message
    except Problem as problem:
        return Tone.DANGER, f"{plan.assistant.title} was left as it was", problem_text(problem)


def _diff(plan: Plan) -> list[Paragraph]:
    lines = [[Span(line, _DIFF_TONES.get(line[:1], Tone.MUTED), monospace=True)] for line in plan.preview.splitlines()]
    return [[Span(str(plan.path), bold=True)], *lines] if lines else []


class InstallStep(EditStep):
    """The last step of connecting: add the connection to the assistants on this computer."""

    def __init__(self, name: str, *, is_demo: bool) -> None:
        super().__init__(
            f"Use “{one_line(name, 40)}” in your assistants",
            _DEMO_INTRO if is_demo else _INSTALL_INTRO,
            "Add to my assistants",
            lambda hub, ids: [assistants.plan_install(hub, assistants.find(each), [name]) for each in ids],
        )
        self._name, self._is_demo = name, is_demo
        run_in_thread(
            self, lambda: (assistants.read_setups(), assistants.snippet(name)), self._fill, self._banner.show_problem
        )

    def _fill(self, loaded: tuple[list[Setup], str]) -> None:
        setups, snippet = loaded
        self.notes.addWidget(container(row(copy_button("Copy config for another assistant", lambda: snippet), STRETCH)))
        if items := [self._item(setup) for setup in setups if setup.detected]:
            self.set_items(items)
        else:
            self.finish("Keyspan found no assistant that it knows. Copy the config into your assistant's settings.")

    def _item(self, setup: Setup) -> ChecklistItem:
        note = setup.problem or ("It has this connection already." if setup.serves(self._name) else "")
        checked = not note and not self._is_demo
        return ChecklistItem(setup.assistant.id, setup.assistant.title, note, checked, enabled=not note)


def connections_dialog(parent: QWidget, setup: Setup, names: list[str]) -> Dialog:
    """Return a dialog that chooses which of the named connections an assistant has."""
    assistant, present = setup.assistant, [entry.target for entry in setup.entries]

    def planner(hub: Client, chosen: list[str]) -> list[Plan]:
        added = [target for target in chosen if target not in present]
        removed = [target for target in present if target not in chosen]
        plans = [assistants.plan_uninstall(assistant, removed)] if removed else []
        return [*plans, assistants.plan_install(hub, assistant, added)] if added else plans

    step = EditStep(f"What {assistant.title} can use", "Keyspan keeps a backup of its settings.", "Save", planner)
    items = [ChecklistItem(name, name, "", name in present) for name in dict.fromkeys(names + present) if name != ALL]
    step.set_items([ChecklistItem(ALL, "All my connections", _ALL_NOTE, ALL in present), *items])
    return _StepDialog(parent, assistant.title, step)


def repair_dialog(parent: QWidget, setup: Setup) -> Dialog:
    """Return a dialog that restores the entries that an assistant's file has lost."""
    assistant = setup.assistant
    intro = f"{assistant.title} has lost entries that Keyspan wrote, perhaps by saving over them."
    step = EditStep("Put the entries back", intro, "Repair", lambda hub, _: [assistants.plan_repair(hub, assistant)])
    step.set_items([])
    return _StepDialog(parent, assistant.title, step)


class _StepDialog(Dialog):
    def __init__(self, parent: QWidget, title: str, first_step: QWidget) -> None:
        super().__init__(parent, title)
        self._steps = QStackedLayout(self)
        self._show_step(first_step)
        self.resize(540, 520)

    def _show_step(self, step: QWidget) -> None:
        if isinstance(step, EditStep):
            step.dismissed.connect(self.accept)
        self._steps.setCurrentIndex(self._steps.addWidget(step))


class ImportDialog(_StepDialog):
    """Imports the servers that assistants already use, then offers to point those assistants at Keyspan."""

    def __init__(self, parent: QWidget, remotes: Sequence[RemoteEntry]) -> None:
        first_step = QWidget()
        super().__init__(parent, "Import", first_step)
        self._remotes = remotes
        self._banner, self._checklist = Banner(), Checklist()
        self._import_button = PrimaryButton("Import", self._import)
        self._checklist.set_items([_remote_item(str(index), remote) for index, remote in enumerate(remotes)])
        self._checklist.toggled.connect(self._update_button)
        intro = hint("Each server becomes a connection, and its key goes into your keychain. No file changes yet.")
        header = heading("Import from your assistants"), intro, self._banner
        body = scroll_area(column(self._checklist, STRETCH))
        buttons = row(STRETCH, Button("Cancel", self.reject), self._import_button)
        first_step.setLayout(column(*header, body, buttons, margin=MARGIN, grow=body))
        self._update_button()

    def _update_button(self) -> None:
        self._import_button.setEnabled(bool(self._checklist.checked_keys()))

    def _import(self) -> None:
        chosen = [self._remotes[int(key)] for key in self._checklist.checked_keys()]
        self._import_button.setEnabled(False)
        run_in_thread(self, lambda: _with_client(assistants.import_remotes, chosen), self._offer_swap, self._on_error)

    def _on_error(self, problem: Problem) -> None:
        self._banner.show_problem(problem)
        self._update_button()

    def _offer_swap(self, results: list[ImportResult]) -> None:
        imported = [result.remote for result in results if result.connection]
        step = EditStep(
            f"Imported {plural(len(imported), 'server')}",
            "Now let these assistants reach them through Keyspan. Until then they carry on as before.",
            "Switch to Keyspan",
            lambda _, ids: [assistants.plan_swap(assistants.find(each), results) for each in ids],
        )
        for result in results:
            if result.problem:
                step.notes.addWidget(Label(f"{result.remote.name} was not imported. {result.problem}", Tone.DANGER))
        if titles := {remote.assistant.id: remote.assistant.title for remote in imported}:
            step.set_items([ChecklistItem(key, title, checked=True) for key, title in titles.items()])
        else:
            step.finish()
        self._show_step(step)


def _remote_item(key: str, remote: RemoteEntry) -> ChecklistItem:
    note = "\n".join(filter(None, (f"{remote.assistant.title} · {remote.url}", remote.problem, *remote.notes)))
    return ChecklistItem(key, remote.name, note, checked=not remote.problem, enabled=not remote.problem)
