"""The space picker. Nothing is preselected, so that no space is chosen by accident."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from keyspan.ipc.requests import ChooseSpace, ListSpaces
from keyspan.ipc.views import ConnectionView
from keyspan.model import Space
from keyspan.tray.kit.cards import Banner
from keyspan.tray.kit.controls import Button, MainButton, search_field
from keyspan.tray.kit.dialogs import Dialog
from keyspan.tray.kit.labels import heading, hint
from keyspan.tray.kit.layout import MARGIN, STRETCH, column, row
from keyspan.tray.kit.tiles import Tile, Tiles
from keyspan.tray.link import HubLink


class SpacePicker(QWidget):
    chosen = Signal(object)
    """The connection, with its new space."""
    dismissed = Signal()

    def __init__(self, hub: HubLink, view: ConnectionView) -> None:
        super().__init__()
        self.view = view
        self._hub = hub
        self._banner = Banner()
        self._search = search_field("Search spaces")
        self._list = Tiles("Spaces", self._tile)
        self._use = MainButton("Use this space", self._choose)
        self._list.steer_from(self._search)
        self._search.textChanged.connect(self._draw)
        self._list.selectionModel().selectionChanged.connect(self._enable)
        self._list.doubleClicked.connect(self._choose)
        self.setFocusProxy(self._search)
        self.setLayout(
            column(
                heading("Choose a space"),
                hint(f"Assistants that use “{view.name}” work only in this space. You can switch at any time."),
                self._banner,
                self._search,
                self._list,
                row(STRETCH, Button("Not now", self.dismissed.emit), self._use),
                margin=MARGIN,
                grow=self._list,
            )
        )
        self._draw()

    def refresh(self) -> None:
        self._hub.ask(self, ListSpaces(self.view.name), self._adopt, self._banner.complain)

    def _adopt(self, view: ConnectionView) -> None:
        self.view = view
        self._draw()

    def _tile(self, space: Space) -> Tile:
        return Tile(space.name, f"In use · {space.id}" if space == self.view.space else space.id, avatar=space.name)

    def _draw(self) -> None:
        typed = self._search.text().strip().casefold()
        found = [space for space in self.view.spaces if typed in f"{space.name} {space.id}".casefold()]
        self._list.rows.replace(found, key=lambda space: space.id)
        self._list.set_placeholder("No space matches." if typed else "This account has no spaces.")
        self._enable()

    def _enable(self) -> None:
        self._use.setEnabled(bool(self._list.selected()))

    def _choose(self) -> None:
        for space in self._list.selected():
            self._hub.ask(self, ChooseSpace(self.view.name, space.id), self.chosen.emit, self._banner.complain)


class SpaceDialog(Dialog):
    def __init__(self, parent: QWidget, hub: HubLink, view: ConnectionView) -> None:
        super().__init__(parent, "Choose a space")
        self._hub, self._name, self._space = hub, view.name, view.space
        hub.changed.connect(self._close_if_settled)
        picker = SpacePicker(hub, view)
        picker.chosen.connect(self.accept)
        picker.dismissed.connect(self.reject)
        picker.refresh()
        self.setLayout(column(picker))
        self.resize(460, 460)
        picker.setFocus()

    def picks_space_of(self, name: str) -> bool:
        return name == self._name

    def _close_if_settled(self) -> None:
        """The user may choose in the menu or in a terminal instead."""
        view = self._hub.connection(self._name)
        if view and view.space not in (None, self._space):
            self.accept()
