"""The app's client of the hub."""

import time
from collections.abc import Callable
from concurrent.futures import Future

from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer, Signal

from keyspan.errors import HubDown, HubUnresponsive, Problem
from keyspan.ipc.client import Client
from keyspan.ipc.requests import Reply, Request, Role, Status, Watch
from keyspan.ipc.views import AnyEvent, Approval, ConnectionView, Snapshot, Stopping
from keyspan.system.home import run_folder
from keyspan.tray.threads import OnError, OnResult, PendingResult, call_in_gui_thread, run_in_thread, when_done

_EMPTY_SNAPSHOT = Snapshot(connections=[], approvals=[], links=[], settings={}, latest_activity=0, problem="")
_RETRY_DELAYS_MS = (100, 500, 2000, 5000)
_RESET_RETRIES_AFTER_SECONDS = 10
_LONGEST_RETRY_MS = 300_000  # Each try at a hub that is not responding takes a place in its queue of new clients.
_STOPPED = HubDown("Keyspan is stopped.", "It starts again when an assistant needs it.")
_UNRESPONSIVE = HubDown("Keyspan's hub is not responding.", "Assistants cannot use it until it is restarted.")


class HubClient(QObject):
    """Holds the hub's latest snapshot and sends it requests. It restarts a crashed hub, but not a stopped one."""

    changed = Signal()
    """There is a new `snapshot`, or the hub has come or gone."""
    event_received = Signal(object)
    """Carries any event other than a snapshot."""
    request_failed = Signal(object)
    """Carries the Problem of a request that was sent without `on_error`."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.snapshot = _EMPTY_SNAPSHOT
        self.outage: Problem | None = None
        """Why there is no hub. None while there is one, or one is starting."""
        self._client: Client | None = None
        self._attaching = self._closed = self._hub_is_stopping = False
        self._newest_snapshot: Snapshot | None = None
        self._queued_attach: bool | None = None
        """The `start` argument of an `attach` that was called while another was under way."""
        self._on_attached: list[tuple[QObject, Callable[[], object]]] = []
        self._retries = 0
        self._attached_at = 0.0
        self._retry_timer = QTimer(self, singleShot=True)
        self._retry_timer.timeout.connect(lambda: self.attach(start=self.outage is not _UNRESPONSIVE))
        self._run_folder_watcher = QFileSystemWatcher(self)
        self._run_folder_watcher.directoryChanged.connect(lambda: self.attach(start=False))

    @property
    def attached(self) -> bool:
        """Whether the socket to a hub is open."""
        return self._client is not None

    @property
    def start_label(self) -> str:
        """What to call the button or menu item that calls `start`."""
        return "Restart Keyspan" if self.outage is _UNRESPONSIVE else "Start Keyspan"

    @property
    def waiting_approvals(self) -> list[Approval]:
        """The approval requests whose calls have not timed out."""
        return [approval for approval in self.snapshot.approvals if not approval.timed_out]

    def connection(self, name: str) -> ConnectionView | None:
        """Return the snapshot's connection of that name."""
        return next((view for view in self.snapshot.connections if view.name == name), None)

    def start(self) -> None:
        """Start a hub, after ending one that is not responding."""
        if self.outage is not _UNRESPONSIVE:
            return self.attach()
        from keyspan.ipc.stopping import stop_hub

        self.outage = HubDown("Keyspan is restarting.", "This can take half a minute.")
        self.changed.emit()
        run_in_thread(self, stop_hub, lambda _: self.attach(), self._wait_for_hub)
        return None

    def attach(self, *, start: bool = True) -> None:
        """Open the socket in the background. With `start`, start a hub if none is running."""
        if self._client or self._closed:
            return
        if self._attaching:  # That attempt may have come too early for a hub that is starting.
            self._queued_attach = start or bool(self._queued_attach)
            return
        self._attaching, self._hub_is_stopping = True, False
        self._queued_attach = self._newest_snapshot = None

        def watch() -> tuple[Client, Snapshot]:
            client = Client(self._on_event, start=start)
            return client, client.ask(Watch(Role.TRAY))

        run_in_thread(self, watch, lambda pair: self._on_attach(*pair), lambda error: self._on_failure(error, start))

    def when_attached(self, owner: QObject, callback: Callable[[], object]) -> None:
        """Call `callback` as soon as there is a hub, starting one if need be."""
        if self._client:
            callback()
        else:
            self._on_attached.append((owner, callback))
            self.attach()

    def send(
        self,
        owner: QObject,
        request: Request[Reply],
        on_reply: OnResult[Reply] = lambda _: None,
        on_error: OnError | None = None,
    ) -> PendingResult:
        """Send a request. Its callbacks run in the GUI thread, unless `owner` has been deleted."""
        if self._client:
            future = self._client.submit(request)
        else:
            future = Future()
            future.set_exception(HubDown("Keyspan is not running.", "Start it from its window or menu, and try again."))
        return when_done(owner, future, on_reply, on_error or self.request_failed.emit)

    def refresh(self) -> None:
        """Have the hub look for an edited config.toml or an unlocked keychain, which it does only on a request."""
        self.send(self, Status(), on_error=lambda _: None)
        if self.outage is _UNRESPONSIVE:
            self.attach(start=False)

    def close(self) -> None:
        """Close the socket for good."""
        self._closed = True
        if self._client:
            self._client.close()

    def _on_attach(self, client: Client, snapshot: Snapshot) -> None:
        self._attaching = False
        if self._closed:
            client.close()
            return
        self._client, self.outage, self._attached_at = client, None, time.monotonic()
        self.snapshot = self._newest_snapshot or snapshot
        if watched := self._run_folder_watcher.directories():
            self._run_folder_watcher.removePaths(watched)
        client.closed.add_done_callback(
            lambda closed: call_in_gui_thread(self, lambda: self._on_detach(closed.result()))
        )
        while self._on_attached:
            call_in_gui_thread(*self._on_attached.pop(0))
        self.changed.emit()

    def _on_failure(self, problem: Problem, retry: bool) -> None:
        self._attaching = False
        if isinstance(problem, HubUnresponsive):
            self._wait_for_response()
        elif retry:
            self._retry(problem)
        elif self.outage is _UNRESPONSIVE:
            self._wait_for_hub(_STOPPED)
        if self._queued_attach is not None:
            self.attach(start=self._queued_attach)

    def _on_detach(self, cause: HubDown) -> None:
        self._client, self.snapshot = None, _EMPTY_SNAPSHOT
        if self._closed:
            return
        if time.monotonic() - self._attached_at > _RESET_RETRIES_AFTER_SECONDS:
            self._retries = 0
        if isinstance(cause, HubUnresponsive):
            self._wait_for_response()
        elif self._hub_is_stopping:
            self._wait_for_hub(_STOPPED)
        else:
            self._retry(HubDown("Keyspan's hub keeps stopping.", "Its log may say why: see Settings."))

    def _retry(self, problem: Problem) -> None:
        if self._retries < len(_RETRY_DELAYS_MS):
            self._retry_timer.start(_RETRY_DELAYS_MS[self._retries])
            self._retries += 1
            self.changed.emit()
        else:
            self._wait_for_hub(problem)

    def _wait_for_response(self) -> None:
        """Say that the hub is not responding, and try it again at growing intervals."""
        delay = self._retry_timer.interval() * 2 if self.outage is _UNRESPONSIVE else _RETRY_DELAYS_MS[-1]
        self.outage = _UNRESPONSIVE
        self._retry_timer.start(min(delay, _LONGEST_RETRY_MS))
        self._run_folder_watcher.addPath(run_folder())
        self.changed.emit()

    def _wait_for_hub(self, outage: Problem) -> None:
        """Attach once something else starts a hub, which then writes in the run folder."""
        self.outage = outage
        self._retry_timer.stop()
        self._run_folder_watcher.addPath(run_folder())
        self.changed.emit()
        self.attach(start=False)

    def _on_event(self, event: AnyEvent) -> None:
        """Pass an event from the client's thread to the GUI thread."""
        if isinstance(event, Snapshot):
            self._newest_snapshot = event
            call_in_gui_thread(self, self._publish_snapshot)
        elif isinstance(event, Stopping):
            self._hub_is_stopping = True
        else:
            call_in_gui_thread(self, lambda: self.event_received.emit(event))

    def _publish_snapshot(self) -> None:
        """Publish only the newest of the snapshots that arrived while the GUI was busy."""
        if self._client and self._newest_snapshot and self._newest_snapshot is not self.snapshot:
            self.snapshot = self._newest_snapshot
            self.changed.emit()
