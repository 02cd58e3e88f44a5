"""The "Check for problems" dialog."""

from functools import partial

from PySide6.QtWidgets import QWidget

from keyspan.assistants import diagnose, report
from keyspan.ipc.views import Check
from keyspan.tray.formatting import plural
from keyspan.tray.threads import run_in_thread
from keyspan.tray.widgets.controls import Button, PrimaryButton, copy_button
from keyspan.tray.widgets.labels import heading, hint
from keyspan.tray.widgets.layout import MARGIN, STRETCH, column, row
from keyspan.tray.widgets.messages import offer_action
from keyspan.tray.widgets.text_view import Paragraph, Span, Term, TextView, join_sections
from keyspan.tray.widgets.theme import Tone
from keyspan.tray.widgets.windows import Dialog


class DoctorDialog(Dialog):
    """Runs the doctor's checks, on everything or on one connection, and lists the failures first."""

    def __init__(self, parent: QWidget, name: str | None) -> None:
        super().__init__(parent, "Check for problems")
        self._name = name
        self._checks: list[Check] = []
        self._heading, self._findings = heading(), TextView("Findings")
        self._copy = copy_button("Copy report", lambda: report(self._checks))
        self._again = Button("Check again", self._run)
        self._repair = PrimaryButton("Repair", partial(self._run, fix=True))
        note = hint("The report holds no secret, so it can go into a bug report.")
        buttons = row(self._copy, self._again, STRETCH, Button("Close", self.accept), self._repair)
        self.setLayout(column(self._heading, self._findings, note, buttons, margin=MARGIN, grow=self._findings))
        self.resize(620, 520)
        self._run()

    def _run(self, *, fix: bool = False) -> None:
        self._heading.setText("Repairing…" if fix else "Checking…")
        self._copy.setEnabled(False)
        self._again.setEnabled(False)
        self._repair.hide()
        work = partial(diagnose, self._name, fix=fix)
        run_in_thread(self, work, self._set_checks, lambda error: self._set_checks([Check.failed("Keyspan", error)]))

    def _set_checks(self, checks: list[Check]) -> None:
        self._checks = checks
        failed = [check for check in checks if not check.passed]
        passed = [_describe_pass(check) for check in checks if check.passed]
        self._heading.setText(f"Found {plural(len(failed), 'problem')}" if failed else "Everything works")
        self._findings.set_paragraphs(join_sections([*map(_describe_failure, failed)], passed))
        self._copy.setEnabled(True)
        self._again.setEnabled(True)
        self._repair.setVisible(any(check.fixable for check in failed))


def _describe_pass(check: Check) -> Paragraph:
    repaired = Span("Repaired. " if check.fixed else "", Tone.SUCCESS)
    return Term("✓", Tone.SUCCESS), Span(f"{check.subject}  ", bold=True), repaired, Span(check.detail, Tone.MUTED)


def _describe_failure(check: Check) -> Paragraph:
    text, _ = offer_action(f"{check.detail} {check.advice}".strip(), check.action)
    return Term("✕", Tone.DANGER), Span(check.subject, bold=True), Span(f"\n{text}")
