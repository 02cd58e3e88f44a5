"""The hub's life: it listens until it is stopped, outgrown or long idle, and then puts everything away."""

import asyncio
import gc
import logging
import os
import signal
import sys
from collections.abc import Callable
from logging.handlers import RotatingFileHandler
from pathlib import Path

from keyspan import __version__
from keyspan.errors import Problem
from keyspan.hub.hub import Hub
from keyspan.hub.scheduler import keep_up, lock_identity
from keyspan.hub.sdk import defer_package_imports
from keyspan.hub.server import Reception
from keyspan.ipc.listener import FrameProtocol, listen
from keyspan.system.files import replace_file
from keyspan.system.home import home, log_folder, run_folder

if sys.platform == "win32":
    from asyncio import new_event_loop
else:
    from uvloop import new_event_loop


def run(tell: Callable[[str], None]) -> None:
    _set_up_process()
    defer_package_imports()
    try:
        new_event_loop().run_until_complete(_serve(tell))
    except Problem as problem:
        logging.error("Cannot start: %s", problem)
        tell(str(problem))
    except Exception:
        logging.exception("The hub failed")


async def _serve(tell: Callable[[str], None]) -> None:
    hub, lock = Hub(Path(home())), lock_identity()
    reception = Reception(hub)
    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, hub.stopping.set)
    stop_listening = await listen(lambda: FrameProtocol(reception.greet))
    tell("ready")
    logging.info("Keyspan %s is listening, as process %d", __version__, os.getpid())
    # A tray app that is waiting for the next hub watches this folder.
    await asyncio.to_thread(replace_file, Path(run_folder(), "hub.pid"), b"%d\n" % os.getpid())
    upkeep = asyncio.create_task(keep_up(hub, lock))
    upkeep.add_done_callback(lambda _: hub.stopping.set())
    await hub.stopping.wait()
    stop_listening()
    try:
        await reception.close()
    finally:
        await hub.close()
    logging.info("Stopped")
    if upkeep.done():
        upkeep.result()


def _set_up_process() -> None:
    gc.set_threshold(10_000)  # Requests in flight outnumber the usual 700 objects, and are hardly ever garbage.
    os.chdir(home())  # So as not to hold on to an assistant's project folder.
    handler = RotatingFileHandler(Path(log_folder(), "hub.log"), maxBytes=1 << 20, backupCount=1, encoding="utf-8")
    logging.basicConfig(level=logging.INFO, handlers=[handler], format="%(asctime)s %(levelname)s %(message)s")
    for library in ("httpx2", "mcp", "aiohttp", "keyring"):  # They log URLs, which may hold a key or a code.
        logging.getLogger(library).setLevel(logging.CRITICAL)
    if sys.platform != "win32":
        import resource

        os.umask(0o077)
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = 10_240 if sys.platform == "darwin" else 65_536  # Each request in flight holds a socket.
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most if hard < 0 else min(hard, most)), hard))
