"""The hub's one timer: it refreshes tokens ahead of time, warns of a sign-in's end, and stops an idle hub."""

import asyncio
import math
import time
from contextlib import suppress

from keyspan import background
from keyspan.hub.hub import Hub


async def run_scheduler(hub: Hub) -> None:
    """Run what falls due, until the hub should stop."""
    loop, busy_at, was_busy = asyncio.get_running_loop(), time.monotonic(), False
    working: dict[str, asyncio.Task[None]] = {}
    while hub.lock.is_held:
        hub.has_changed.clear()
        if was_busy or hub.is_busy:
            busy_at = time.monotonic()
        if time.monotonic() - busy_at >= hub.limits.idle:
            return
        was_busy, now, next_due = hub.is_busy, time.time(), math.inf
        for name, connection in hub.registry.connections.items():
            if name in working and not working[name].done():
                continue
            if (due := connection.due()) <= now:
                working[name] = background.start(connection.maintain())
                working[name].add_done_callback(lambda _: loop.call_later(0.05, hub.has_changed.set))
            else:
                next_due = min(next_due, due)
        with suppress(TimeoutError):
            await asyncio.wait_for(hub.has_changed.wait(), min(next_due - now, hub.limits.clock_check))
            await asyncio.sleep(0.02)  # Changes come in bursts.
