"""The front ends that are attached, and how the hub gets the user's attention through them."""

import asyncio
import threading
import time
from contextlib import suppress
from typing import Protocol

from keyspan import background
from keyspan.ipc.requests import Role
from keyspan.ipc.views import AnyEvent, OpenLink, PickSpace
from keyspan.system.browser import can_open_browser, has_display, open_browser
from keyspan.system.programs import executable, spawn

_TRAY_RETRY_SECONDS = 60


class FrontEnd(Protocol):
    """The tray app or a CLI command. `role` is set once it watches."""

    role: Role | None

    def send(self, event: AnyEvent) -> None:
        """Send it an event."""

    def redraw(self) -> None:
        """Send it a snapshot, if it watches and anything has changed."""


class FrontEnds:
    """The attached front ends. It starts the tray app when the user is needed and nothing else can ask them."""

    def __init__(self, tray_start_seconds: float) -> None:
        self._tray_start_seconds = tray_start_seconds
        self.attached: list[FrontEnd] = []
        self._tray_attached = asyncio.Event()
        self._starting_tray = background.Shared(self._start_tray)
        self._tray_failed_at = -float(_TRAY_RETRY_SECONDS)

    @property
    def tray(self) -> FrontEnd | None:
        """The tray app, if it is running."""
        return next((each for each in self.attached if each.role is Role.TRAY), None)

    @property
    def can_open_links(self) -> bool:
        """Whether there is any way to a browser."""
        return self.tray is not None or can_open_browser()

    def role_taken(self) -> None:
        """Note that a front end has begun to watch."""
        if self.tray:
            self._tray_attached.set()

    def open_link(self, url: str, requester: FrontEnd | None) -> bool:
        """Open a link where a browser is most likely to work: at whoever asked, else in the tray app, else here."""
        if opener := requester or self.tray:
            opener.send(OpenLink(url=url))
            return True
        return open_browser(url)

    async def find_approver(self, front_end: object) -> bool:
        """Return whether a front end will show a prompt. `front_end` is the one that made the call, if any."""
        for each in self.attached:
            if each.role in (Role.TRAY, Role.APPROVER) or (each is front_end and each.role is Role.CALLER):
                return True
        return await self.find_tray() is not None

    async def find_tray(self) -> FrontEnd | None:
        """Return the tray app, after starting it if there is a display."""
        if not self.tray and has_display() and time.monotonic() - self._tray_failed_at > _TRAY_RETRY_SECONDS:
            await self._starting_tray()
        return self.tray

    def pick_space(self, connection: str) -> None:
        """Have the tray app show its space picker."""

        async def ask() -> None:
            if tray := await self.find_tray():
                tray.send(PickSpace(connection=connection))

        background.start(ask())

    async def _start_tray(self) -> None:
        self._tray_attached.clear()
        with suppress(OSError, TimeoutError):
            process = spawn([executable("keyspan-tray"), "--background"])
            loop = asyncio.get_running_loop()

            def wait_for_exit() -> None:
                if process.wait():
                    loop.call_soon_threadsafe(self._tray_attached.set)

            threading.Thread(target=wait_for_exit, daemon=True).start()
            await asyncio.wait_for(self._tray_attached.wait(), self._tray_start_seconds)
        if not self.tray:
            self._tray_failed_at = time.monotonic()
