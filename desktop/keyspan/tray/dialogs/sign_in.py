"""The form that starts a sign-in, and the view of its progress."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import Signal
from PySide6.QtGui import QFocusEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from keyspan.errors import Problem
from keyspan.ipc.requests import ConfirmAccount, Connect, ListScopes
from keyspan.ipc.views import ConnectionView, Phase, ProviderView, Scope, SignIn, State
from keyspan.model import DEFAULT_REDIRECT_URI, Action, ActionKind, AuthMethod, Options, Secrets
from keyspan.tray.hub_client import HubClient
from keyspan.tray.widgets import controls
from keyspan.tray.widgets.controls import Button, Callback, Checklist, ChecklistItem, PrimaryButton, line_edit
from keyspan.tray.widgets.labels import Avatar, Countdown, ElidedLabel, Label, heading, hint, subheading
from keyspan.tray.widgets.layout import MARGIN, STRETCH, column, container, form, row, scroll_area
from keyspan.tray.widgets.messages import ActionHandler, Banner
from keyspan.tray.widgets.theme import Tone
from keyspan.urls import KEY_SLOT, same_server, split_key

METHOD_NAMES = {
    AuthMethod.OAUTH: "Your browser",
    AuthMethod.KEY: "An API key",
    AuthMethod.CLIENT_CREDENTIALS: "A client ID and secret",
}
_METHOD_HINTS = {
    None: "It needs no sign-in.",
    AuthMethod.OAUTH: "Your browser opens, and you sign in there as usual. Keyspan never sees your password.",
    AuthMethod.KEY: "Keyspan keeps the key in your keychain. Assistants never see it.",
    AuthMethod.CLIENT_CREDENTIALS: "For a service account. Keyspan keeps the secret in your keychain.",
}
_PHASE_HEADINGS = {
    Phase.PREPARING: "Contacting the server…",
    Phase.WAITING: "Continue in your browser",
    Phase.VERIFYING: "Checking that it works…",
    Phase.CONFIRMING: "That is a different account",
}
_MAX_SCOPES = 200


class SignInForm(QWidget, ActionHandler):
    """Asks how to sign in, and for which scopes. It changes the `existing` connection, or else adds one."""

    submitted = Signal(object)
    """Carries a Connect request."""
    dismissed = Signal()

    def __init__(
        self, hub: HubClient, provider: ProviderView, *, existing: ConnectionView | None = None, name: str = ""
    ) -> None:
        super().__init__()
        provider, pasted_key = _split_key(provider)
        self.banner, self.provider = Banner(), provider
        self._existing = existing
        self._target = existing.name if existing else provider.url
        self._method_box = controls.combo_box("Sign in with", [METHOD_NAMES[method] for method in provider.ways])
        if existing:
            self._method_box.setCurrentText(METHOD_NAMES[existing.way])
        self._name = line_edit("Name", "Chosen for you", text=name)
        self._key = line_edit("API key", text=pasted_key, secret=True)
        self._header = line_edit("Header", "Only if the service names one, such as X-API-Key")
        self._client_id, self._client_secret = line_edit("Client ID"), line_edit("Client secret", secret=True)
        self._redirect_uri = line_edit("Redirect URI", text=DEFAULT_REDIRECT_URI)
        self._edits = self._name, self._key, self._header, self._client_id, self._client_secret, self._redirect_uri
        self._form = form(*((field.accessibleName(), field) for field in (self._method_box, *self._edits)))
        self._scopes = _ScopeList(existing.scopes if existing else [])
        self._hint = hint()
        self._more = controls.check_box("More options", lambda _: self._refresh())
        self._submit_button = PrimaryButton("", self._submit)
        self._build(Button("Cancel" if existing or name else "Back", self.dismissed.emit))
        duplicate = None if existing or name else _signed_in_connection(hub, provider.url)
        self._always_ask_name = bool(name or duplicate)
        if duplicate:
            self._name.setPlaceholderText(duplicate)
            advice = "This replaces its sign-in. To keep that and add another account, type a new name."
            self.banner.show_message(Tone.MUTED, f"You already have this service, as “{duplicate}”.", advice)
        self._method_box.currentIndexChanged.connect(self._on_method_changed)
        self._scopes.set_scopes(provider.scopes)
        if not provider.scopes and AuthMethod.OAUTH in provider.ways:  # If this fails, so will Connect, which says why.
            hub.send(self, ListScopes(self._target), self._scopes.set_scopes, on_error=lambda _: None)
        self._refresh()

    def callback_for(self, action: Action) -> Callback | None:
        """Return what submits this form again, or reveals the field that the action asks for."""
        match action.kind:
            case ActionKind.SIGN_IN:
                return self._submit
            case ActionKind.ENTER_KEY if AuthMethod.KEY in self.provider.ways:
                return partial(self._reveal, self._key, AuthMethod.KEY)
            case ActionKind.ENTER_CLIENT_ID:
                return partial(self._reveal, self._client_id, AuthMethod.OAUTH)
        return None

    def focusInEvent(self, _event: QFocusEvent) -> None:
        next(iter(self._required_edits()), self._submit_button).setFocus()

    def _build(self, cancel: Button) -> None:
        name, url = self.provider.title, self.provider.url
        title = column(ElidedLabel(name, scale=1.4, bold=True), ElidedLabel(url, Tone.MUTED), spacing=0)
        header = row(Avatar(name), title, spacing=12, grow=title)
        body = scroll_area(column(self._hint, self._form, self._scopes, STRETCH, spacing=14))
        buttons = row(self._more, STRETCH, cancel, self._submit_button)
        self.setLayout(column(header, self.banner, body, buttons, spacing=14, margin=MARGIN, grow=body))

    def _method(self) -> AuthMethod | None:
        return self.provider.ways[self._method_box.currentIndex()] if self.provider.ways else None

    def _visible_edits(self) -> list[QLineEdit]:
        method, more = self._method(), self._more.isChecked()
        own_client = method is AuthMethod.OAUTH and (more or self.provider.own_client)
        visible = {
            self._key: method is AuthMethod.KEY,
            self._header: method is AuthMethod.KEY and more,
            self._client_id: own_client or method is AuthMethod.CLIENT_CREDENTIALS,
            self._client_secret: own_client or method is AuthMethod.CLIENT_CREDENTIALS,
            self._redirect_uri: own_client,
            self._name: not self._existing and (more or self._always_ask_name),
        }
        return [edit for edit in visible if visible[edit]]

    def _required_edits(self) -> list[QLineEdit]:
        return {
            AuthMethod.KEY: [self._key],
            AuthMethod.CLIENT_CREDENTIALS: [self._client_id, self._client_secret],
            AuthMethod.OAUTH: [self._client_id] if self.provider.own_client and not self._existing else [],
            None: [],
        }[self._method()]

    def _reveal(self, edit: QLineEdit, method: AuthMethod) -> None:
        if edit not in self._visible_edits():
            self._method_box.setCurrentText(METHOD_NAMES[method])
        if edit not in self._visible_edits():
            self._more.click()
        edit.setFocus()
        edit.selectAll()

    def _on_method_changed(self) -> None:
        if self.banner.tone is Tone.DANGER:  # That failure was the other method's.
            self.banner.hide()
        self._refresh()

    def _refresh(self) -> None:
        method, visible = self._method(), self._visible_edits()
        is_oauth, own_client = method is AuthMethod.OAUTH, self.provider.own_client
        self._form.setRowVisible(self._method_box, len(self.provider.ways) > 1)
        for edit in self._edits:
            self._form.setRowVisible(edit, edit in visible)
        self._scopes.setVisible(is_oauth or method is AuthMethod.CLIENT_CREDENTIALS)
        register = " First register an app with the service, using the redirect URI below."
        self._hint.setText(_METHOD_HINTS[method] + (register if is_oauth and own_client else ""))
        self._submit_button.setText("Sign in" if is_oauth else "Connect")
        optional, required = "Only if you have registered your own app", "From the service's developer settings"
        self._client_id.setPlaceholderText(optional if is_oauth and not own_client else required)

    def _submit(self) -> None:
        values = {edit: edit.text().strip() for edit in self._visible_edits() if edit.text().strip()}
        if missing := next((edit for edit in self._required_edits() if edit not in values), None):
            self.banner.show_message(Tone.DANGER, f"The {missing.accessibleName()} is missing.", "Paste it below.")
            missing.setFocus()
            return
        self.banner.hide()
        key, header, client_id = values.get(self._key), values.get(self._header), values.get(self._client_id)
        options = Options(
            name=values.get(self._name),
            provider=self.provider.id or None,
            way=self._method(),
            scopes=None if self._scopes.isHidden() else self._scopes.chosen,
            client_id=client_id,
            redirect_uri=values.get(self._redirect_uri) if client_id else None,
        )
        secrets = Secrets(
            api_key=None if header else key,
            headers={header: key} if header and key else {},
            client_secret=values.get(self._client_secret),
        )
        self.submitted.emit(Connect(self._target, options, secrets))


def _split_key(provider: ProviderView) -> tuple[ProviderView, str]:
    """Take a key that was pasted as part of the URL out of it, for the key's own field."""
    with suppress(Problem):  # Connect will say why.
        url, key = split_key(provider.url)
        if KEY_SLOT in url:
            return replace(provider, url=url, ways=[AuthMethod.KEY]), key or ""
    return provider, ""


