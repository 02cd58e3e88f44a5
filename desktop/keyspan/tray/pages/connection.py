"""A connection's page, and its Overview tab."""

from functools import partial

from PySide6.QtWidgets import QMenu, QTabWidget, QWidget

from keyspan.assistants import Setup
from keyspan.errors import Problem
from keyspan.ipc.requests import SetAsking
from keyspan.ipc.views import ConnectionView, State
from keyspan.model import Access
from keyspan.text import one_line
from keyspan.tray.commands import Commands
from keyspan.tray.dialogs.sign_in import METHOD_NAMES, SignInProgressView
from keyspan.tray.formatting import avatar_name, format_time, plural, status_text, status_tone
from keyspan.tray.pages.base import Page, SetupLoader
from keyspan.tray.pages.tools import ToolsTab
from keyspan.tray.widgets.controls import Button, check_box
from keyspan.tray.widgets.labels import Avatar, ElidedLabel, Label, hint, subheading
from keyspan.tray.widgets.layout import STRETCH, column, container, form, row, scroll_area
from keyspan.tray.widgets.messages import Banner, ButtonSpec, Card
from keyspan.tray.widgets.theme import Tone

_HEADLINES = {
    State.NEW: "Sign in to start using it.",
    State.NEEDS_SPACE: "Choose a space for assistants to work in.",
    State.OFFLINE: "It is offline. You are still signed in.",
    State.LOCKED: "Your sign-in is safe, but locked away.",
    State.EXPIRED: "Sign in again to keep using it.",
    State.REVOKED: "Access is revoked.",
    State.MISCONFIGURED: "Its calls are refused until this is corrected.",
    State.PAUSED: "Its calls are refused until you resume.",
}
_ACCESS_HINTS = {
    Access.TRUST: "Tools run unasked, unless you give one a rule of its own under Tools.",
    Access.ASK: "Read-only tools run unasked. Turn this off if you prefer your assistant's own prompts.",
    Access.READ: "Its access is “read”, so changes are refused. To change that, use the command keyspan access.",
    Access.OFF: "Its access is “off”, so every call is refused. To change that, use the command keyspan access.",
}


class ConnectionPage(Page):
    """Shows the connection called `name`: its state and the next step, above the Overview and Tools tabs."""

    name = ""

    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self._view: ConnectionView | None = None
        self._dismissed: set[tuple[str, str]] = set()
        self._avatar, self._title, self._status = Avatar(), ElidedLabel(scale=1.4, bold=True), ElidedLabel()
        self._banner = Banner()
        self._progress = SignInProgressView(self.hub, commands.open_link)
        cancel = column(Button("Cancel", lambda: commands.cancel_sign_in(self.name)), STRETCH)
        self._progress_card = Card(row(self._progress, cancel, grow=self._progress), Tone.ACCENT)
        self._revoke = Button("Revoke…", lambda: commands.revoke(self.name))
        self._menu = QMenu(self)
        self._menu.aboutToShow.connect(self._fill_menu)
        more = Button("More")
        more.setMenu(self._menu)
        self._overview, self._tools = _OverviewTab(commands), ToolsTab(self.hub)
        self._tabs = QTabWidget(documentMode=True)
        self._tabs.tabBar().setAccessibleName("Views of this connection")
        self._tabs.addTab(self._overview, "Overview")
        self._tabs.addTab(self._tools, "Tools")
        self.search = self._tools.search
        labels = column(self._title, self._status, spacing=0)
        header = row(self._avatar, 4, labels, self._revoke, more, grow=labels)
        self.setLayout(column(header, self._banner, self._progress_card, self._tabs, spacing=14, grow=self._tabs))

    def refresh(self) -> None:
        """Show the connection as the snapshot has it."""
        view = self.hub.connection(self.name)
        if not view or view == self._view:
            return
        self._view = view
        self._avatar.set_name(avatar_name(view))
        self._title.setText(view.name)
        self._status.setText(status_text(view))
        self._status.set_tone(status_tone(view))
        self._revoke.setVisible(view.can_revoke)
        self._progress_card.setVisible(view.sign_in is not None)
        if view.sign_in:
            self._progress.set_progress(view.name, view.sign_in)
        self._refresh_banner(view)
        self._overview.set_view(view)
        self._tools.set_view(view)

    def focus_search(self) -> None:
        """Go to the Tools tab, and focus its search field."""
        self._tabs.setCurrentWidget(self._tools)
        super().focus_search()

    def _refresh_banner(self, view: ConnectionView) -> None:
        show, tone = self._banner.show_message, Tone.WARNING if view.needs_user else Tone.MUTED
        next_step = view.action or self._default_button(view)
        if view.state in _HEADLINES:
            show(tone, _HEADLINES[view.state], view.cause, next_step)
        elif view.changed_tools and not view.sign_in:
            title = f"The server has changed {plural(view.changed_tools, 'tool')}."
            show(Tone.WARNING, title, "Keyspan asks before a changed tool runs.", ButtonSpec("Review", self._review))
        elif view.cause and view.needs_user:
            show(tone, "", view.cause, next_step)
        elif view.cause and (view.name, view.cause) not in self._dismissed:
            show(tone, "", view.cause, ButtonSpec("OK", partial(self._dismiss, view)))
        else:
            self._banner.hide()

    def _default_button(self, view: ConnectionView) -> ButtonSpec:
        if view.state is State.PAUSED:
            return ButtonSpec("Resume", partial(self.commands.resume, view.name))
        if view.state in (State.OFFLINE, State.LOCKED, State.MISCONFIGURED):
            return ButtonSpec("Check", partial(self.commands.open_doctor, view.name))
        return ButtonSpec("Sign in", partial(self.commands.sign_in, view.name))

    def _dismiss(self, view: ConnectionView) -> None:
        self._dismissed.add((view.name, view.cause))
        self._banner.hide()

    def _review(self) -> None:
        self._tabs.setCurrentWidget(self._tools)
        self._tools.show_changed()

    def _fill_menu(self) -> None:
        assert self._view
        view, commands = self._view, self.commands
        self._menu.clear()
        self._menu.addAction("Sign in again", partial(commands.sign_in, view.name))
        self._menu.addAction("Change sign-in or access…", lambda: commands.open_connect_dialog().edit_sign_in(view))
        self._menu.addAction("Add account…", lambda: commands.open_connect_dialog().add_account(view))
        self._menu.addSeparator()
        self._menu.addAction("Copy assistant config", partial(commands.copy_config, view.name))
        self._menu.addAction("Check for problems…", partial(commands.open_doctor, view.name))
        self._menu.addSeparator()
        self._menu.addAction("Remove…", partial(commands.remove, view.name))


