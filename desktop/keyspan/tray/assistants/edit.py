"""One screen for every change to assistants' files: choose, see the change, make it, read what happened."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from keyspan.assistants import Plan
from keyspan.errors import Problem
from keyspan.ipc.client import Client
from keyspan.tray.background import Errand, in_background
from keyspan.tray.kit.cards import Banner
from keyspan.tray.kit.checklist import Checklist, Option
from keyspan.tray.kit.controls import Button, MainButton, checkbox
from keyspan.tray.kit.labels import Text, heading, hint
from keyspan.tray.kit.layout import MARGIN, STRETCH, column, refill, row, scrolling
from keyspan.tray.kit.prose import Paragraph, Prose, Run, sections
from keyspan.tray.kit.theme import Tone

Planner = Callable[[Client, list[str]], list[Plan]]
"""Takes the keys of the options that are ticked. It runs in a thread."""

_DIFF_TONES = {"+": Tone.GOOD, "-": Tone.DANGER}


class EditStep(QWidget):
    dismissed = Signal()

    def __init__(self, title: str, intro: str, verb: str, planner: Planner) -> None:
        super().__init__()
        self.banner, self.intro = Banner(), hint(intro)
        self._planner = planner
        self._plans: list[Plan] = []
        self._planning = Errand()
        self._heading, self._list, self._warnings = heading(title), Checklist(), Text(tone=Tone.WARNING)
        self._diff = Prose("The change")
        self._show_diff = checkbox("Show the change", self._diff.setVisible)
        self._leave, self._apply = Button("Not now", self.dismissed.emit), MainButton(verb, self._make_change)
        self._done = MainButton("Done", self.dismissed.emit)
        self.notes = column()
        """Beneath the options."""
        body = scrolling(column(self._list, self._warnings, self.notes, STRETCH))
        buttons = row(self._show_diff, STRETCH, self._leave, self._apply, self._done)
        layout = column(self._heading, self.intro, self.banner, body, self._diff, buttons, margin=MARGIN, grow=body)
        layout.setStretchFactor(self._diff, 2)
        self.setLayout(layout)
        for widget in self._diff, self._done, self._warnings:
            widget.hide()
        self._apply.setEnabled(False)
        self._list.toggled.connect(self._plan)

    def offer(self, options: Sequence[Option]) -> None:
        self._list.offer(options)
        self._plan()

    def finish(self, intro: str) -> None:
        """Leave nothing to do but close."""
        self.intro.say(intro)
        for widget in self._list, self._warnings, self._diff, self._show_diff, self._leave, self._apply:
            widget.hide()
        self._done.show()
        self._done.setFocus()

    def _plan(self) -> None:
        chosen = self._list.checked()

        def work() -> list[Plan]:
            with Client() as hub:
                return self._planner(hub, chosen)

        self._apply.setEnabled(False)
        self._planning.drop()
        self._planning = in_background(self, work, self._preview, self.banner.complain)

    def _preview(self, plans: list[Plan]) -> None:
        self._plans = plans
        self.banner.hide()
        self._warnings.say("\n".join(warning for plan in plans for warning in plan.warnings))
        self._diff.write(sections(*map(_diff, plans)) or [[Run("Nothing changes.", Tone.QUIET)]])
        self._apply.setEnabled(bool(plans))

    def _make_change(self) -> None:
        plans = self._plans
        self._apply.setEnabled(False)
        self._list.setEnabled(False)
        in_background(self, lambda: [_outcome(plan) for plan in plans], self._report, self.banner.complain)

    def _report(self, outcomes: list[tuple[Tone, str, str]]) -> None:
        banners = [Banner() for _ in outcomes]
        refill(self.notes, list(banners))
        for banner, outcome in zip(banners, outcomes, strict=True):
            banner.say(*outcome)
        self._heading.setText("All set" if all(tone is Tone.GOOD for tone, *_ in outcomes) else "Not all of it worked")
        self.finish("")


def _outcome(plan: Plan) -> tuple[Tone, str, str]:
    """One assistant's trouble does not stop the others."""
    try:
        return Tone.GOOD, plan.assistant.title, plan.apply().message
    except Problem as problem:
        return Tone.DANGER, f"{plan.assistant.title} was left as it was", str(problem)


def _diff(plan: Plan) -> list[Paragraph]:
    lines = [[Run(line, _DIFF_TONES.get(line[:1], Tone.QUIET), fixed=True)] for line in plan.preview.splitlines()]
    return [[Run(str(plan.path), bold=True)], *lines] if lines else []
