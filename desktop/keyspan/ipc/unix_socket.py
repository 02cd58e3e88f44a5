"""IPC on Linux and macOS: a Unix socket in a folder that only the user can enter."""

import _socket  # `socket` would add a third to a bridge's start-up time.
import io
import os
import sys
import time

from keyspan.system.home import run_folder

SOCKET_NAME = "hub.sock"
_MAX_ADDRESS = 100
_BUSY_WAIT_SECONDS = 2

assert sys.platform != "win32"


class Transport(io.RawIOBase):
    """A client's end of the socket. Making one raises TimeoutError if the hub's queue of new clients is full."""

    def __init__(self) -> None:
        self._socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        try:
            self._socket.setblocking(False)  # Or Linux would wait for ever for room in that queue.
            self._connect()
            self._socket.setblocking(True)
        except BlockingIOError:
            self.close()
            time.sleep(_BUSY_WAIT_SECONDS)
            raise TimeoutError from None
        except OSError:
            self.close()
            raise

    def _connect(self) -> None:
        path = os.path.join(run_folder(), SOCKET_NAME)
        if len(os.fsencode(path)) <= _MAX_ADDRESS:
            self._socket.connect(path)
            return
        previous = os.open(".", os.O_RDONLY)
        try:
            os.chdir(run_folder())  # A relative address fits, however long the home's path is.
            self._socket.connect(SOCKET_NAME)
        finally:
            os.fchdir(previous)
            os.close(previous)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        return self._socket.recv_into(buffer)

    def send(self, data: bytes) -> None:
        """Write all of `data`."""
        self._socket.sendall(data)

    def shutdown(self) -> None:
        """End the connection, waking the threads that wait to read or write."""
        try:
            self._socket.shutdown(_socket.SHUT_RDWR)
        except OSError:  # The hub closed it first.
            return

    def close(self) -> None:
        self._socket.close()
        super().close()
