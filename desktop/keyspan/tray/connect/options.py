"""The second step: how to sign in, and with what access. Most people only press the button."""

from contextlib import suppress

from msgspec.structs import replace
from PySide6.QtCore import Signal
from PySide6.QtGui import QFocusEvent
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from keyspan.errors import Problem
from keyspan.ipc.requests import Connect, ListScopes
from keyspan.ipc.views import ConnectionView, ProviderView, State
from keyspan.model import DEFAULT_REDIRECT_URI, AuthMethod, Options, Secrets
from keyspan.tray.connect.scopes import ScopeChoice
from keyspan.tray.kit.cards import Banner
from keyspan.tray.kit.controls import Button, MainButton, checkbox, field
from keyspan.tray.kit.labels import Avatar, Line, hint
from keyspan.tray.kit.layout import MARGIN, STRETCH, column, form, row, scrolling
from keyspan.tray.kit.theme import Tone
from keyspan.tray.link import HubLink
from keyspan.urls import KEY_SLOT, split_key

WAYS = {
    AuthMethod.OAUTH: "Your browser",
    AuthMethod.KEY: "An API key",
    AuthMethod.CLIENT_CREDENTIALS: "A client ID and secret",
}
_EXPLANATIONS = {
    None: "It needs no sign-in.",
    AuthMethod.OAUTH: "Your browser opens, and you sign in there as usual. Keyspan never sees your password.",
    AuthMethod.KEY: "Keyspan keeps the key in your keychain. Assistants never see it.",
    AuthMethod.CLIENT_CREDENTIALS: "For a service account. Keyspan keeps the secret in your keychain.",
}


