"""Runs the doctor's checks, and shows what failed first."""

from functools import partial

from PySide6.QtWidgets import QWidget

from keyspan.assistants import diagnose, report
from keyspan.errors import Problem
from keyspan.ipc.views import Check
from keyspan.tray.background import in_background
from keyspan.tray.kit.advice import without_commands
from keyspan.tray.kit.controls import Button, MainButton, copy_button
from keyspan.tray.kit.dialogs import Dialog
from keyspan.tray.kit.labels import heading, hint
from keyspan.tray.kit.layout import MARGIN, STRETCH, column, row
from keyspan.tray.kit.prose import Label, Paragraph, Prose, Run, sections
from keyspan.tray.kit.theme import Tone
from keyspan.tray.wording import count


class DoctorDialog(Dialog):
    def __init__(self, parent: QWidget, name: str | None) -> None:
        super().__init__(parent, "Check for problems")
        self._name = name
        self._report = ""
        self._heading, self._findings = heading(), Prose("Findings")
        self._copy = copy_button("Copy report", lambda: self._report)
        self._again = Button("Check again", self._run)
        self._repair = MainButton("Repair", partial(self._run, fix=True))
        self.setLayout(
            column(
                self._heading,
                self._findings,
                hint("The report holds no secret, so it can go into a bug report."),
                row(self._copy, self._again, STRETCH, Button("Close", self.accept), self._repair),
                margin=MARGIN,
                grow=self._findings,
            )
        )
        self.resize(620, 520)
        self._run()

    def _run(self, *, fix: bool = False) -> None:
        def work() -> tuple[list[Check], str]:
            checks = diagnose(self._name, fix=fix)
            return checks, report(checks)

        self._heading.setText("Repairing…" if fix else "Checking…")
        self._copy.setEnabled(False)
        self._again.setEnabled(False)
        self._repair.hide()
        in_background(self, work, lambda found: self._draw(*found), self._fail)

    def _fail(self, problem: Problem) -> None:
        self._draw([Check(subject="Keyspan", ok=False, detail=problem.what, remedy=problem.remedy)], str(problem))

    def _draw(self, checks: list[Check], text: str) -> None:
        self._report = text
        failed = [check for check in checks if not (check.ok or check.fixed)]
        passed = [_line(check, "✓", Tone.GOOD) for check in checks if check.ok or check.fixed]
        self._heading.setText(f"Found {count(len(failed), 'problem')}" if failed else "Everything works")
        self._findings.write(sections([_line(check, "✕", Tone.DANGER) for check in failed], passed))
        self._copy.setEnabled(True)
        self._again.setEnabled(True)
        self._repair.setVisible(any(check.fixable for check in failed))


def _line(check: Check, mark: str, tone: Tone) -> Paragraph:
    opening = Label(mark, tone), Run(f"{check.subject}  ", bold=True)
    if check.ok or check.fixed:
        return [*opening, Run("Repaired. " * check.fixed, Tone.GOOD), Run(check.detail, Tone.QUIET)]
    if check.fixable and check.action:
        return [*opening, Run(f"\n{check.detail} To {check.action.purpose}, press Repair. {check.advice}")]
    return [*opening, Run(f"\n{check.detail} {without_commands(check.remedy)}")]
