"""One try at connecting, on a channel of its own, so that closing the channel cancels exactly this try."""

from concurrent.futures import Future

from PySide6.QtCore import QObject, Signal

from keyspan.ipc.client import Client
from keyspan.ipc.requests import Connect
from keyspan.ipc.views import AnyEvent, ConnectionView
from keyspan.tray.background import in_background, on_gui_thread


class Attempt(QObject):
    told = Signal(object)
    succeeded = Signal(object)
    failed = Signal(object)

    def __init__(self, parent: QObject, request: Connect) -> None:
        super().__init__(parent)
        self._client: Future[Client] = Future()
        self._errand = in_background(self, lambda: self._run(request), self.succeeded.emit, self.failed.emit)

    def cancel(self) -> None:
        self._errand.drop()
        self._client.add_done_callback(lambda opened: opened.result().close())

    def _run(self, request: Connect) -> ConnectionView:
        with Client(lambda event: on_gui_thread(self, lambda: self._pass_on(event))) as client:
            self._client.set_result(client)
            return client.ask(request)

    def _pass_on(self, event: AnyEvent) -> None:
        if self._errand.wanted:
            self.told.emit(event)
