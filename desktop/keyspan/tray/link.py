"""The app's line to the hub. It comes back after a crash, and waits after a deliberate stop."""

import time
from collections.abc import Callable
from concurrent.futures import Future

from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer, Signal

from keyspan.errors import HubDown, Problem
from keyspan.ipc.client import Client
from keyspan.ipc.requests import Reply, Request, Role, Status, Watch
from keyspan.ipc.views import AnyEvent, ConnectionView, Snapshot, Stopping
from keyspan.system.home import run_folder
from keyspan.tray.background import Errand, Failed, in_background, on_gui_thread, when_done

STOPPED = HubDown("Keyspan is stopped.", "It starts again when an assistant needs it.")
_NOTHING = Snapshot(connections=[], approvals=[], links=[], settings={}, latest_activity=0, problem="")
_RETRY_DELAYS_MS = (100, 500, 2000, 5000)
_STEADY_SECONDS = 10


class HubLink(QObject):
    changed = Signal()
    """There is a new `snapshot`, or the hub has come or gone."""
    told = Signal(object)
    """An event other than a snapshot."""
    refused = Signal(object)
    """The Problem of a request whose sender did not ask to hear of it."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.snapshot = _NOTHING
        self.outage: Problem | None = None
        """Why there is no hub, unless one is on its way."""
        self._client: Client | None = None
        self._dialling = False
        self._closed = False
        self._stopping = False
        self._newest: Snapshot | None = None
        self._missed: bool | None = None
        self._deferred: list[tuple[QObject, Callable[[], object]]] = []
        self._failures = 0
        self._attached_at = 0.0
        self._retry = QTimer(self, singleShot=True)
        self._retry.timeout.connect(self.attach)
        self._run_folder = QFileSystemWatcher(self)
        self._run_folder.directoryChanged.connect(lambda: self._dial(start=False))

    @property
    def attached(self) -> bool:
        return self._client is not None

    def connection(self, name: str) -> ConnectionView | None:
        return next((view for view in self.snapshot.connections if view.name == name), None)

    def attach(self) -> None:
        """Reach the hub, starting it if need be."""
        self._dial(start=True)

    def when_attached(self, owner: QObject, then: Callable[[], object]) -> None:
        """Call `then` as soon as there is a hub, starting one if need be."""
        if self._client:
            then()
        else:
            self._deferred.append((owner, then))
            self.attach()

    def ask(
        self,
        owner: QObject,
        request: Request[Reply],
        then: Callable[[Reply], object] = lambda _: None,
        failed: Failed | None = None,
    ) -> Errand:
        """Neither callback runs once `owner` is gone."""
        if self._client:
            future = self._client.submit(request)
        else:
            future = Future()
            future.set_exception(HubDown("Keyspan is not running.", "Start it from its window or menu, and try again."))
        return when_done(owner, future, then, failed or self.refused.emit)

    def look_again(self) -> None:
        """The hub notices an edited config.toml or an unlocked keychain only when it is asked something."""
        self.ask(self, Status(), failed=lambda _: None)

    def close(self) -> None:
        self._closed = True
        if self._client:
            self._client.close()

    def _dial(self, *, start: bool) -> None:
        if self._client or self._closed:
            return
        if self._dialling:  # The dial under way may have come too early for a hub that is starting.
            self._missed = start or bool(self._missed)
            return
        self._dialling, self._stopping, self._missed, self._newest = True, False, None, None

        def watch() -> tuple[Client, Snapshot]:
            client = Client(self._hear, start=start)
            return client, client.ask(Watch(Role.TRAY))

        in_background(self, watch, lambda pair: self._adopt(*pair), lambda problem: self._miss(problem, start))

    def _adopt(self, client: Client, snapshot: Snapshot) -> None:
        self._dialling = False
        if self._closed:
            client.close()
            return
        self._client, self.outage, self._attached_at = client, None, time.monotonic()
        self.snapshot = self._newest or snapshot
        if watched := self._run_folder.directories():
            self._run_folder.removePaths(watched)
        client.closed.add_done_callback(lambda _: on_gui_thread(self, self._lose))
        while self._deferred:
            on_gui_thread(*self._deferred.pop(0))
        self.changed.emit()

    def _miss(self, problem: Problem, wanted: bool) -> None:
        self._dialling = False
        if wanted:
            self._try_later(problem)
        if self._missed is not None:
            self._dial(start=self._missed)

    def _lose(self) -> None:
        self._client = None
        self.snapshot = _NOTHING
        if self._closed:
            return
        if time.monotonic() - self._attached_at > _STEADY_SECONDS:
            self._failures = 0
        if self._stopping:
            self._wait(STOPPED)
        else:
            self._try_later(HubDown("Keyspan's hub keeps stopping.", "Its log may say why: see Settings."))

    def _try_later(self, problem: Problem) -> None:
        if self._failures < len(_RETRY_DELAYS_MS):
            self._retry.start(_RETRY_DELAYS_MS[self._failures])
            self._failures += 1
            self.changed.emit()
        else:
            self._wait(problem)

    def _wait(self, outage: Problem) -> None:
        """A hub that someone else starts announces itself by writing in the run folder."""
        self.outage = outage
        self._retry.stop()
        self._run_folder.addPath(run_folder())
        self.changed.emit()
        self._dial(start=False)

    def _hear(self, event: AnyEvent) -> None:
        """Runs on the client's thread."""
        if isinstance(event, Snapshot):
            self._newest = event
            on_gui_thread(self, self._catch_up)
        elif isinstance(event, Stopping):
            self._stopping = True
        else:
            on_gui_thread(self, lambda: self.told.emit(event))

    def _catch_up(self) -> None:
        """Of several snapshots that arrived while the GUI was busy, only the newest is drawn."""
        if self._client and self._newest and self._newest is not self.snapshot:
            self.snapshot = self._newest
            self.changed.emit()
