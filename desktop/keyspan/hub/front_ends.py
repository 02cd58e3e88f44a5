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

_TRAY_START_SECONDS = 10
_TRAY_RETRY_SECONDS = 60


class Watcher(Protocol):
    role: Role | None

    def tell(self, event: AnyEvent) -> None: ...

    def redraw(self) -> None: ...


class Audience:
    def __init__(self) -> None:
        self.front_ends: list[Watcher] = []
        self._tray_came = asyncio.Event()
        self._starting_tray = background.Shared(self._start_tray)
        self._tray_failed_at = -float(_TRAY_RETRY_SECONDS)

    @property
    def tray(self) -> Watcher | None:
        return next((watcher for watcher in self.front_ends if watcher.role is Role.TRAY), None)

    @property
    def can_open_links(self) -> bool:
        return self.tray is not None or can_open_browser()

    def role_taken(self) -> None:
        if self.tray:
            self._tray_came.set()

    def open_link(self, url: str, requester: Watcher | None) -> bool:
        """Whoever asked has the right environment for a browser; failing them, the tray app has."""
        if opener := requester or self.tray:
            opener.tell(OpenLink(url=url))
            return True
        return open_browser(url)

    async def summon_approver(self, front_end: object) -> bool:
        for watcher in self.front_ends:
            if watcher.role in (Role.TRAY, Role.APPROVER) or (watcher is front_end and watcher.role is Role.CALLER):
                return True
        return await self.summon_tray() is not None

    async def summon_tray(self) -> Watcher | None:
        if not self.tray and has_display() and time.monotonic() - self._tray_failed_at > _TRAY_RETRY_SECONDS:
            await self._starting_tray()
        return self.tray

    def pick_space(self, connection: str) -> None:
        async def ask() -> None:
            if tray := await self.summon_tray():
                tray.tell(PickSpace(connection=connection))

        background.start(ask())

    async def _start_tray(self) -> None:
        self._tray_came.clear()
        with suppress(OSError, TimeoutError):
            process = spawn([executable("keyspan-tray"), "--background"])
            loop = asyncio.get_running_loop()

            def wait_for_exit() -> None:
                if process.wait():
                    loop.call_soon_threadsafe(self._tray_came.set)

            threading.Thread(target=wait_for_exit, daemon=True).start()
            await asyncio.wait_for(self._tray_came.wait(), _TRAY_START_SECONDS)
        if not self.tray:
            self._tray_failed_at = time.monotonic()
