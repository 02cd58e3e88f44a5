"""The hub's one timer: it renews tokens ahead of time, warns of a sign-in's end, and lets an idle hub go."""

import asyncio
import math
import os
import time
from contextlib import suppress

from keyspan import background
from keyspan.hub.hub import Hub
from keyspan.system.home import run_folder

IDLE_SECONDS = 1800
_LONGEST_NAP = 300
"""Timers stand still while a machine sleeps, so the wall clock is looked at now and then."""


async def keep_up(hub: Hub, lock: int | None) -> None:
    """Return when the hub should stop. `lock` is what `lock_identity` gave before any client could come."""
    busy_at = time.monotonic()
    was_busy = False
    working: dict[str, asyncio.Task[None]] = {}
    while lock_identity() == lock:  # With its home deleted, its lock no longer keeps a second hub out.
        hub.stirred.clear()
        if was_busy or hub.is_busy:
            busy_at = time.monotonic()
        if time.monotonic() - busy_at >= IDLE_SECONDS:
            return
        was_busy, now, next_due = hub.is_busy, time.time(), math.inf
        for name, connection in hub.connections.items():
            if name in working and not working[name].done():
                continue
            if (due := connection.due()) <= now:
                working[name] = background.start(connection.maintain())
                working[name].add_done_callback(lambda _: asyncio.get_running_loop().call_later(0.05, hub.stirred.set))
            else:
                next_due = min(next_due, due)
        with suppress(TimeoutError):
            await asyncio.wait_for(hub.stirred.wait(), min(next_due - now, _LONGEST_NAP))
            await asyncio.sleep(0.02)  # Changes come in bursts.


def lock_identity() -> int | None:
    try:
        return os.stat(os.path.join(run_folder(), "hub.lock")).st_ino
    except OSError:
        return None
