"""The prompt that asks whether a tool call may run."""

from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QMenu, QWidget

from keyspan.errors import Problem
from keyspan.ipc.requests import Answer
from keyspan.ipc.views import Approval, Argument
from keyspan.model import Choice
from keyspan.text import one_line
from keyspan.tray.hub_client import HubClient
from keyspan.tray.tool_details import BadgeRow, describe_changes
from keyspan.tray.widgets.controls import Button, PrimaryButton, line_edit
from keyspan.tray.widgets.escaping import escape_mnemonics
from keyspan.tray.widgets.labels import Avatar, Countdown, ElidedLabel, subheading
from keyspan.tray.widgets.layout import MARGIN, STRETCH, column, container, form, row
from keyspan.tray.widgets.messages import Banner
from keyspan.tray.widgets.text_view import Paragraph, Span, Term, TextView, join_sections
from keyspan.tray.widgets.theme import Tone
from keyspan.tray.widgets.windows import show_window

_BUTTON_DELAY_MS = 600  # A click that was meant for what was there before must not answer a new request.


class ApprovalWindow(QWidget):
    """Shows the queue of approval requests, one at a time. It is not a QDialog, so Enter presses no button."""

    def __init__(self, hub: HubClient) -> None:
        super().__init__(None, Qt.WindowType.Dialog | Qt.WindowType.WindowStaysOnTopHint)
        self.setWindowTitle("Allow this call? — Keyspan")
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)  # Qt reads it only when it creates the window.
        self._hub = hub
        self._queue: list[Approval] = []
        self._current: Approval | None = None
        self._button_timer = QTimer(self, singleShot=True, interval=_BUTTON_DELAY_MS)
        self._button_timer.timeout.connect(lambda: self._set_buttons_enabled(True))
        self._build()
        QShortcut(QKeySequence.StandardKey.Cancel, self, self.close)
        hub.changed.connect(self._refresh)

    def show_request(self, approval_id: int, *, activate: bool = True) -> None:
        """Show the window at that request, or at the first if that one has gone."""
        if self._queue:
            self._set_current(next((each for each in self._queue if each.id == approval_id), self._queue[0]))
            self._delay_buttons()
            show_window(self, activate=activate)

    def _build(self) -> None:
        self._avatar, self._badges, self._banner = Avatar(), BadgeRow(), Banner()
        self._caller, self._tool = ElidedLabel(tone=Tone.MUTED), ElidedLabel(scale=1.4, bold=True)
        self._connection, self._account, self._space = ElidedLabel(), ElidedLabel(), ElidedLabel()
        self._form = form(("Connection", self._connection), ("Account", self._account), ("Space", self._space))
        self._details = TextView("What it will send")
        self._details.setMinimumHeight(150)
        self._countdown = Countdown("Refused in {} unless you answer.")
        self._position = subheading("")
        back, forward = Button("Previous", partial(self._step, -1)), Button("Next", partial(self._step, 1))
        self._pager = container(row(self._position, STRETCH, back, forward))
        secondary = Choice.DENY, Choice.ALWAYS, Choice.SESSION
        self._buttons = {choice: Button(choice, partial(self._answer, choice)) for choice in secondary}
        self._buttons[Choice.ONCE] = PrimaryButton(Choice.ONCE, partial(self._answer, Choice.ONCE), default=False)
        deny, *allow = self._buttons.values()
        self._more, self._menu = Button("More answers"), QMenu(self)
        self._more.setMenu(self._menu)
        self._reason = line_edit("Why you deny it", "Tell the model why, then press Enter or Deny")
        self._reason.returnPressed.connect(deny.click)
        title = column(self._caller, self._tool, spacing=0)
        header = self._pager, row(self._avatar, title, spacing=12, grow=title), self._badges, self._form, self._banner
        footer = self._reason, self._countdown, row(deny, self._more, 16, STRETCH, *allow)
        self.setLayout(column(*header, self._details, *footer, spacing=12, margin=MARGIN, grow=self._details))
        self.resize(620, 520)

    def _refresh(self) -> None:
        known = {approval.id for approval in self._queue}
        self._queue = self._hub.snapshot.approvals
        if not self._queue:
            self._current = None
            self.close()
            return
        current = next((each for each in self._queue if self._current and each.id == self._current.id), None)
        waiting = self._hub.waiting_approvals
        new = [approval for approval in waiting if approval.id not in known]
        if new and self.isMinimized():
            self.hide()  # Restoring it would activate it.
        if new and not (self.isVisible() and current in waiting):
            self.show_request(new[0].id, activate=False)
        else:
            self._set_current(current or (waiting or self._queue)[0])

    def _step(self, offset: int) -> None:
        if self._current:
            self._set_current(self._queue[(self._queue.index(self._current) + offset) % len(self._queue)])

    def _set_current(self, approval: Approval) -> None:
        previous, self._current = self._current, approval
        self._pager.setVisible(len(self._queue) > 1)
        self._position.setText(f"Request {self._queue.index(approval) + 1} of {len(self._queue)}")
        if approval == previous:
            return
        if not previous or previous.id != approval.id:
            self._delay_buttons()
            self._reason.clear()
            self._reason.hide()
        self._avatar.set_name(approval.assistant)
        verb = "wanted" if approval.timed_out else "wants"
        through = f", through {one_line(approval.wrapper, 60)}:" if approval.wrapper else ""
        self._caller.setText(f"{one_line(approval.assistant, 40)} {verb} to run{through}")
        self._tool.setText(approval.tool.name)
        self._badges.set_badges(approval.tool.badges)
        self._connection.setText(approval.connection)
        chosen, others = approval.space and approval.space.name, ", ".join(each.name for each in approval.other_spaces)
        for label, text in (self._account, approval.account), (self._space, others or chosen):
            label.setText(text or "")
            self._form.setRowVisible(label, bool(text))
        self._details.set_paragraphs(_describe_call(approval))
        self._countdown.set_deadline(None if approval.timed_out else approval.deadline)
        for choice, button in self._buttons.items():
            button.setVisible(choice in approval.choices)
        self._fill_menu(approval)
        warning = f"This call names another space: {one_line(others)}." if others else ""
        if approval.timed_out:
            advice = "If you allow it, ask the assistant to try again: the same call then goes through."
            self._banner.show_message(Tone.MUTED, "This call timed out and did not run.", f"{warning} {advice}".strip())
        elif warning:
            changed = " The tool has also changed since you last saw it." if approval.tool.changes else ""
            self._banner.show_message(Tone.DANGER, warning, f"You chose {one_line(chosen or 'none')}.{changed}")
        elif approval.tool.changes:
            self._banner.show_message(Tone.WARNING, "This tool has changed since you last saw it.")
        else:
            self._banner.hide()

    def _fill_menu(self, approval: Approval) -> None:
        self._menu.clear()
        for choice in approval.choices:
            if choice not in self._buttons:
                where = f" ({approval.folder})" if choice is Choice.ALWAYS_PROJECT else ""
                self._menu.addAction(escape_mnemonics(f"{choice}{where}", 100), partial(self._answer, choice))
        if not approval.timed_out:  # After that, no model is listening.
            self._menu.addAction("Deny with a reason…", self._ask_for_reason)

    def _ask_for_reason(self) -> None:
        self._reason.show()
        self._reason.setFocus()

    def _delay_buttons(self) -> None:
        self._set_buttons_enabled(False)
        self._button_timer.start()

    def _set_buttons_enabled(self, enabled: bool) -> None:
        if not enabled:
            self._details.setFocus()  # A stray Space would press a focused button.
            self._menu.close()  # It was opened for what was there before.
        for button in (*self._buttons.values(), self._more):
            button.setEnabled(enabled)

    def _answer(self, choice: Choice) -> None:
        if self._current:
            self._set_buttons_enabled(False)
            reason = "" if choice.allows else self._reason.text()
            self._hub.send(self, Answer(self._current.id, choice, reason), on_error=self._on_error)

    def _on_error(self, problem: Problem) -> None:
        self._banner.show_problem(problem)
        self._delay_buttons()


def _describe_call(approval: Approval) -> list[Paragraph]:
    tool = approval.tool
    return join_sections(
        [*map(_describe_argument, approval.arguments)] or [[Span("It sends no arguments.", Tone.MUTED)]],
        describe_changes(tool.changes),
        [[Span(f"What the server says about {tool.name}: {tool.description or tool.title or 'nothing'}", Tone.MUTED)]],
    )


def _describe_argument(argument: Argument) -> Paragraph:
    value = Span(argument.value) if argument.value else Span("(empty)", Tone.MUTED)
    return Term(one_line(argument.path, 2000), Tone.MUTED), value
