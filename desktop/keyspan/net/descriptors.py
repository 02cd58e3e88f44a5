"""Closes idle connections when the process runs short of file descriptors."""

import os
import sys
from typing import Protocol
from weakref import WeakSet


class KeepsIdle(Protocol):
    """Keeps connections open between requests."""

    def close_idle(self, seconds: float = 0) -> None:
        """Close the connections that have been idle for at least this long."""


connectors: WeakSet[KeepsIdle] = WeakSet()
_ALWAYS_PLENTY = 32  # Spares most requests the system call.


def _plenty() -> int:
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return limit // 2 if limit > 0 else sys.maxsize


def make_room(descriptor: int | None = None) -> None:
    """Close every idle connection if half of the allowed descriptors are in use.

    The system gives out the lowest free number, so a descriptor's number shows how many were in use before it. With
    none given, the next free one is judged.
    """
    if descriptor is None:
        try:
            os.close(descriptor := os.open(os.devnull, os.O_RDONLY))
        except OSError:
            descriptor = sys.maxsize
    if descriptor >= _ALWAYS_PLENTY and descriptor >= _plenty():
        for connector in connectors:
            connector.close_idle()
