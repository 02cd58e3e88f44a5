"""Runs tasks in the background, and shares one task among many callers."""

import asyncio
import importlib
import logging
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, Generic, TypeVar

from keyspan.errors import Problem

Result = TypeVar("Result")

_running: set[asyncio.Task[Any]] = set()
_loaded: set[str] = set()


def start(work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
    """Run a task to its end. A Problem is for whoever awaits it; any other error is logged."""
    task = asyncio.create_task(work)
    _running.add(task)
    task.add_done_callback(_finished)
    return task


def _finished(task: asyncio.Task[Any]) -> None:
    _running.discard(task)
    if not task.cancelled() and (error := task.exception()) and not isinstance(error, Problem):
        logging.error("Background work failed", exc_info=error)


async def join(task: asyncio.Task[Result], seconds: float | None = None) -> Result:
    """Wait for shared work. Giving up, by cancellation or with TimeoutError, leaves it running."""
    if not task.done() and not (await asyncio.wait([task], timeout=seconds))[0]:
        raise TimeoutError
    return task.result()


class Shared(Generic[Result]):
    """Runs `work` once for everyone who asks while it is under way."""

    def __init__(self, work: Callable[[], Coroutine[Any, Any, Result]]) -> None:
        self._work = work
        self._task: asyncio.Task[Result] | None = None

    @property
    def running(self) -> asyncio.Task[Result] | None:
        """The task, while it runs."""
        return self._task if self._task and not self._task.done() else None

    def start(self) -> asyncio.Task[Result]:
        """Start the work, unless it is running."""
        self._task = self.running or start(self._work())
        return self._task

    async def __call__(self) -> Result:
        return await join(self.start())

    def cancel(self) -> None:
        """Cancel the work for every caller."""
        if self._task:
            self._task.cancel()


async def preload(module: str) -> None:
    """Import a slow module off the event loop, so that saved answers flow meanwhile."""
    if module not in _loaded:
        await asyncio.to_thread(importlib.import_module, module)
        _loaded.add(module)


def back_off(first: float = 1, longest: float = 300) -> Iterator[float]:
    """Yield pauses that double, in seconds."""
    while True:
        yield first
        first = min(first * 2, longest)
