"""What a connection is: its account, access, space and use."""

from PySide6.QtWidgets import QWidget

from keyspan.assistants import Setup
from keyspan.errors import Problem
from keyspan.ipc.requests import SetAsking
from keyspan.ipc.views import ConnectionView
from keyspan.text import one_line
from keyspan.tray import wording
from keyspan.tray.assistants.watch import SetupWatch, has_connection
from keyspan.tray.commands import Commands, can_revoke
from keyspan.tray.connect.options import WAYS
from keyspan.tray.kit.cards import Card
from keyspan.tray.kit.controls import Button, checkbox
from keyspan.tray.kit.labels import Line, Text, caption, hint
from keyspan.tray.kit.layout import STRETCH, column, form, panel, row, scrolling


class Overview(QWidget):
    _view: ConnectionView

    def __init__(self, commands: Commands) -> None:
        super().__init__()
        self._commands = commands
        self._setups: list[Setup] = []
        self._added = Text()
        self._account, self._server, self._way, self._space = Line(), Line(), Line(), Line()
        self._access, self._ends, self._used, self._attached = Text(), Line(), Line(), Text()
        self._asking = checkbox("Ask before a tool changes anything", self._set_asking)
        self._asking_hint = hint()
        self._switch = Button("Switch…", lambda: commands.pick_space(self._view.name))
        space = Card(row(self._space, self._switch, grow=self._space))
        self._space_section = panel(column(caption("Space"), space, 8, spacing=6))
        self._facts = form(
            ("Account", self._account),
            ("Server", self._server),
            ("Signs in with", self._way),
            ("Access", self._access),
            ("Next sign-in", self._ends),
        )
        use = column(self._added, self._used, self._attached, spacing=2)
        add = Button("Add to my assistants…", lambda: commands.add_to_assistants(self._view))
        content = column(
            14,
            Card(self._facts),
            8,
            self._space_section,
            caption("Assistants"),
            Card(row(use, add, grow=use)),
            8,
            caption("Approvals"),
            Card(column(self._asking, self._asking_hint, spacing=2)),
            STRETCH,
            spacing=6,
        )
        self.setLayout(column(scrolling(content)))
        SetupWatch(self, self._adopt, commands.complain)

    def draw(self, view: ConnectionView) -> None:
        self._view = view
        access = (one_line(f"{scope.meaning} ({scope.name})" if scope.meaning else scope.name) for scope in view.scopes)
        ends = wording.moment(view.sign_in_by) if view.sign_in_by else "Only if the service asks for it"
        facts = {
            self._account: view.account,
            self._server: view.url,
            self._way: WAYS[view.way],
            self._access: "\n".join(access),
            self._ends: ends if view.sign_in_by or (can_revoke(view) and not view.needs_user) else "",
        }
        for label, text in facts.items():
            label.setText(text)
            self._facts.setRowVisible(label, bool(text))
        self._space_section.setVisible(bool(view.space or view.spaces) and can_revoke(view))
        self._space.setText(view.space.name if view.space else "None chosen")
        self._switch.setText("Switch…" if view.space else "Choose…")
        used = view.last_used and f"Last used by {one_line(view.last_used_by, 40)} · {wording.moment(view.last_used)}"
        self._used.setText(used or "Not used yet")
        self._attached.say((view.assistants and f"Open now: {', '.join(dict.fromkeys(view.assistants))}") or "")
        self._draw_added()
        self._draw_asking()

    def _adopt(self, setups: list[Setup]) -> None:
        self._setups = setups
        self._draw_added()

    def _draw_added(self) -> None:
        titles = [setup.assistant.title for setup in self._setups if has_connection(setup, self._view.name)]
        self._added.say(f"Added to {', '.join(titles)}" if titles else "")

    def _draw_asking(self) -> None:
        asking = self._view.asking
        self._asking.setChecked(asking)
        self._asking_hint.setText(
            "Read-only tools run unasked. Turn this off if you prefer your assistant's own prompts."
            if asking
            else "Tools run unasked, unless you give one a rule of its own under Tools."
        )

    def _set_asking(self, asking: bool) -> None:
        self._commands.hub.ask(self, SetAsking(self._view.name, asking), failed=self._undo)

    def _undo(self, problem: Problem) -> None:
        self._draw_asking()
        self._commands.complain(problem)
