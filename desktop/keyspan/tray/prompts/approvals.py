"""The window that asks whether a call may run. Prompts queue in it, and none is answered by a stray key or click."""

from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QWidget

from keyspan.errors import Problem
from keyspan.ipc.requests import Answer
from keyspan.ipc.views import Approval
from keyspan.model import Choice
from keyspan.text import one_line
from keyspan.tray import tool_text
from keyspan.tray.kit.badges import Badges
from keyspan.tray.kit.cards import Banner
from keyspan.tray.kit.controls import Button, MainButton
from keyspan.tray.kit.dialogs import present
from keyspan.tray.kit.labels import Avatar, Countdown, Line, caption
from keyspan.tray.kit.layout import MARGIN, STRETCH, column, form, panel, row
from keyspan.tray.kit.prose import Prose, Run, sections
from keyspan.tray.kit.theme import Tone
from keyspan.tray.link import HubLink

_ARMING_MS = 600  # A click meant for what was there before must not land on a new prompt.


class ApprovalWindow(QWidget):
    """Not a QDialog, so Enter presses nothing."""

    def __init__(self, hub: HubLink) -> None:
        super().__init__(None, Qt.WindowType.Dialog | Qt.WindowType.WindowStaysOnTopHint)
        self.setWindowTitle("Allow this call? — Keyspan")
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)  # Qt reads it only when it creates the window.
        self._hub = hub
        self._queue: list[Approval] = []
        self._shown: Approval | None = None
        self._arming = QTimer(self, singleShot=True, interval=_ARMING_MS)
        self._arming.timeout.connect(lambda: self._enable(True))
        self._build()
        QShortcut(QKeySequence.StandardKey.Cancel, self, self.close)
        hub.changed.connect(self._follow)

    def open_at(self, approval: int, *, activate: bool = True) -> None:
        if self._queue:
            self._draw(next((found for found in self._queue if found.id == approval), self._queue[0]))
            self._arm()
            present(self, activate=activate)

    def _build(self) -> None:
        self._avatar = Avatar()
        self._who, self._tool, self._badges = Line(tone=Tone.QUIET), Line(scale=1.4, bold=True), Badges()
        self._connection, self._account, self._space = Line(), Line(), Line()
        self._facts = form(("Connection", self._connection), ("Account", self._account), ("Space", self._space))
        self._details = Prose("What it will send")
        self._details.setMinimumHeight(150)
        self._banner = Banner()
        self._countdown = Countdown(lambda left: f"Refused in {left} unless you answer.")
        self._position = caption("")
        self._pager = panel(
            row(self._position, STRETCH, Button("Previous", partial(self._turn, -1)), Button("Next", self._turn))
        )
        self._buttons = {
            choice: Button(choice, partial(self._answer, choice))
            for choice in (Choice.DENY, Choice.ALWAYS, Choice.SESSION)
        }
        self._buttons[Choice.ONCE] = MainButton(Choice.ONCE, partial(self._answer, Choice.ONCE), default=False)
        deny, *allow = self._buttons.values()
        title = column(self._who, self._tool, spacing=0)
        self.setLayout(
            column(
                self._pager,
                row(self._avatar, title, spacing=12, grow=title),
                self._badges,
                self._facts,
                self._banner,
                self._details,
                self._countdown,
                row(deny, 16, STRETCH, *allow),
                spacing=12,
                margin=MARGIN,
                grow=self._details,
            )
        )
        self.resize(620, 520)

    def _follow(self) -> None:
        known = {approval.id for approval in self._queue}
        self._queue = self._hub.snapshot.approvals
        if not self._queue:
            self._shown = None
            self.close()
            return
        current = next((found for found in self._queue if self._shown and found.id == self._shown.id), None)
        live = [approval for approval in self._queue if not approval.timed_out]
        new = [approval for approval in live if approval.id not in known]
        if new and self.isMinimized():
            self.hide()  # Restoring it would activate it.
        if new and not (self.isVisible() and current and not current.timed_out):
            self.open_at(new[0].id, activate=False)
        else:
            self._draw(current or (live or self._queue)[0])

    def _turn(self, step: int = 1) -> None:
        if self._shown:
            self._draw(self._queue[(self._queue.index(self._shown) + step) % len(self._queue)])

    def _draw(self, approval: Approval) -> None:
        previous, self._shown = self._shown, approval
        self._pager.setVisible(len(self._queue) > 1)
        self._position.setText(f"Request {self._queue.index(approval) + 1} of {len(self._queue)}")
        if approval == previous:
            return
        if not previous or previous.id != approval.id:
            self._arm()
        tool = approval.tool
        self._avatar.set_title(approval.assistant)
        self._who.setText(f"{one_line(approval.assistant, 40)} {'wanted' if approval.timed_out else 'wants'} to run")
        self._tool.setText(tool.name)
        self._badges.set_badges(tool.badges)
        self._connection.setText(approval.connection)
        for label, text in (self._account, approval.account), (self._space, approval.space and approval.space.name):
            label.setText(text or "")
            self._facts.setRowVisible(label, bool(text))
        about = tool.description or tool.title or "nothing"
        self._details.write(
            sections(
                tool_text.arguments(approval.arguments) or [[Run("It sends no arguments.", Tone.QUIET)]],
                tool_text.changes(tool.changes),
                [[Run(f"What the server says about {tool.name}: {about}", Tone.QUIET)]],
            )
        )
        self._countdown.run_until(None if approval.timed_out else approval.deadline)
        self._warn(approval)
        for choice, control in self._buttons.items():
            control.setVisible(choice in approval.choices)

    def _warn(self, approval: Approval) -> None:
        if approval.timed_out:
            remedy = "If you allow it, ask the assistant to try again: the same call then goes through."
            self._banner.say(Tone.QUIET, "This call timed out and did not run.", remedy)
        elif approval.tool.changes:
            self._banner.say(Tone.WARNING, "This tool has changed since you last saw it.")
        else:
            self._banner.hide()

    def _arm(self) -> None:
        self._enable(False)
        self._arming.start()

    def _enable(self, enabled: bool) -> None:
        if not enabled:
            self._details.setFocus()  # On a button, a stray Space would press it.
        for control in self._buttons.values():
            control.setEnabled(enabled)

    def _answer(self, choice: Choice) -> None:
        if self._shown:
            self._enable(False)
            self._hub.ask(self, Answer(self._shown.id, choice), failed=self._fail)

    def _fail(self, problem: Problem) -> None:
        self._banner.complain(problem)
        self._arm()