class OptionsStep(QWidget):
    submitted = Signal(object)
    """A Connect request."""
    dismissed = Signal()

    def __init__(
        self, hub: HubLink, provider: ProviderView, *, existing: ConnectionView | None = None, name: str = ""
    ) -> None:
        """With `existing`, change that connection. With `name`, make a new one of that name."""
        super().__init__()
        provider, pasted_key = _without_key(provider)
        self.banner, self.title = Banner(), provider.title
        self._provider, self._existing = provider, existing
        self._way = QComboBox()
        self._way.setAccessibleName("Sign in with")
        for way in provider.ways:
            self._way.addItem(WAYS[way])
        if existing and existing.way in provider.ways:
            self._way.setCurrentIndex(provider.ways.index(existing.way))
        self._name = field("Name", "Chosen for you")
        self._name.setText(name)
        self._key = field("API key", secret=True)
        self._key.setText(pasted_key)
        self._header = field("Header", "Only if the service names one, such as X-API-Key")
        self._client_id = field("Client ID")
        self._client_secret = field("Client secret", secret=True)
        self._redirect = field("Redirect URI")
        self._redirect.setText(DEFAULT_REDIRECT_URI)
        self._named = bool(name)
        self._already = None if existing or name else _signed_in_at(hub, provider.url)
        self._fields = form(
            ("Sign in with", self._way),
            *((box.accessibleName(), box) for box in self._boxes()),
        )
        self._scopes = ScopeChoice(existing.scopes if existing else [])
        self._explanation = hint()
        self._more = checkbox("More options", lambda _: self._draw())
        self._go = MainButton("", self._submit)
        self._lay_out()
        if self._already:
            self._name.setPlaceholderText(self._already)
            advice = "This replaces its sign-in. To keep that and add another account, type a new name."
            self.banner.say(Tone.QUIET, f"You already have this service, as “{self._already}”.", advice)
        self._way.currentIndexChanged.connect(self._change_way)
        self._scopes.offer(provider.scopes)
        if not provider.scopes and AuthMethod.OAUTH in provider.ways:
            hub.ask(self, ListScopes(self._target()), self._scopes.offer, lambda _: None)  # Connect will say why.
        self._draw()

    def focusInEvent(self, _event: QFocusEvent) -> None:
        next(iter(self._required_boxes()), self._go).setFocus()

    def _boxes(self) -> tuple[QLineEdit, ...]:
        return self._name, self._key, self._header, self._client_id, self._client_secret, self._redirect

    def _lay_out(self) -> None:
        avatar = Avatar()
        avatar.set_title(self._provider.title)
        title = column(
            Line(self._provider.title, scale=1.4, bold=True), Line(self._provider.url, Tone.QUIET), spacing=0
        )
        leave = Button("Cancel" if self._existing or self._named else "Back", self.dismissed.emit)
        body = scrolling(column(self._explanation, self._fields, self._scopes, STRETCH, spacing=14))
        self.setLayout(
            column(
                row(avatar, title, spacing=12, grow=title),
                self.banner,
                body,
                row(self._more, STRETCH, leave, self._go),
                spacing=14,
                margin=MARGIN,
                grow=body,
            )
        )

    def _chosen_way(self) -> AuthMethod | None:
        return self._provider.ways[self._way.currentIndex()] if self._provider.ways else None

    def _target(self) -> str:
        return self._existing.name if self._existing else self._provider.url

    def _wanted_boxes(self) -> list[QLineEdit]:
        way, more = self._chosen_way(), self._more.isChecked()
        own_client = way is AuthMethod.OAUTH and (more or self._provider.own_client)
        wanted = {
            self._key: way is AuthMethod.KEY,
            self._header: way is AuthMethod.KEY and more,
            self._client_id: own_client or way is AuthMethod.CLIENT_CREDENTIALS,
            self._client_secret: own_client or way is AuthMethod.CLIENT_CREDENTIALS,
            self._redirect: own_client,
            self._name: not self._existing and (more or self._named or bool(self._already)),
        }
        return [box for box, shown in wanted.items() if shown]

    def _required_boxes(self) -> list[QLineEdit]:
        return {
            AuthMethod.KEY: [self._key],
            AuthMethod.CLIENT_CREDENTIALS: [self._client_id, self._client_secret],
            AuthMethod.OAUTH: [self._client_id] if self._provider.own_client and not self._existing else [],
            None: [],
        }[self._chosen_way()]

    def _change_way(self) -> None:
        if self.banner.tone is Tone.DANGER:  # It was about the other way.
            self.banner.hide()
        self._draw()

    def _draw(self) -> None:
        way, wanted = self._chosen_way(), self._wanted_boxes()
        self._fields.setRowVisible(self._way, len(self._provider.ways) > 1)
        for box in self._boxes():
            self._fields.setRowVisible(box, box in wanted)
        self._scopes.setVisible(way in (AuthMethod.OAUTH, AuthMethod.CLIENT_CREDENTIALS))
        own_app = " First register an app with the service, using the redirect URI below."
        self._explanation.setText(
            _EXPLANATIONS[way] + own_app * (way is AuthMethod.OAUTH and self._provider.own_client)
        )
        self._go.setText("Sign in" if way is AuthMethod.OAUTH else "Connect")
        optional = way is AuthMethod.OAUTH and not self._provider.own_client
        self._client_id.setPlaceholderText(
            "Only if you have registered your own app" if optional else "From the service's developer settings"
        )

    def _submit(self) -> None:
        typed = {box: box.text().strip() for box in self._wanted_boxes() if box.text().strip()}
        if missing := next((box for box in self._required_boxes() if box not in typed), None):
            self.banner.complain(Problem(f"The {missing.accessibleName()} is missing.", "Paste it below."))
            missing.setFocus()
            return
        self.banner.hide()
        key, header, client_id = typed.get(self._key), typed.get(self._header), typed.get(self._client_id)
        options = Options(
            name=typed.get(self._name),
            provider=self._provider.id or None,
            way=self._chosen_way(),
            scopes=None if self._scopes.isHidden() else self._scopes.chosen(),
            client_id=client_id,
            redirect_uri=typed.get(self._redirect) if client_id else None,
        )
        secrets = Secrets(
            api_key=None if header else key,
            headers={header: key} if header and key else {},
            client_secret=typed.get(self._client_secret),
        )
        self.submitted.emit(Connect(self._target(), options, secrets))


def _without_key(provider: ProviderView) -> tuple[ProviderView, str]:
    """A key that was pasted as part of the URL moves to its own field."""
    with suppress(Problem):  # Connect will say why.
        url, key = split_key(provider.url)
        if KEY_SLOT in url:
            return replace(provider, url=url, ways=[AuthMethod.KEY]), key or ""
    return provider, ""


def _signed_in_at(hub: HubLink, url: str) -> str | None:
    """The name of the connection that the hub would take this URL to mean, unless it has never been used."""
    first = next((view for view in hub.snapshot.connections if view.url.rstrip("/") == url.rstrip("/")), None)
    return first.name if first and first.state is not State.NEW else None
