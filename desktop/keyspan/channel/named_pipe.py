"""The channel on Windows: a named pipe, whose random name the hub leaves in the home."""

import io
import os
import sys

from keyspan.channel.home import run_folder

assert sys.platform == "win32"

import _winapi

NAME_FILE = "hub.pipe"
_BUSY_WAIT_MS = 2000


class Wire(io.RawIOBase):
    """Overlapped, because on a plain handle a waiting read blocks every write."""

    def __init__(self) -> None:
        self._handle: int | None = None
        self._reading: _winapi.Overlapped | None = None
        self._hung_up = False
        with open(os.path.join(run_folder(), NAME_FILE), encoding="ascii") as file:
            name = file.read()
        access = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
        while self._handle is None:
            try:
                self._handle = _winapi.CreateFile(
                    name, access, 0, _winapi.NULL, _winapi.OPEN_EXISTING, _winapi.FILE_FLAG_OVERLAPPED, _winapi.NULL
                )
            except OSError as error:
                if error.winerror != _winapi.ERROR_PIPE_BUSY:
                    raise
                _winapi.WaitNamedPipe(name, _BUSY_WAIT_MS)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        reading, _ = _winapi.ReadFile(self._open_handle(), min(len(buffer), 1 << 20), overlapped=True)
        self._reading = reading
        if self._hung_up:
            reading.cancel()
        size, _ = reading.GetOverlappedResult(True)
        buffer[:size] = reading.getbuffer() or b""
        return size

    def send(self, data: bytes) -> None:
        writing, _ = _winapi.WriteFile(self._open_handle(), data, overlapped=True)
        writing.GetOverlappedResult(True)

    def hang_up(self) -> None:
        self._hung_up = True
        if self._reading:
            self._reading.cancel()

    def close(self) -> None:
        if self._handle is not None:
            _winapi.CloseHandle(self._handle)
            self._handle = None
        super().close()

    def _open_handle(self) -> int:
        if self._handle is None:
            raise BrokenPipeError
        return self._handle
