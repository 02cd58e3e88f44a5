"""The real hub on its real socket, in a thread of the test's process. It starts in milliseconds."""

import asyncio
import logging
import os
import threading
from collections import UserDict
from concurrent.futures import Future
from contextvars import ContextVar

import keyspan.net.http  # noqa: F401  # On a busy machine, loading it would use up a handshake's time.
from keyspan.hub.__main__ import take_lock
from keyspan.hub.daemon import new_event_loop, open_log, serve
from keyspan.hub.hub import Hub
from tests.support.waiting import PATIENCE

_variables = ContextVar("variables", default=os.environ)


class _Environ(UserDict):
    """Stands in for os.environ, which a hub writes to, so that each hub has its own copy as a process would."""

    data = property(lambda _: _variables.get())

    def __init__(self):
        pass

    def copy(self):
        return dict(self.data)

    def __or__(self, other):
        return self.copy() | other


class HubThread(threading.Thread):
    """Is listening once it is made, unless a hub process got the lock first. Then it ends, and that one serves."""

    def __init__(self, home, limits, monkeypatch):
        super().__init__(name="hub", daemon=True)
        self._home, self._limits, self._variables = home, limits, dict(os.environ)
        self._ready = Future()
        monkeypatch.setattr(os, "environ", _Environ())
        self.start()
        self._ready.result(PATIENCE)  # Nothing else may run meanwhile, since `listen` changes the working directory.

    def run(self):
        _variables.set(self._variables)
        try:
            if not (lock := take_lock()):
                return self._ready.set_result(None)
            # What is left would end with a process. Here its tasks are cancelled, and the loop closes its sockets.
            with asyncio.Runner(loop_factory=new_event_loop) as runner:
                runner.run(self._serve())
                runner.run(_cancel_other_tasks())
            lock.release()
        except Exception as error:
            self._ready.set_exception(error)

    async def _serve(self):
        log = open_log()
        log.addFilter(lambda record: record.name == "root" or _variables.get() is self._variables)
        try:
            await serve(Hub(self._home, self._limits), lambda: self._ready.set_result(None))
        except Exception:
            logging.exception("The hub failed")
            if not self._ready.done():
                raise
        finally:
            logging.root.removeHandler(log)
            log.close()


async def _cancel_other_tasks():
    while others := asyncio.all_tasks() - {asyncio.current_task()}:  # Python 3.11's `wait_for` can lose a cancellation.
        for task in others:
            task.cancel()
        await asyncio.wait(others, timeout=0.01)
