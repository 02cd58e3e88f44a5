"""Leads from choosing a service, through signing in and choosing a space, to adding it to assistants."""

import itertools
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QProgressBar, QStackedLayout, QWidget

from keyspan.errors import Problem
from keyspan.ipc.requests import Connect, ListProviders
from keyspan.ipc.views import AnyEvent, ConnectionView, OpenLink, Phase, Progress, ProviderView, SignIn, State
from keyspan.model import AuthMethod
from keyspan.tray.assistants.offer import OfferStep
from keyspan.tray.connect.attempt import Attempt
from keyspan.tray.connect.catalog import CatalogStep, unlisted
from keyspan.tray.connect.options import OptionsStep
from keyspan.tray.connect.progress import SignInProgress
from keyspan.tray.kit.controls import Button
from keyspan.tray.kit.dialogs import Dialog, present
from keyspan.tray.kit.labels import Line
from keyspan.tray.kit.layout import MARGIN, STRETCH, column, panel, row
from keyspan.tray.kit.theme import Tone
from keyspan.tray.link import HubLink
from keyspan.tray.prompts.spaces import SpacePicker


class ConnectDialog(Dialog):
    connected = Signal(str)

    def __init__(self, parent: QWidget, hub: HubLink, open_link: Callable[[str], object], *, demo: bool) -> None:
        super().__init__(parent, "Connect")
        self._hub, self._open_link, self._demo = hub, open_link, demo
        self._attempt: Attempt | None = None
        self._options: OptionsStep | None = None
        self._existing: ConnectionView | None = None
        self._progress = SignInProgress(hub, open_link)
        self._busy = QProgressBar(minimum=0, maximum=0, textVisible=False)
        self._busy.setAccessibleName("Signing in")
        self._busy.setFixedHeight(12)
        cancel = row(STRETCH, Button("Cancel", self._back_out))
        self._service = Line(tone=Tone.QUIET)
        words = column(self._service, self._progress, spacing=2)
        self._waiting = panel(column(words, 8, self._busy, STRETCH, cancel, margin=MARGIN))
        self._catalog = CatalogStep()
        self._catalog.picked.connect(self._ask_options)
        self._catalog.dismissed.connect(self.reject)
        self._steps = QStackedLayout(self)
        self._steps.addWidget(QWidget())
        self.finished.connect(self._cancel)
        self.resize(540, 520)

    def choose_server(self, provider: str | None = None) -> None:
        def offer(providers: list[ProviderView]) -> None:
            self._catalog.offer(providers)
            for entry in providers:
                if entry.id == provider:
                    self._ask_options(entry)

        self._go(self._catalog)
        self._with_providers(offer)

    def sign_in(self, view: ConnectionView) -> None:
        """Ask nothing that the connection already knows."""
        self._existing = view
        if view.way is AuthMethod.OAUTH or view.state is State.LOCKED:
            self._start(view.name, Connect(view.name))
        else:
            self.change(view)

    def change(self, view: ConnectionView, problem: Problem | None = None) -> None:
        def ask(providers: list[ProviderView]) -> None:
            step = self._show_options(OptionsStep(self._hub, _provider_of(view, providers), existing=view))
            if problem:
                step.banner.complain(problem)

        self._existing = view
        self._with_providers(ask)

    def add_account(self, view: ConnectionView) -> None:
        name = next(free for n in itertools.count(2) if not self._hub.connection(free := f"{view.name}-{n}"))
        self._with_providers(
            lambda providers: self._show_options(OptionsStep(self._hub, _provider_of(view, providers), name=name))
        )

    def offer_assistants(self, view: ConnectionView) -> None:
        step = OfferStep(view.name, demo=self._demo)
        step.dismissed.connect(self.accept)
        self._go(step)

    def is_signing_in(self) -> bool:
        return self._attempt is not None

    def picks_space_of(self, name: str) -> bool:
        step = self._steps.currentWidget()
        return isinstance(step, SpacePicker) and step.view.name == name

    def _with_providers(self, then: Callable[[list[ProviderView]], object]) -> None:
        def give_up(problem: Problem) -> None:
            self.reject()
            self._hub.refused.emit(problem)

        self._hub.when_attached(self, lambda: self._hub.ask(self, ListProviders(), then, give_up))

    def _go(self, step: QWidget) -> None:
        if self._steps.indexOf(step) < 0:
            self._steps.addWidget(step)
        self._steps.setCurrentWidget(step)
        step.setFocus()

    def _ask_options(self, provider: ProviderView) -> None:
        self._show_options(OptionsStep(self._hub, provider), back=lambda: self._go(self._catalog))

    def _show_options(self, step: OptionsStep, back: Callable[[], object] | None = None) -> OptionsStep:
        step.submitted.connect(partial(self._start, step.title))
        step.dismissed.connect(back or self.reject)
        self._options = step
        self._go(step)
        return step

    def _start(self, service: str, request: Connect) -> None:
        self._service.setText(f"Signing in to {service}")
        self._progress.draw("", SignIn(phase=Phase.PREPARING))
        self._go(self._waiting)
        self._attempt = Attempt(self, request)
        self._attempt.told.connect(self._follow)
        self._attempt.succeeded.connect(self._succeed)
        self._attempt.failed.connect(self._fail)

    def _follow(self, event: AnyEvent) -> None:
        if isinstance(event, OpenLink):
            self._open_link(event.url)
        elif isinstance(event, Progress):
            self._progress.draw(event.connection, event.sign_in)
            self._busy.setVisible(event.sign_in.phase is not Phase.CONFIRMING)
            if event.sign_in.phase is Phase.CONFIRMING:
                present(self, activate=False)

    def _succeed(self, view: ConnectionView) -> None:
        self._attempt = None
        self.connected.emit(view.name)
        if view.state is State.NEEDS_SPACE:
            picker = SpacePicker(self._hub, view)
            picker.chosen.connect(self._finish)
            picker.dismissed.connect(lambda: self._finish(view))
            self._go(picker)
            present(self, activate=False)
        else:
            self._finish(view)

    def _finish(self, view: ConnectionView) -> None:
        if self._existing and (self._existing.state is not State.NEW or self._existing.assistants):
            self.accept()
        else:
            self.offer_assistants(view)
            present(self, activate=False)

    def _fail(self, problem: Problem) -> None:
        self._attempt = None
        if self._options:
            self._options.banner.complain(problem)
            self._go(self._options)
        elif self._existing:
            self.change(self._existing, problem)
        present(self, activate=False)

    def _back_out(self) -> None:
        self._cancel()
        if self._options:
            self._go(self._options)
        else:
            self.reject()

    def _cancel(self) -> None:
        if self._attempt:
            self._attempt.cancel()
            self._attempt = None


def _provider_of(view: ConnectionView, providers: list[ProviderView]) -> ProviderView:
    """With the connection's own URL, which may be that of a self-hosted copy."""
    entry = next((entry for entry in providers if entry.id == view.provider), None)
    return replace(entry, url=view.url) if entry else unlisted(view.url)
