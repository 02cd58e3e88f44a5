"""Runs the hub: it listens until it is stopped, replaced by a newer one or long idle, and then stores everything."""

import asyncio
import gc
import importlib.util
import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from keyspan import __version__
from keyspan.errors import Problem
from keyspan.hub.hub import Hub
from keyspan.hub.scheduler import run_scheduler
from keyspan.hub.server import Server
from keyspan.ipc.listener import FrameProtocol, listen
from keyspan.limits import Limits
from keyspan.system.files import replace_file
from keyspan.system.home import home, log_folder, run_folder

if sys.platform == "win32":
    from asyncio import new_event_loop

    from keyspan.system.end_session import on_end_session
else:
    from uvloop import new_event_loop


def run(limits: Limits, report: Callable[[str], None]) -> None:
    """Run the hub in this process. `report` is given "ready", or why it cannot start."""
    _set_up_process()
    defer_sdk_imports()
    try:
        new_event_loop().run_until_complete(_serve_with_signals(limits, report))
    except Problem as problem:
        logging.error("Cannot start: %s", problem)
        report(str(problem))
    except Exception:
        logging.exception("The hub failed")


async def _serve_with_signals(limits: Limits, report: Callable[[str], None]) -> None:
    hub = Hub(Path(home()), limits)
    loop = asyncio.get_running_loop()
    if sys.platform == "win32":
        on_end_session(lambda: loop.call_soon_threadsafe(hub.stopping.set), "Keyspan is storing a sign-in.")
    else:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            loop.add_signal_handler(number, hub.stopping.set)
    await serve(hub, lambda: report("ready"))


async def serve(hub: Hub, on_ready: Callable[[], object]) -> None:
    """Serve clients until `hub.stopping` is set, and then close the hub."""
    server = Server(hub)
    stop_listening = await listen(lambda: FrameProtocol(server.accept))
    on_ready()
    logging.info("Keyspan %s is listening, as process %d", __version__, os.getpid())
    with suppress(OSError):  # As on a full disk. A tray app that waits for the next hub watches this folder.
        await asyncio.to_thread(replace_file, Path(run_folder(), "hub.pid"), b"%d\n" % os.getpid())
    scheduler = asyncio.create_task(run_scheduler(hub))
    scheduler.add_done_callback(lambda _: hub.stopping.set())
    await hub.stopping.wait()
    stop_listening()
    try:
        await server.close()
    finally:
        await hub.close()
    logging.info("Stopped")
    if scheduler.done():
        scheduler.result()


def open_log() -> logging.Handler:
    """Start writing the hub's log, and return its handler."""
    handler = RotatingFileHandler(Path(log_folder(), "hub.log"), maxBytes=1 << 20, backupCount=1, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.root.addHandler(handler)
    logging.root.setLevel(logging.INFO)
    for library in ("httpx2", "mcp", "aiohttp", "keyring"):  # They log URLs, which may hold a key or a code.
        logging.getLogger(library).setLevel(logging.CRITICAL)
    return handler


def _set_up_process() -> None:
    gc.set_threshold(10_000)  # Requests in flight outnumber the usual 700 objects, and are hardly ever garbage.
    os.chdir(home())  # So as not to hold on to an assistant's project folder.
    open_log()
    if sys.platform != "win32":
        import resource

        os.umask(0o077)
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = 10_240 if sys.platform == "darwin" else 65_536  # Each request in flight holds a socket.
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most if hard < 0 else min(hard, most)), hard))


def defer_sdk_imports() -> None:
    """Keep the SDK's client and server out of memory, which halves the cost of importing its OAuth steps.

    These packages' `__init__` then runs only if something asks for one of their names.
    """
    for name in ("mcp", "mcp.client"):
        _defer(name)


def _defer(name: str) -> None:
    spec = importlib.util.find_spec(name)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)

    def load(attribute: str) -> object:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        assert spec.loader
        del module.__dict__["__getattr__"]
        spec.loader.exec_module(module)
        return getattr(module, attribute)

    module.__dict__["__getattr__"] = load