def _signed_in_connection(hub: HubClient, url: str) -> str | None:
    """Return the name of the connection that the hub would reuse for this URL, unless that has never signed in."""
    first = next((view for view in hub.snapshot.connections if same_server(view.url, url)), None)
    return first.name if first and first.state is not State.NEW else None


class _ScopeList(QWidget):
    """A check box for each scope. The granted scopes start checked or, if there are none, the default ones."""

    def __init__(self, granted: list[Scope]) -> None:
        super().__init__()
        self.chosen: list[str] | None = None
        """None until the user changes something, which leaves the choice to the hub."""
        self._granted = granted
        self._heading, self._checklist = subheading("What assistants may do"), Checklist()
        self._checklist.toggled.connect(self._on_toggled)
        self.setLayout(column(self._heading, self._checklist, spacing=6))

    def set_scopes(self, scopes: list[Scope]) -> None:
        """List these scopes, along with the granted ones."""
        offered = {scope.name: scope for scope in (*self._granted, *scopes[:_MAX_SCOPES])}.values()
        checked = {scope.name for scope in self._granted} or {scope.name for scope in offered if scope.default}
        self._checklist.set_items([_scope_item(scope, scope.name in checked) for scope in offered])
        self._heading.setVisible(bool(offered))
        self.chosen = None

    def _on_toggled(self) -> None:
        self.chosen = self._checklist.checked_keys()


