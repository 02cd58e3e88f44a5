"""The first step of connecting: pick a provider from the catalog, or paste a server's URL."""

import re

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from keyspan.ipc.views import ProviderView
from keyspan.model import AuthMethod
from keyspan.tray.widgets.controls import Button, PrimaryButton, search_field
from keyspan.tray.widgets.item_views import ListRow, ListView
from keyspan.tray.widgets.labels import heading, hint
from keyspan.tray.widgets.layout import MARGIN, STRETCH, column, row
from keyspan.urls import same_server, with_scheme

_URL_LIKE = re.compile(r"\w+://\S+|[\w-]+(\.[\w-]+)+([:/]\S*)?")


def custom_provider(url: str) -> ProviderView:
    """Describe a server that is not in the catalog, and so may accept any method of signing in."""
    host = url.partition("://")[2].partition("/")[0].rpartition("@")[2]  # Not urlsplit: the URL may be half typed.
    return ProviderView(
        id="", title=host or url, summary="", url=url, ways=list(AuthMethod), own_client=False, scopes=[]
    )


def search_providers(providers: list[ProviderView], query: str) -> list[ProviderView]:
    """Return the providers that match, best first. A query that looks like a URL also matches itself."""
    query = query.strip()
    text = query.casefold().rstrip("/")
    found = [each for each in providers if text in f"{each.title} {each.summary} {each.url}".casefold()]
    found.sort(key=lambda each: (not each.title.casefold().startswith(text), each.title.casefold()))
    if not _URL_LIKE.fullmatch(query):
        return found
    if "://" not in query:
        return [*found, custom_provider(with_scheme(query))]
    return [each for each in providers if same_server(each.url, query)] or [custom_provider(query), *found]


class CatalogStep(QWidget):
    """A searchable list of providers."""

    picked = Signal(object)
    """Carries the ProviderView."""
    dismissed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._providers: list[ProviderView] = []
        self._search = search_field("Search, or paste a server's address")
        self._list = ListView("Services", _provider_row)
        self._continue = PrimaryButton("Continue", self._pick)
        self._list.take_navigation_keys_from(self._search)
        self._list.clicked.connect(self._pick)
        self._list.selectionModel().selectionChanged.connect(self._update_button)
        self._search.textChanged.connect(self._filter)
        self.setFocusProxy(self._search)
        header = heading("Connect a service"), hint("Sign in once, and every assistant on this computer can use it.")
        buttons = row(STRETCH, Button("Cancel", self.dismissed.emit), self._continue)
        self.setLayout(column(*header, self._search, self._list, buttons, margin=MARGIN, grow=self._list))
        self._update_button()

    def set_providers(self, providers: list[ProviderView]) -> None:
        """Fill the list."""
        self._providers = providers
        self._list.set_placeholder("Nothing matches. Paste the server's address instead; it starts with https://")
        self._filter()

    def _filter(self) -> None:
        self._list.table_model.set_items(search_providers(self._providers, self._search.text()))
        if self._search.text().strip():
            self._list.select_first(lambda _: True)
        self._update_button()

    def _update_button(self) -> None:
        self._continue.setEnabled(bool(self._list.selected_items()))

    def _pick(self) -> None:
        for provider in self._list.selected_items():
            self.picked.emit(provider)


def _provider_row(provider: ProviderView) -> ListRow:
    return ListRow(provider.title, provider.summary or provider.url, avatar=provider.title)
