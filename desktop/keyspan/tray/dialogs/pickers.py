"""The searchable lists from which the user picks a provider or a space."""

import re
from typing import Generic, TypeVar

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from keyspan.ipc.requests import ChooseSpace, ListSpaces
from keyspan.ipc.views import ConnectionView, ProviderView
from keyspan.model import AuthMethod, Space
from keyspan.tray.hub_client import HubClient
from keyspan.tray.widgets.controls import Button, PrimaryButton, search_field
from keyspan.tray.widgets.item_views import ListRow, ListView
from keyspan.tray.widgets.labels import heading, hint
from keyspan.tray.widgets.layout import MARGIN, STRETCH, column, row
from keyspan.tray.widgets.messages import Banner
from keyspan.tray.widgets.windows import Dialog
from keyspan.urls import same_server, with_scheme

T = TypeVar("T")

_URL_LIKE = re.compile(r"\w+://\S+|[\w-]+(\.[\w-]+)+([:/]\S*)?")


class _Picker(QWidget, Generic[T]):
    """A search field above a list, with a button that picks the selected item. A subclass fills the list."""

    picked = Signal(object)
    """Carries the item."""
    dismissed = Signal()

    def __init__(self, title: str, intro: str, search: str, items: ListView[T], *, cancel: str, accept: str) -> None:
        super().__init__()
        self._banner, self._search, self._list = Banner(), search_field(search), items
        self._accept = PrimaryButton(accept, self._pick)
        self._list.take_navigation_keys_from(self._search)
        self._list.selectionModel().selectionChanged.connect(self._update_button)
        self._list.table_model.modelReset.connect(self._update_button)
        self._search.textChanged.connect(self._filter)
        self.setFocusProxy(self._search)
        header = heading(title), hint(intro), self._banner, self._search
        buttons = row(STRETCH, Button(cancel, self.dismissed.emit), self._accept)
        self.setLayout(column(*header, self._list, buttons, margin=MARGIN, grow=self._list))
        self._update_button()

    def _filter(self) -> None:
        raise NotImplementedError

    def _update_button(self) -> None:
        self._accept.setEnabled(bool(self._list.selected_items()))

    def _pick(self) -> None:
        for item in self._list.selected_items():
            self.picked.emit(item)


class ProviderPicker(_Picker[ProviderView]):
    """The first step of connecting: pick a provider from the catalog, or paste a server's URL."""

    def __init__(self) -> None:
        intro = "Sign in once, and every assistant on this computer can use it."
        search, items = "Search, or paste a server's address", ListView("Services", _provider_row)
        super().__init__("Connect a service", intro, search, items, cancel="Cancel", accept="Continue")
        self._providers: list[ProviderView] = []
        self._list.clicked.connect(self._pick)

    def set_providers(self, providers: list[ProviderView]) -> None:
        """Fill the list."""
        self._providers = providers
        self._list.set_placeholder("Nothing matches. Paste the server's address instead; it starts with https://")
        self._filter()

    def _filter(self) -> None:
        self._list.table_model.set_items(search_providers(self._providers, self._search.text()))
        if self._search.text().strip():
            self._list.select_first(lambda _: True)


def _provider_row(provider: ProviderView) -> ListRow:
    return ListRow(provider.title, provider.summary or provider.url, avatar=provider.title)


def custom_provider(url: str) -> ProviderView:
    """Describe a server that is not in the catalog, and so may accept any method of signing in."""
    host = url.partition("://")[2].partition("/")[0].rpartition("@")[2]  # Not urlsplit: the URL may be half typed.
    return ProviderView(
        id="", title=host or url, summary="", url=url, ways=list(AuthMethod), own_client=False, scopes=[]
    )


def search_providers(providers: list[ProviderView], query: str) -> list[ProviderView]:
    """Return the providers that match, best first. A query that looks like a URL also matches itself."""
    query = query.strip()
    found = [each for each in providers if each.matches(query)]
    found.sort(key=lambda each: (not each.title.casefold().startswith(query.casefold()), each.title.casefold()))
    if not _URL_LIKE.fullmatch(query):
        return found
    if "://" not in query:
        return [*found, custom_provider(with_scheme(query))]
    return [each for each in providers if same_server(each.url, query)] or [custom_provider(query), *found]


class SpacePicker(_Picker[Space]):
    """Chooses a connection's space. Nothing is preselected, so that none is chosen by accident."""

    finished = Signal()
    """The user has chosen a space, or declined to."""

    def __init__(self, hub: HubClient, view: ConnectionView) -> None:
        intro = f"Assistants that use “{view.name}” work only in this space. You can switch at any time."
        items = ListView("Spaces", self._space_row)
        super().__init__("Choose a space", intro, "Search spaces", items, cancel="Not now", accept="Use this space")
        self._hub = hub
        self._list.doubleClicked.connect(self._pick)
        self.picked.connect(self._choose)
        self.dismissed.connect(self.finished)
        self._set_view(view)

    def reload(self) -> None:
        """Ask the server for its spaces again."""
        self._hub.send(self, ListSpaces(self.view.name), self._set_view, self._banner.show_problem)

    def _set_view(self, view: ConnectionView) -> None:
        self.view = view
        self._filter()

    def _space_row(self, space: Space) -> ListRow:
        return ListRow(space.name, f"In use · {space.id}" if space == self.view.space else space.id, avatar=space.name)

    def _filter(self) -> None:
        query = self._search.text().strip().casefold()
        found = [space for space in self.view.spaces if query in f"{space.name} {space.id}".casefold()]
        self._list.table_model.set_items(found, key=lambda space: space.id)
        self._list.set_placeholder("No space matches." if query else "This account has no spaces.")

    def _choose(self, space: Space) -> None:
        request = ChooseSpace(self.view.name, space.id)
        self._hub.send(self, request, lambda _: self.finished.emit(), self._banner.show_problem)


class SpaceDialog(Dialog):
    """A dialog around the picker. It also closes when a space is chosen elsewhere, such as in a terminal."""

    def __init__(self, parent: QWidget, hub: HubClient, view: ConnectionView) -> None:
        super().__init__(parent, "Choose a space")
        self._hub, self._original = hub, view
        hub.changed.connect(self._close_if_chosen)
        picker = SpacePicker(hub, view)
        picker.finished.connect(self.accept)
        picker.reload()
        self.setLayout(column(picker))
        self.resize(460, 460)
        picker.setFocus()

    def _close_if_chosen(self) -> None:
        view = self._hub.connection(self._original.name)
        if view and view.space not in (None, self._original.space):
            self.accept()