def _scope_item(scope: Scope, checked: bool) -> ChecklistItem:
    if 0 < len(scope.meaning) <= 60:  # It fits on the check box's one line.
        return ChecklistItem(scope.name, scope.meaning, scope.name, checked)
    return ChecklistItem(scope.name, scope.name, scope.meaning, checked)


class SignInProgressView(QWidget):
    """Shows a sign-in that is under way, whether the user or an assistant started it."""

    def __init__(self, hub: HubClient, open_link: Callable[[str], object]) -> None:
        super().__init__()
        self._hub = hub
        self._connection, self._url = "", ""
        self._heading, self._text, self._code = heading(), Label(), Label(scale=1.8, bold=True)
        self._countdown = Countdown("The link works for another {}.")
        reopen = Button("Open again", lambda: open_link(self._url))
        self._link = container(row(reopen, controls.copy_button("Copy link", lambda: self._url), STRETCH))
        keep = PrimaryButton("Keep the old account", partial(self._confirm_account, False))
        self._question = container(row(keep, Button("Switch", partial(self._confirm_account, True)), STRETCH))
        self.setLayout(column(self._heading, self._text, self._code, self._countdown, self._link, self._question))

    def set_progress(self, connection: str, sign_in: SignIn) -> None:
        """Show the phase that a connection's sign-in has reached."""
        self._connection, self._url = connection, sign_in.url
        is_waiting = sign_in.phase is Phase.WAITING
        self._heading.setText(_PHASE_HEADINGS[sign_in.phase])
        self._text.set_text_or_hide(f"{sign_in.reason} {_instruction(sign_in)}".strip())
        self._code.set_text_or_hide(sign_in.user_code if is_waiting else "")
        self._countdown.set_deadline(sign_in.deadline if is_waiting else None)
        self._link.setVisible(is_waiting)
        self._question.setVisible(sign_in.phase is Phase.CONFIRMING)

    def _confirm_account(self, accept: bool) -> None:
        self._hub.send(self, ConfirmAccount(self._connection, accept))


def _instruction(sign_in: SignIn) -> str:
    if sign_in.phase is Phase.CONFIRMING:
        return (
            f"You signed in as {sign_in.new_account}, but this connection belongs to {sign_in.old_account}. "
            "Switching forgets its space and what you have allowed."
        )
    if sign_in.phase is not Phase.WAITING:
        return ""
    if sign_in.user_code:
        return "Enter this code on the page that opens."
    return "Sign in on the page that opened, and allow access. Keyspan carries on by itself."