class _OverviewTab(QWidget):
    """A connection's account, scopes, space and assistants, and the switch for approval prompts."""

    _view: ConnectionView

    def __init__(self, commands: Commands) -> None:
        super().__init__()
        self._commands = commands
        self._setups: list[Setup] = []
        self._account, self._server, self._method = ElidedLabel(), ElidedLabel(), ElidedLabel()
        self._scopes, self._expiry, self._space = Label(), ElidedLabel(), ElidedLabel()
        self._added_to, self._last_used, self._attached = Label(), ElidedLabel(), Label()
        self._asking, self._asking_hint = check_box("Ask before a tool changes anything", self._set_asking), hint()
        self._form = form(
            ("Account", self._account),
            ("Server", self._server),
            ("Signs in with", self._method),
            ("Access", self._scopes),
            ("Next sign-in", self._expiry),
        )
        self._space_button = Button("Switch…", lambda: commands.pick_space(self._view.name))
        space_card = Card(row(self._space, self._space_button, grow=self._space))
        self._space_section = container(column(subheading("Space"), space_card, 8, spacing=6))
        usage = column(self._added_to, self._last_used, self._attached, spacing=2)
        add = Button("Add to my assistants…", lambda: commands.open_connect_dialog().add_to_assistants(self._view))
        assistants = subheading("Assistants"), Card(row(usage, add, grow=usage))
        approvals = subheading("Approvals"), Card(column(self._asking, self._asking_hint, spacing=2))
        content = column(14, Card(self._form), 8, self._space_section, *assistants, 8, *approvals, STRETCH, spacing=6)
        self.setLayout(column(scroll_area(content)))
        SetupLoader(self, self._set_setups, commands.show_problem)

    def set_view(self, view: ConnectionView) -> None:
        """Show a connection."""
        self._view = view
        scopes = (one_line(f"{scope.meaning} ({scope.name})" if scope.meaning else scope.name) for scope in view.scopes)
        no_expiry = "Only if the service asks for it" if view.can_revoke and not view.needs_user else ""
        values = {
            self._account: view.account,
            self._server: view.url,
            self._method: METHOD_NAMES[view.way],
            self._scopes: "\n".join(scopes),
            self._expiry: format_time(view.sign_in_by) if view.sign_in_by else no_expiry,
        }
        for label, text in values.items():
            label.setText(text)
            self._form.setRowVisible(label, bool(text))
        self._space_section.setVisible(bool(view.space or view.spaces) and view.can_revoke)
        self._space.setText(view.space.name if view.space else "None chosen")
        self._space_button.setText("Switch…" if view.space else "Choose…")
        used = view.last_used and f"Last used by {one_line(view.last_used_by, 40)} · {format_time(view.last_used)}"
        self._last_used.setText(used or "Not used yet")
        attached = ", ".join(dict.fromkeys(view.assistants))
        self._attached.set_text_or_hide(f"Open now: {attached}" if attached else "")
        self._set_setups(self._setups)
        self._asking.setChecked(view.asking)
        access = Access.TRUST if view.access is Access.ASK and not view.asking else view.access  # A rule allows '*'.
        own = ", ".join(f"{one_line(name, 40)} ({level})" for name, level in view.access_for.items())
        self._asking_hint.setText(_ACCESS_HINTS[access] + (f"\nThese have access of their own: {own}." if own else ""))

    def _set_setups(self, setups: list[Setup]) -> None:
        self._setups = setups
        titles = [setup.assistant.title for setup in setups if setup.serves(self._view.name)]
        self._added_to.set_text_or_hide(f"Added to {', '.join(titles)}" if titles else "")

    def _set_asking(self, asking: bool) -> None:
        def on_refusal(problem: Problem) -> None:
            self._asking.setChecked(self._view.asking)
            self._commands.show_problem(problem)

        self._commands.hub.send(self, SetAsking(self._view.name, asking), on_error=on_refusal)
