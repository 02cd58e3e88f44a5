"""The first step: pick a service from the catalog, or paste a server's address."""

import re

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from keyspan.ipc.views import ProviderView
from keyspan.model import AuthMethod
from keyspan.tray.kit.controls import Button, MainButton, search_field
from keyspan.tray.kit.labels import heading, hint
from keyspan.tray.kit.layout import MARGIN, STRETCH, column, row
from keyspan.tray.kit.tiles import Tile, Tiles

_ADDRESS = re.compile(r"\w+://\S+|[\w-]+(\.[\w-]+)+([:/]\S*)?")


def unlisted(url: str) -> ProviderView:
    """A server that the catalog does not know. It may take any way of signing in."""
    host = url.partition("://")[2].partition("/")[0].rpartition("@")[2]
    return ProviderView(
        id="", title=host or url, summary="", url=url, ways=list(AuthMethod), own_client=False, scopes=[]
    )


def matches(providers: list[ProviderView], typed: str) -> list[ProviderView]:
    typed = typed.strip()
    wanted = typed.casefold().rstrip("/")
    found = [entry for entry in providers if wanted in f"{entry.title} {entry.summary} {entry.url}".casefold()]
    found.sort(key=lambda entry: (not entry.title.casefold().startswith(wanted), entry.title.casefold()))
    if not _ADDRESS.fullmatch(typed):
        return found
    if "://" not in typed:
        return [*found, unlisted(f"https://{typed}")]
    return [entry for entry in found if entry.url.casefold().rstrip("/") == wanted] or [unlisted(typed), *found]


class CatalogStep(QWidget):
    picked = Signal(object)
    dismissed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._providers: list[ProviderView] = []
        self._search = search_field("Search, or paste a server's address")
        self._list = Tiles("Services", _tile)
        self._next = MainButton("Continue", self._pick)
        self._list.steer_from(self._search)
        self._list.clicked.connect(self._pick)
        self._list.selectionModel().selectionChanged.connect(self._enable)
        self._search.textChanged.connect(self._draw)
        self.setFocusProxy(self._search)
        self.setLayout(
            column(
                heading("Connect a service"),
                hint("Sign in once, and every assistant on this computer can use it."),
                self._search,
                self._list,
                row(STRETCH, Button("Cancel", self.dismissed.emit), self._next),
                margin=MARGIN,
                grow=self._list,
            )
        )
        self._enable()

    def offer(self, providers: list[ProviderView]) -> None:
        self._providers = providers
        self._list.set_placeholder("Nothing matches. Paste the server's address instead; it starts with https://")
        self._draw()

    def _draw(self) -> None:
        self._list.rows.replace(matches(self._providers, self._search.text()))
        if self._search.text().strip():
            self._list.select(lambda _: True)
        self._enable()

    def _enable(self) -> None:
        self._next.setEnabled(bool(self._list.selected()))

    def _pick(self) -> None:
        for provider in self._list.selected():
            self.picked.emit(provider)


def _tile(provider: ProviderView) -> Tile:
    return Tile(provider.title, provider.summary or provider.url, avatar=provider.title)
