"""The space picker, as a step of the Connect dialog and as a dialog of its own."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from keyspan.ipc.requests import ChooseSpace, ListSpaces
from keyspan.ipc.views import ConnectionView
from keyspan.model import Space
from keyspan.tray.hub_client import HubClient
from keyspan.tray.widgets.controls import Button, PrimaryButton, search_field
from keyspan.tray.widgets.item_views import ListRow, ListView
from keyspan.tray.widgets.labels import heading, hint
from keyspan.tray.widgets.layout import MARGIN, STRETCH, column, row
from keyspan.tray.widgets.messages import Banner
from keyspan.tray.widgets.windows import Dialog


class SpacePicker(QWidget):
    """A searchable list of a connection's spaces. Nothing is preselected, so that none is chosen by accident."""

    finished = Signal()
    """The user has chosen a space, or declined to."""

    def __init__(self, hub: HubClient, view: ConnectionView) -> None:
        super().__init__()
        self.view = view
        self._hub = hub
        self._banner, self._search = Banner(), search_field("Search spaces")
        self._list = ListView("Spaces", self._space_row)
        self._use = PrimaryButton("Use this space", self._choose)
        self._list.take_navigation_keys_from(self._search)
        self._search.textChanged.connect(self._filter)
        self._list.selectionModel().selectionChanged.connect(self._update_button)
        self._list.doubleClicked.connect(self._choose)
        self.setFocusProxy(self._search)
        intro = hint(f"Assistants that use “{view.name}” work only in this space. You can switch at any time.")
        header = heading("Choose a space"), intro, self._banner, self._search
        buttons = row(STRETCH, Button("Not now", self.finished.emit), self._use)
        self.setLayout(column(*header, self._list, buttons, margin=MARGIN, grow=self._list))
        self._filter()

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
        self._update_button()

    def _update_button(self) -> None:
        self._use.setEnabled(bool(self._list.selected_items()))

    def _choose(self) -> None:
        for space in self._list.selected_items():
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

    def is_picking_space_for(self, name: str) -> bool:
        """Whether this is that connection's picker."""
        return name == self._original.name

    def _close_if_chosen(self) -> None:
        view = self._hub.connection(self._original.name)
        if view and view.space not in (None, self._original.space):
            self.accept()
