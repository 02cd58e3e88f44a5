"""The Connect dialog: pick a provider, sign in, choose a space, and add the connection to assistants."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QProgressBar, QStackedLayout, QWidget

from keyspan.errors import Problem
from keyspan.ipc.client import Client
from keyspan.ipc.requests import Connect, ListProviders
from keyspan.ipc.views import AnyEvent, ConnectionView, OpenLink, Phase, Progress, ProviderView, SignIn, State
from keyspan.model import Action, AuthMethod, unused_name
from keyspan.tray.dialogs.assistants import InstallStep
from keyspan.tray.dialogs.pickers import ProviderPicker, SpacePicker, custom_provider
from keyspan.tray.dialogs.sign_in import SignInForm, SignInProgressView
from keyspan.tray.hub_client import HubClient
from keyspan.tray.threads import OnError, OnResult, call_in_gui_thread, run_in_thread
from keyspan.tray.widgets.controls import Button, Callback
from keyspan.tray.widgets.labels import ElidedLabel
from keyspan.tray.widgets.layout import MARGIN, STRETCH, column, container, row
from keyspan.tray.widgets.theme import Tone
from keyspan.tray.widgets.windows import Dialog, show_window


class ConnectDialog(Dialog):
    """A stack of steps. It opens empty, and the public method that is called next picks the first step.

    When a sign-in moves on, the dialog is raised but not activated: the user may be typing elsewhere by then.
    """

    connected = Signal(str)

    def __init__(self, parent: QWidget, hub: HubClient, open_link: Callable[[str], object], *, is_demo: bool) -> None:
        super().__init__(parent, "Connect")
        self._hub, self._open_link, self._is_demo = hub, open_link, is_demo
        self._attempt: _ConnectAttempt | None = None
        self._form: SignInForm | None = None
        self._existing: ConnectionView | None = None
        self._progress_title, self._progress = ElidedLabel(tone=Tone.MUTED), SignInProgressView(hub, open_link)
        self._progress_bar = QProgressBar(minimum=0, maximum=0, textVisible=False)
        self._progress_bar.setAccessibleName("Signing in")
        self._progress_bar.setFixedHeight(12)
        text = column(self._progress_title, self._progress, spacing=2)
        buttons = row(STRETCH, Button("Cancel", self._go_back))
        self._progress_step = container(column(text, 8, self._progress_bar, STRETCH, buttons, margin=MARGIN))
        self._catalog = ProviderPicker()
        self._catalog.picked.connect(self._on_provider_picked)
        self._catalog.dismissed.connect(self.reject)
        self._steps = QStackedLayout(self)
        self._steps.addWidget(QWidget())
        self.finished.connect(self._cancel_attempt)
        self.resize(540, 520)

    def show_catalog(self, provider_id: str | None = None) -> None:
        """Start at the catalog, or at the form of one of its providers."""

        def fill(providers: list[ProviderView]) -> None:
            self._catalog.set_providers(providers)
            for provider in providers:
                if provider.id == provider_id:
                    self._on_provider_picked(provider)

        self._show_step(self._catalog)
        self._load_providers(fill)

    def sign_in(self, view: ConnectionView) -> None:
        """Sign a connection in again. The form is skipped unless a secret must be typed."""
        self._existing = view
        if view.way is AuthMethod.OAUTH or view.state is State.LOCKED:
            self._start_attempt(view.name, Connect(view.name))
        else:
            self.edit_sign_in(view)

    def edit_sign_in(self, view: ConnectionView, problem: Problem | None = None, action: Action | None = None) -> None:
        """Start at a connection's form, showing `problem` or with the focus on the field that `action` asks for."""

        def show(providers: list[ProviderView]) -> None:
            form = self._show_form(SignInForm(self._hub, _provider_of(view, providers), existing=view))
            if problem:
                form.banner.show_problem(problem)
            if action and (reveal_field := form.callback_for(action)):
                reveal_field()

        self._existing = view
        self._load_providers(show)

    def add_account(self, view: ConnectionView) -> None:
        """Start at the form for a second connection to the same server."""
        name = unused_name(view.name, {other.name for other in self._hub.snapshot.connections})
        self._load_providers(lambda found: self._show_form(SignInForm(self._hub, _provider_of(view, found), name=name)))

    def add_to_assistants(self, view: ConnectionView) -> None:
        """Go to the last step, which adds a connection to assistants."""
        step = InstallStep(view.name, is_demo=self._is_demo)
        step.dismissed.connect(self.accept)
        self._show_step(step)

    def is_signing_in(self) -> bool:
        """Whether closing the dialog would cancel a sign-in."""
        return self._attempt is not None

    def _load_providers(self, on_loaded: OnResult[list[ProviderView]]) -> None:
        def give_up(problem: Problem) -> None:
            self.reject()
            self._hub.request_failed.emit(problem)

        self._hub.when_attached(self, lambda: self._hub.send(self, ListProviders(), on_loaded, give_up))

    def _show_step(self, step: QWidget) -> None:
        if self._steps.indexOf(step) < 0:
            self._steps.addWidget(step)
        self._steps.setCurrentWidget(step)
        step.setFocus()

    def _on_provider_picked(self, provider: ProviderView) -> None:
        self._show_form(SignInForm(self._hub, provider), on_back=lambda: self._show_step(self._catalog))

    def _show_form(self, form: SignInForm, on_back: Callback | None = None) -> SignInForm:
        form.submitted.connect(partial(self._start_attempt, form.provider.title))
        form.dismissed.connect(on_back or self.reject)
        self._form = form
        self._show_step(form)
        return form

    def _start_attempt(self, title: str, request: Connect) -> None:
        self._progress_title.setText(f"Signing in to {title}")
        self._progress.set_progress("", SignIn(phase=Phase.PREPARING))
        self._show_step(self._progress_step)
        self._attempt = _ConnectAttempt(self, request, self._on_success, self._on_failure)
        self._attempt.event_received.connect(self._on_event)

    def _on_event(self, event: AnyEvent) -> None:
        if isinstance(event, OpenLink):
            self._open_link(event.url)
        elif isinstance(event, Progress):
            self._progress.set_progress(event.connection, event.sign_in)
            self._progress_bar.setVisible(event.sign_in.phase is not Phase.CONFIRMING)
            if event.sign_in.phase is Phase.CONFIRMING:
                show_window(self, activate=False)

    def _on_success(self, view: ConnectionView) -> None:
        self._attempt = None
        self.connected.emit(view.name)
        show_window(self, activate=False)
        if view.state is State.NEEDS_SPACE:
            picker = SpacePicker(self._hub, view)
            picker.finished.connect(lambda: self._finish(view))
            self._show_step(picker)
        else:
            self._finish(view)

    def _finish(self, view: ConnectionView) -> None:
        if self._existing and (self._existing.state is not State.NEW or self._existing.assistants):
            self.accept()  # Assistants have this connection already.
        else:
            self.add_to_assistants(view)

    def _on_failure(self, problem: Problem) -> None:
        self._attempt = None
        if self._form:
            self._form.banner.show_problem(problem)
            self._show_step(self._form)
        elif self._existing:
            self.edit_sign_in(self._existing, problem)
        show_window(self, activate=False)

    def _go_back(self) -> None:
        self._cancel_attempt()
        if self._form:
            self._show_step(self._form)
        else:
            self.reject()

    def _cancel_attempt(self) -> None:
        if self._attempt:
            self._attempt.cancel()
            self._attempt = None


class _ConnectAttempt(QObject):
    """Sends one Connect request on a socket of its own, so that closing that socket cancels only this sign-in."""

    event_received = Signal(object)

    def __init__(self, parent: QObject, request: Connect, on_done: OnResult[ConnectionView], on_error: OnError) -> None:
        super().__init__(parent)
        self._client: Future[Client] = Future()
        self._pending = run_in_thread(self, lambda: self._run(request), on_done, on_error)

    def cancel(self) -> None:
        """End the sign-in, and report nothing more."""
        self._pending.discard()
        self._client.add_done_callback(lambda opened: opened.result().close())

    def _run(self, request: Connect) -> ConnectionView:
        with Client(lambda event: call_in_gui_thread(self, lambda: self._on_event(event))) as client:
            self._client.set_result(client)
            return client.ask(request)

    def _on_event(self, event: AnyEvent) -> None:
        if not self._pending.discarded:
            self.event_received.emit(event)


def _provider_of(view: ConnectionView, providers: list[ProviderView]) -> ProviderView:
    """Return a connection's provider with the connection's own URL, which may be that of a self-hosted copy."""
    provider = next((each for each in providers if each.id == view.provider), None)
    return replace(provider, url=view.url) if provider else custom_provider(view.url)
